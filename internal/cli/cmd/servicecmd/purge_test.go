//go:build linux

package servicecmd_test

import (
	"context"
	"os"
	"testing"

	"github.com/wetdock/wetdock/internal/base/home"
	"github.com/wetdock/wetdock/internal/cli"
	"github.com/wetdock/wetdock/internal/cli/app"
	"github.com/wetdock/wetdock/internal/cli/clitest"
	"github.com/wetdock/wetdock/internal/cli/iostreams"
	"github.com/wetdock/wetdock/internal/service/purge"
	"github.com/wetdock/wetdock/internal/volume/ondisk"
)

type hostWithLosses struct{ *clitest.FakeHost }

func (hostWithLosses) PurgeLosses(context.Context, home.Home) (purge.Losses, error) {
	return purge.Losses{Clusters: []string{"shop/db"}, Stores: []string{"/mnt/my nas"}}, nil
}

func TestPurgeStopsNothingUntilEveryLossIsNamed(t *testing.T) {
	w := clitest.New(t)
	down := func(args ...string) *clitest.Run {
		r := &clitest.Run{T: t, Done: make(chan struct{})}
		a := &app.App{
			Streams: iostreams.Streams{Stdin: w.Stdin, Stdout: &r.Stdout, Stderr: &r.Stderr}, IsRoot: true, Host: hostWithLosses{w.Host},
		}
		r.Code = cli.Run(t.Context(), a, append([]string{"down"}, args...))
		close(r.Done)
		return r
	}
	down("--purge", "--yes").
		Exits(1, "shop/db, which is protected", "wetdock backup key", "down --purge --yes --including shop/db --including '/mnt/my nas'")
	down("--purge", "--yes", "--including", "db").Exits(1, "only key")
	down("--purge", "--including", "db", "--including", "/mnt/my nas").Exits(2, "add --yes")
	down("--including", "db").Exits(2, "goes with --purge")
	if len(w.Host.Calls) > 0 {
		t.Fatalf("the host was told to go down: %v", w.Host.Calls)
	}
	down("--purge", "--yes", "--including", "db", "--including", "/mnt/my nas").Exits(0).Prints("are gone")
}

func TestPurgeCountsTheVolumes(t *testing.T) {
	w := clitest.New(t)
	machines := ondisk.Machines(w.Home.Machines())
	for _, id := range []string{"runningaaa", "removedaaa"} {
		if err := os.MkdirAll(machines.Path(id, "pvc-00000000-0000-0000-0000-000000000000"), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	w.Write(w.Home.Machines()+"/runningaaa/sandbox.json", "{}")
	w.Start("down", "--purge").Exits(2, "including 2 volumes (1 kept from removed nodes)")
}

func TestPurgeRemovesOnlyThisServicesContextsWhileItIsDown(t *testing.T) {
	other := clitest.New(t)
	other.Succeed("default/theirs", "up", "theirs")
	w := clitest.New(t)
	w.Write(w.Kubeconfig, string(clitest.Must(os.ReadFile(other.Kubeconfig))))
	w.Succeed("default/dev", "up")
	w.Close()

	w.Start("down").Exits(0).Prints("data is kept")
	if len(w.Contexts().Contexts) != 2 {
		t.Error("down alone should keep the contexts")
	}
	w.Start("down", "--purge", "--yes").Exits(0, "Removed context wetdock-dev")
	if config := w.Contexts(); len(config.Clusters) != 1 || config.Contexts["wetdock-theirs"] == nil || config.CurrentContext != "" {
		t.Errorf("kubeconfig = %+v", config)
	}
}
