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

// linkCheckInterval bounds how long a router's links stay broken. The router repairs its rules by itself.
const linkCheckInterval = 10 * time.Second

// router is a child process in its own network namespace. Both are gone when the pod's container stops.
type router struct {
	links.Router
	dir       dataplane.Dir
	logBuffer logBuffer
	onExit    func()

	process *os.Process
	done    chan struct{} // closed once the process has exited; nil before it starts
	// The version of the configuration that was last applied, and when.
	version   string
	appliedAt time.Time
}

func newRouter(setup *edgepods.Setup, c *dataplane.Config, onExit func()) *router {
	return &router{
		Router: links.Router{ServiceID: setup.ServiceID, ClusterID: c.ClusterID, Network: setup.Network, Block: c.Block, DNSPort: 53},
		dir:    dataplane.Dir(filepath.Join(routerDir, filepath.Base(c.ClusterID))), onExit: onExit,
	}
}

func (r *router) running() bool {
	select {
	case <-r.done:
		return false
	default:
		return r.done != nil
	}
}

func (r *router) apply(ctx context.Context, o clusterConfig) error {
	if !r.running() {
		if err := r.start(); err != nil {
			return fmt.Errorf("start the router: %w", err)
		}
	}
	if r.version == o.secret.ResourceVersion && time.Since(r.appliedAt) < linkCheckInterval {
		return nil
	}
	if err := r.Ensure(ctx); err != nil {
		return err
	}
	if err := r.dir.Apply(ctx, *o.Router); err != nil {
		return err
	}
	r.version = o.secret.ResourceVersion
	r.appliedAt = time.Now()
	return nil
}

func (r *router) start() error {
	self, err := os.Executable()
	if err := errors.Join(err, os.RemoveAll(string(r.dir)), os.MkdirAll(string(r.dir), 0o700)); err != nil {
		return err
	}
	cmd := exec.Command(self, "internal", "router", string(r.dir))
	cmd.Stdout = &r.logBuffer
	cmd.Stderr = &r.logBuffer
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET}
	if err := cmd.Start(); err != nil {
		return err
	}
	done := make(chan struct{})
	r.process = cmd.Process
	r.done = done
	r.version = ""
	r.NetNS = fmt.Sprintf("/proc/%d/ns/net", cmd.Process.Pid)
	go func() {
		fmt.Fprintln(&r.logBuffer, "the router has ended:", cmd.Wait())
		close(done)
		r.onExit()
	}()
	return nil
}

func (r *router) stop() {
	if r.running() {
		_ = r.process.Kill() // It may have just exited.
		<-r.done
	}
	if err := errors.Join(links.Unlink(r.ServiceID, r.Block), os.RemoveAll(string(r.dir))); err != nil {
		slog.Warn("cannot remove all of a router", "cluster", r.ClusterID, "error", err)
	}
}
