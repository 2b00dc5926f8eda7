package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"time"

	"golang.org/x/term"
)

// reporter shows progress on standard error. On a terminal, what is pending takes one line that is rewritten.
type reporter struct {
	out io.Writer

	mu      sync.Mutex
	pending string
	drawn   int // the width of the pending line on the terminal
}

func newReporter(out io.Writer) *reporter { return &reporter{out: out} }

// line prints text for good. Its further lines are indented, so that quoted text cannot pass for wetdock's own.
func (r *reporter) line(text string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.erase()
	fmt.Fprintln(r.out, strings.ReplaceAll(strings.TrimRight(printable(text), "\n"), "\n", "\n  "))
}

func (r *reporter) linef(format string, args ...any) { r.line(fmt.Sprintf(format, args...)) }

// detail prints what a step says of itself.
func (r *reporter) detail(text string) { r.line("    " + text) }

func (r *reporter) warn(text string) { r.line("Warning: " + text) }

// step prints a finished step, with the time since its work began.
func (r *reporter) step(name string, since time.Time, note string) {
	r.line(strings.TrimRight(fmt.Sprintf("  ✓ %-14s %5.1fs  %s", name, time.Since(since).Seconds(), oneLine(note)), " "))
}

// wait shows what is pending now.
func (r *reporter) wait(text string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if text = "  … " + oneLine(text); text == r.pending && (r.drawn > 0 || !isTerminal(r.out)) {
		return
	}
	r.pending = text
	if !isTerminal(r.out) {
		fmt.Fprintln(r.out, text)
		return
	}
	shown := []rune(text)
	if width, _, err := term.GetSize(int(r.out.(*os.File).Fd())); err == nil && width > 1 {
		shown = shown[:min(len(shown), width-1)]
	}
	r.erase()
	r.drawn = len(shown)
	fmt.Fprint(r.out, string(shown))
}

// clear takes the pending line off the terminal.
func (r *reporter) clear() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.erase()
}

// erase uses blanks, since not every terminal knows escape sequences.
func (r *reporter) erase() {
	if r.drawn > 0 {
		fmt.Fprintf(r.out, "\r%*s\r", r.drawn, "")
		r.drawn = 0
	}
}

func isTerminal(stream any) bool {
	f, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(f.Fd()))
}

// confirm lets a command destroy data only on a yes: from the flag, or from the person at the terminal.
func (a *App) confirm(ctx context.Context, yes bool, consequence string) error {
	if yes {
		return nil
	}
	if !isTerminal(a.Stdin) {
		return usagef("this %s; add --yes to confirm", consequence)
	}
	fmt.Fprintf(a.Stderr, "This %s. Go on? [y/N] ", oneLine(consequence))
	answer, err := a.readStdin(ctx, func(r *bufio.Reader) (string, error) { return r.ReadString('\n') })
	if err != nil {
		fmt.Fprintln(a.Stderr)
	}
	if answer = strings.ToLower(strings.TrimSpace(answer)); err != nil || answer != "y" && answer != "yes" {
		return errors.New("nothing was changed")
	}
	return nil
}

// readStdin lets Ctrl-C end a read. The read itself cannot be stopped, and ends with the process.
func (a *App) readStdin(ctx context.Context, read func(*bufio.Reader) (string, error)) (string, error) {
	var text string
	done := make(chan error, 1)
	go func() {
		var err error
		text, err = read(bufio.NewReader(a.Stdin))
		done <- err
	}()
	select {
	case err := <-done:
		return text, err
	case <-ctx.Done():
		return "", context.Cause(ctx)
	}
}

// readAllStdin returns standard input up to its end, or one byte past limit.
func (a *App) readAllStdin(ctx context.Context, limit int64) (string, error) {
	return a.readStdin(ctx, func(r *bufio.Reader) (string, error) {
		data, err := io.ReadAll(io.LimitReader(r, limit+1))
		return string(data), err
	})
}
