package iostreams

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/wetdock/wetdock/internal/cli/clierr"
	"github.com/wetdock/wetdock/internal/cli/output"
)

// Confirm returns an error unless the user confirms a destructive action, with --yes or at the terminal.
func (s *Streams) Confirm(ctx context.Context, yes bool, consequence string) error {
	if yes {
		return nil
	}
	if !output.IsTerminal(s.Stdin) {
		return clierr.Usagef("this %s; add --yes to confirm", consequence)
	}
	fmt.Fprintf(s.Stderr, "This %s. Go on? [y/N] ", output.OneLine(consequence))
	answer, err := s.ReadStdin(ctx, func(r *bufio.Reader) (string, error) { return r.ReadString('\n') })
	if err != nil {
		fmt.Fprintln(s.Stderr)
	}
	answer = strings.ToLower(strings.TrimSpace(answer))
	if err != nil || answer != "y" && answer != "yes" {
		return errors.New("nothing was changed")
	}
	return nil
}

// ReadStdin calls read on standard input, and returns early on Ctrl-C. The read itself cannot be cancelled, and ends with the process.
func (s *Streams) ReadStdin(ctx context.Context, read func(*bufio.Reader) (string, error)) (string, error) {
	var text string
	done := make(chan error, 1)
	go func() {
		var err error
		text, err = read(bufio.NewReader(s.Stdin))
		done <- err
	}()
	select {
	case err := <-done:
		return text, err
	case <-ctx.Done():
		return "", context.Cause(ctx)
	}
}

// ReadAllStdin returns standard input up to its end, or one byte past limit.
func (s *Streams) ReadAllStdin(ctx context.Context, limit int64) (string, error) {
	return s.ReadStdin(ctx, func(r *bufio.Reader) (string, error) {
		data, err := io.ReadAll(io.LimitReader(r, limit+1))
		return string(data), err
	})
}
