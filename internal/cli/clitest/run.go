//go:build linux

package clitest

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/wetdock/wetdock/internal/cli"
	"github.com/wetdock/wetdock/internal/cli/app"
	"github.com/wetdock/wetdock/internal/cli/iostreams"
)

// Run is one running command.
type Run struct {
	T              *testing.T
	Stdout, Stderr Buffer
	Interrupt      context.CancelFunc
	Done           chan struct{}
	Code           int
}

// Buffer collects output, and is safe for concurrent use.
type Buffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *Buffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *Buffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

// Start runs a command in the background.
func (w *Fixture) Start(args ...string) *Run {
	ctx, cancel := context.WithTimeout(w.t.Context(), time.Minute)
	r := &Run{T: w.t, Interrupt: cancel, Done: make(chan struct{})}
	a := &app.App{Version: "1.0.0", Streams: iostreams.Streams{Stdin: w.Stdin, Stdout: &r.Stdout, Stderr: &r.Stderr}, IsRoot: w.Root}
	if w.Host != nil {
		a.Host = w.Host
	}
	go func() {
		defer close(r.Done)
		r.Code = cli.Run(ctx, a, args)
	}()
	w.t.Cleanup(func() { <-r.Done })
	return r
}

// AwaitStderr waits until standard error contains text.
func (r *Run) AwaitStderr(text string) {
	r.T.Helper()
	for ended := false; !strings.Contains(r.Stderr.String(), text); {
		if ended {
			r.T.Fatalf("the command ended without saying %q:\n%s", text, r)
		}
		select {
		case <-r.Done:
			ended = true
		case <-time.After(time.Millisecond):
		}
	}
}

// Exits waits for the command to exit, and checks its exit code and that standard error contains each text.
func (r *Run) Exits(code int, stderr ...string) *Run {
	r.T.Helper()
	<-r.Done
	if r.Code != code {
		r.T.Fatalf("exit code %d, want %d:\n%s", r.Code, code, r)
	}
	for _, text := range stderr {
		r.AwaitStderr(text)
	}
	return r
}

// Prints checks that standard output contains each text, ignoring differences in white space.
func (r *Run) Prints(texts ...string) *Run {
	r.T.Helper()
	for _, text := range texts {
		if !strings.Contains(strings.Join(strings.Fields(r.Stdout.String()), " "), text) {
			r.T.Errorf("standard output lacks %q:\n%s", text, r)
		}
	}
	return r
}

// PrintsOnly checks that standard output is exactly text.
func (r *Run) PrintsOnly(text string) {
	r.T.Helper()
	if r.Stdout.String() != text {
		r.T.Errorf("standard output is not %q:\n%s", text, r)
	}
}

func (r *Run) String() string { return fmt.Sprintf("stdout:\n%sstderr:\n%s", &r.Stdout, &r.Stderr) }
