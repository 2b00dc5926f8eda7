package endpoint

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"net/http"

	"github.com/wetdock/wetdock/internal/base/home"
	"github.com/wetdock/wetdock/internal/linux/disk"
	"github.com/wetdock/wetdock/internal/linux/supervise"
	"github.com/wetdock/wetdock/internal/loadbalancer/dataplane"
	"github.com/wetdock/wetdock/internal/plane"
	"github.com/wetdock/wetdock/internal/wire/userapi"
)

// Base is what the service itself stands on: a host, or a host cluster.
type Base interface {
	// Full tells that the disk which every cluster needs is.
	Full() bool
	// Components are those that have logs. The first is the default.
	Components() []string
	Logs(ctx context.Context, w io.Writer, component string, lines int) error
	// Audit writes the management API's own audit log.
	Audit(ctx context.Context, w io.Writer) error
}

// Host has the routers and the local machines.
type Host interface {
	Balancing(clusterID string) dataplane.Control
	RouterLogs(ctx context.Context, w io.Writer, clusterID string, lines int, follow bool) error
	Logs(ctx context.Context, w io.Writer, machineID, program string, lines int, follow bool) error
}

// OnHost is the Base of a single host.
func OnHost(h home.Home, runner plane.Runner, serviceID string) Base {
	return onHost{h, runner, serviceID}
}

type onHost struct {
	home   home.Home
	runner plane.Runner
	id     string
}

func (b onHost) Full() bool { return disk.CheckRoom(b.home.Planes()) != nil }

func (onHost) Components() []string {
	return []string{userapi.ServiceLog, plane.APIServer, plane.Etcd, plane.Gateway}
}

func (b onHost) Logs(ctx context.Context, w io.Writer, component string, lines int) (err error) {
	if component == userapi.ServiceLog {
		err = supervise.Tail(ctx, w, b.home.Logs(), component, lines, false)
	} else {
		err = b.runner.Logs(ctx, w, b.id, component, lines, false)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return refuse(http.StatusNotFound, "there is no such file: a service in the foreground logs to its standard error")
	}
	return err
}

func (b onHost) Audit(ctx context.Context, w io.Writer) error { return b.runner.Audit(ctx, w, b.id) }
