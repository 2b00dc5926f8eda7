//go:build linux

package clitest

import (
	"context"
	"fmt"
	"io"
	"os"

	"github.com/wetdock/wetdock/internal/base/home"
	"github.com/wetdock/wetdock/internal/cli/host"
	"github.com/wetdock/wetdock/internal/service/purge"
)

// FakeHost records its calls. Like a real host, it writes and purges the home's client configuration.
type FakeHost struct {
	host.Host
	config []byte
	Calls  []any
}

func (h *FakeHost) Up(_ context.Context, o host.UpOptions) (bool, error) {
	h.Calls = append(h.Calls, o)
	return true, os.WriteFile(o.Home.ClientConfig(), h.config, 0o600)
}

func (h *FakeHost) Down(_ context.Context, dir home.Home, purge, _ bool, _ func(string)) error {
	h.Calls = append(h.Calls, purge)
	if purge {
		return os.Remove(dir.ClientConfig())
	}
	return nil
}

func (h *FakeHost) Serve(ctx context.Context, o host.ServeOptions, log io.Writer) error {
	fmt.Fprintln(log, "serving on", o.Listen)
	<-ctx.Done()
	return ctx.Err()
}

func (h *FakeHost) Join(_ context.Context, o host.JoinOptions) error {
	h.Calls = append(h.Calls, o)
	return nil
}

func (h *FakeHost) Leave(_ context.Context, dir string, _ bool, _ func(string)) error {
	h.Calls = append(h.Calls, dir)
	return nil
}

func (*FakeHost) Rebuild(context.Context, host.RebuildOptions) error { return nil }

func (*FakeHost) PurgeLosses(context.Context, home.Home) (purge.Losses, error) {
	return purge.Losses{}, nil
}
