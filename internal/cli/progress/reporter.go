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

// Reporter shows progress on standard error. On a terminal, what is pending takes one line that is rewritten.
type Reporter struct {
	Out io.Writer

	mu      sync.Mutex
	pending string
	drawn   int // the width of the pending line on the terminal
}

func NewReporter(out io.Writer) *Reporter { return &Reporter{Out: out} }

// Line prints text for good. Its further lines are indented, so that quoted text cannot pass for wetdock's own.
func (r *Reporter) Line(text string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.erase()
	fmt.Fprintln(r.Out, strings.ReplaceAll(strings.TrimRight(output.Printable(text), "\n"), "\n", "\n  "))
}

func (r *Reporter) Linef(format string, args ...any) { r.Line(fmt.Sprintf(format, args...)) }

// Detail prints what a step says of itself.
func (r *Reporter) Detail(text string) { r.Line("    " + text) }

func (r *Reporter) Warn(text string) { r.Line("Warning: " + text) }

// Step prints a finished step, with the time since its work began.
func (r *Reporter) Step(name string, since time.Time, note string) {
	r.Line(strings.TrimRight(fmt.Sprintf("  ✓ %-14s %5.1fs  %s", name, time.Since(since).Seconds(), output.OneLine(note)), " "))
}

// Wait shows what is pending now.
func (r *Reporter) Wait(text string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if text = "  … " + output.OneLine(text); text == r.pending && (r.drawn > 0 || !output.IsTerminal(r.Out)) {
		return
	}
	r.pending = text
	if !output.IsTerminal(r.Out) {
		fmt.Fprintln(r.Out, text)
		return
	}
	shown := []rune(text)
	if width, _, err := term.GetSize(int(r.Out.(*os.File).Fd())); err == nil && width > 1 {
		shown = shown[:min(len(shown), width-1)]
	}
	r.erase()
	r.drawn = len(shown)
	fmt.Fprint(r.Out, string(shown))
}

// Clear takes the pending line off the terminal.
func (r *Reporter) Clear() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.erase()
}

// erase uses blanks, since not every terminal knows escape sequences.
func (r *Reporter) erase() {
	if r.drawn > 0 {
		fmt.Fprintf(r.Out, "\r%*s\r", r.drawn, "")
		r.drawn = 0
	}
}
