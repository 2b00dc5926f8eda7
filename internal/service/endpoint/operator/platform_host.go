package operator

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"net/http"

	"github.com/wetdock/wetdock/internal/base/home"
	"github.com/wetdock/wetdock/internal/linux/disk"
	"github.com/wetdock/wetdock/internal/linux/supervise"
	"github.com/wetdock/wetdock/internal/plane"
	"github.com/wetdock/wetdock/internal/service/endpoint/httpapi"
	"github.com/wetdock/wetdock/internal/wire/userapi"
)

// OnHost returns the Platform of a single host.
func OnHost(h home.Home, runner plane.Runner, serviceID string) Platform {
	return onHost{h, runner, serviceID}
}

type onHost struct {
	home   home.Home
	runner plane.Runner
	id     string
}

func (p onHost) DiskFull() bool { return disk.CheckSpace(p.home.Planes()) != nil }

func (onHost) Components() []string {
	return []string{userapi.ServiceLog, plane.APIServer, plane.Etcd, plane.Gateway}
}

func (p onHost) Logs(ctx context.Context, w io.Writer, component string, lines int) (err error) {
	if component == userapi.ServiceLog {
		err = supervise.Tail(ctx, w, p.home.Logs(), component, lines, false)
	} else {
		err = p.runner.Logs(ctx, w, p.id, component, lines, false)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return httpapi.Errorf(http.StatusNotFound, "there is no such file: a service in the foreground logs to its standard error")
	}
	return err
}

func (p onHost) Audit(ctx context.Context, w io.Writer) error { return p.runner.Audit(ctx, w, p.id) }
