// Package localservice starts the service on this host if necessary, and defines the flags that configure it.
package localservice

import (
	"context"
	"errors"
	"fmt"
	"time"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/base/home"
	"github.com/wetdock/wetdock/internal/cli/app"
	"github.com/wetdock/wetdock/internal/cli/client"
	"github.com/wetdock/wetdock/internal/cli/host"
)

// Home returns the service's home. system is true if it is the default home, and not one that WETDOCK_HOME chose.
func Home() (h home.Home, system bool) {
	dir, chosen := home.Find(home.DefaultService)
	return home.Home(dir), !chosen
}

// Ensure returns a client of a running service. It starts the service first if this process is able to.
func Ensure(ctx context.Context, a *app.App, o host.ServeOptions, first v1.ClusterSpec) (*client.Client, error) {
	// A user who has signed in to a remote service does not want a local one, even as root.
	if c, err := a.Connect(); err == nil && c.User != "" && o == (host.ServeOptions{}) {
		return c, nil
	}
	if refusal := a.RequireHost("starting the service", a.Args); refusal != nil {
		if o != (host.ServeOptions{}) {
			return nil, refusal
		}
		c, err := a.Connect()
		if err == nil {
			_, err = c.Info(ctx)
		}
		if err != nil {
			return nil, fmt.Errorf("%s\n%w", err.Error(), refusal)
		}
		return c, nil
	}
	h, system := Home()
	userConfig := client.UserConfig(a.User)
	shareConfig := system && a.User.Home != ""
	if shareConfig {
		if err := a.User.CheckWritable(userConfig); err != nil {
			return nil, fmt.Errorf("cannot write the client's configuration: %w", err)
		}
	}
	o.Home = h
	start := time.Now()
	a.Report.Line("Bringing up the service")
	started, err := a.Host.Up(ctx, host.UpOptions{
		ServeOptions: o, System: system, Version: first.Version, Nodes: int(first.Nodes), Progress: a.Report.Detail,
	})
	if err != nil {
		return nil, err
	}
	note := "already running"
	if started {
		note = "started, with its home in " + string(h)
	}
	a.Report.Step("service", start, note)

	config, err := client.ReadConfig(h.ClientConfig())
	if err != nil {
		return nil, err
	}
	if shareConfig {
		err = errors.Join(saveUserConfig(a, userConfig, config), config.Subscribe(h, a.User))
	} else {
		err = a.User.Chown(config.Path)
	}
	if err != nil {
		return nil, fmt.Errorf("give the calling user the client's configuration: %w", err)
	}
	return client.New(config, a.Project)
}

// saveUserConfig writes config to path. If the existing configuration is for another service, saveUserConfig keeps a copy,
// because it may be the only credential for that service.
func saveUserConfig(a *app.App, path string, config *client.Config) error {
	save := func(path string, data []byte) error {
		return a.User.Edit(path, func([]byte) ([]byte, error) { return data, nil })
	}
	if old, err := client.FindConfig(a.User); err == nil && old.Service() != config.Service() {
		backup := path + "." + old.Service()
		if err := save(backup, old.Data); err != nil {
			return err
		}
		a.Report.Warn(fmt.Sprintf("%s was for another service; that one is kept as %s", path, backup))
	}
	return save(path, config.Data)
}
