// Package progress prints progress and warnings on standard error, and bounds a wait for the service.
package progress

import (
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"time"

	"golang.org/x/term"

	"github.com/wetdock/wetdock/internal/cli/output"
)

// Reporter shows progress on standard error. On a terminal, the pending step uses one line that is rewritten.
type Reporter struct {
	Out io.Writer

	mu          sync.Mutex
	pendingText string
	drawnWidth  int // the width of the pending line on the terminal
}

// NewReporter returns a Reporter that writes to out.
func NewReporter(out io.Writer) *Reporter { return &Reporter{Out: out} }

// Line prints text permanently. Continuation lines are indented, so that quoted text cannot be mistaken for wetdock's own.
func (r *Reporter) Line(text string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.erase()
	fmt.Fprintln(r.Out, strings.ReplaceAll(strings.TrimRight(output.Printable(text), "\n"), "\n", "\n  "))
}

// Linef is Line with a format.
func (r *Reporter) Linef(format string, args ...any) { r.Line(fmt.Sprintf(format, args...)) }

// Detail prints an indented message from the current step.
func (r *Reporter) Detail(text string) { r.Line("    " + text) }

// Warn prints a warning.
func (r *Reporter) Warn(text string) { r.Line("Warning: " + text) }

// Step prints a finished step, with the time since its work began.
func (r *Reporter) Step(name string, since time.Time, note string) {
	r.Line(strings.TrimRight(fmt.Sprintf("  ✓ %-14s %5.1fs  %s", name, time.Since(since).Seconds(), output.OneLine(note)), " "))
}

// Pending shows the step that is in progress.
func (r *Reporter) Pending(text string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	text = "  … " + output.OneLine(text)
	if text == r.pendingText && (r.drawnWidth > 0 || !output.IsTerminal(r.Out)) {
		return
	}
	r.pendingText = text
	if !output.IsTerminal(r.Out) {
		fmt.Fprintln(r.Out, text)
		return
	}
	shown := []rune(text)
	if width, _, err := term.GetSize(int(r.Out.(*os.File).Fd())); err == nil && width > 1 {
		shown = shown[:min(len(shown), width-1)]
	}
	r.erase()
	r.drawnWidth = len(shown)
	fmt.Fprint(r.Out, string(shown))
}

// Clear erases the pending line from the terminal.
func (r *Reporter) Clear() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.erase()
}

// erase overwrites the pending line with blanks, because not every terminal supports escape sequences.
func (r *Reporter) erase() {
	if r.drawnWidth > 0 {
		fmt.Fprintf(r.Out, "\r%*s\r", r.drawnWidth, "")
		r.drawnWidth = 0
	}
}
