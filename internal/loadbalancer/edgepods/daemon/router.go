//go:build linux

package daemon

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/wetdock/wetdock/internal/loadbalancer/dataplane"
	"github.com/wetdock/wetdock/internal/loadbalancer/edgepods"
	links "github.com/wetdock/wetdock/internal/network/router"
)

// checkEvery bounds how long a router's links stay broken. It repairs its rules by itself.
const checkEvery = 10 * time.Second

// router is a child in a network namespace of its own. Both end with the pod's container.
type router struct {
	links.Router
	dir     dataplane.Dir
	journal journal
	ended   func()

	process *os.Process
	done    chan struct{} // closed once the process has ended; nil before its start
	// version is that of the order which it last followed, and at tells when.
	version string
	at      time.Time
}

func newRouter(setup *edgepods.Setup, c *dataplane.Config, ended func()) *router {
	return &router{
		Router: links.Router{ServiceID: setup.ServiceID, ClusterID: c.ClusterID, Network: setup.Network, Block: c.Block, DNSPort: 53},
		dir:    dataplane.Dir(filepath.Join(routerDir, filepath.Base(c.ClusterID))), ended: ended,
	}
}

func (r *router) runs() bool {
	select {
	case <-r.done:
		return false
	default:
		return r.done != nil
	}
}

func (r *router) follow(ctx context.Context, o order) error {
	if !r.runs() {
		if err := r.start(); err != nil {
			return fmt.Errorf("start the router: %w", err)
		}
	}
	if r.version == o.secret.ResourceVersion && time.Since(r.at) < checkEvery {
		return nil
	}
	if err := r.Ensure(ctx); err != nil {
		return err
	}
	if err := r.dir.Apply(ctx, *o.Router); err != nil {
		return err
	}
	r.version, r.at = o.secret.ResourceVersion, time.Now()
	return nil
}

func (r *router) start() error {
	self, err := os.Executable()
	if err := errors.Join(err, os.RemoveAll(string(r.dir)), os.MkdirAll(string(r.dir), 0o700)); err != nil {
		return err
	}
	cmd := exec.Command(self, "internal", "router", string(r.dir))
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = &r.journal, &r.journal, &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET}
	if err := cmd.Start(); err != nil {
		return err
	}
	done := make(chan struct{})
	r.process, r.done, r.version, r.NetNS = cmd.Process, done, "", fmt.Sprintf("/proc/%d/ns/net", cmd.Process.Pid)
	go func() {
		fmt.Fprintln(&r.journal, "the router has ended:", cmd.Wait())
		close(done)
		r.ended()
	}()
	return nil
}

func (r *router) stop() {
	if r.runs() {
		_ = r.process.Kill() // It may have just ended.
		<-r.done
	}
	if err := errors.Join(links.Unlink(r.ServiceID, r.Block), os.RemoveAll(string(r.dir))); err != nil {
		slog.Warn("cannot remove all of a router", "cluster", r.ClusterID, "error", err)
	}
}
