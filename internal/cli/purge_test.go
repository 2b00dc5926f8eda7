//go:build linux

package cli

import (
	"context"
	"os"
	"testing"

	"github.com/wetdock/wetdock/internal/base/home"
	"github.com/wetdock/wetdock/internal/service/purge"
	"github.com/wetdock/wetdock/internal/volume/ondisk"
)

func (*fakeHost) PurgeLosses(context.Context, home.Home) (purge.Losses, error) {
	return purge.Losses{}, nil
}

type hostWithLosses struct{ *fakeHost }

func (hostWithLosses) PurgeLosses(context.Context, home.Home) (purge.Losses, error) {
	return purge.Losses{Clusters: []string{"shop/db"}, Stores: []string{"/mnt/my nas"}}, nil
}

func TestPurgeStopsNothingUntilEveryLossIsNamed(t *testing.T) {
	w := newWorld(t)
	down := func(args ...string) *run {
		r := &run{t: t, done: make(chan struct{})}
		app := &App{Stdin: w.stdin, Stdout: &r.stdout, Stderr: &r.stderr, Root: true, Host: hostWithLosses{w.host}}
		r.code = app.Run(t.Context(), append([]string{"down"}, args...))
		close(r.done)
		return r
	}
	down("--purge", "--yes").exits(1, "shop/db, which is protected", "wetdock backup key", "down --purge --yes --including shop/db --including '/mnt/my nas'")
	down("--purge", "--yes", "--including", "db").exits(1, "only key")
	down("--purge", "--including", "db", "--including", "/mnt/my nas").exits(2, "add --yes")
	down("--including", "db").exits(2, "goes with --purge")
	if len(w.host.calls) > 0 {
		t.Fatalf("the host was told to go down: %v", w.host.calls)
	}
	down("--purge", "--yes", "--including", "db", "--including", "/mnt/my nas").exits(0).prints("are gone")
}

func TestPurgeCountsTheVolumes(t *testing.T) {
	w := newWorld(t)
	machines := ondisk.Machines(w.home.Machines())
	for _, id := range []string{"runningaaa", "removedaaa"} {
		if err := os.MkdirAll(machines.Path(id, "pvc-00000000-0000-0000-0000-000000000000"), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	w.write(w.home.Machines()+"/runningaaa/sandbox.json", "{}")
	w.start("down", "--purge").exits(2, "including 2 volumes (1 kept from removed nodes)")
}
