// Package app holds what every command runs with: its streams, the calling user, the project and the connection to the service.
package app

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/cli/client"
	"github.com/wetdock/wetdock/internal/cli/host"
	"github.com/wetdock/wetdock/internal/cli/iostreams"
	"github.com/wetdock/wetdock/internal/cli/userfile"
	"github.com/wetdock/wetdock/internal/cli/validate"
)

// App is one run of the command line.
type App struct {
	// Program is the name under which the binary was started.
	Program string
	Version string
	iostreams.Streams
	// IsRoot reports whether the process runs as root, and so may change the host.
	IsRoot bool
	// Host runs services and agents. It is nil where they cannot run.
	Host host.Host

	Args           []string
	Project        string
	DefaultProject string // the signed-in user's project for commands without --project
	OnKubernetes   bool   // the operator's configuration is for a service that runs on Kubernetes
	User           userfile.User
}

// Connect returns a client for the current project.
func (a *App) Connect() (*client.Client, error) {
	config, err := client.FindConfig(a.User)
	if err != nil {
		return nil, err
	}
	return client.New(config, a.Project)
}

// FindCluster connects to the service and returns the named cluster, which must exist.
func (a *App) FindCluster(ctx context.Context, name string) (*client.Client, *v1.Cluster, error) {
	name = strings.ToLower(name)
	if err := validate.Name("cluster", name, validate.MaxClusterName); err != nil {
		return nil, nil, err
	}
	c, err := a.Connect()
	if err != nil {
		return nil, nil, err
	}
	cluster, err := c.Cluster(ctx, name)
	return c, cluster, err
}

// CommandLine formats a wetdock command for the user to run next. It adds --project if this project is not the default.
func (a *App) CommandLine(format string, args ...any) string {
	text := "wetdock " + fmt.Sprintf(format, args...)
	if a.Project != cmp.Or(a.DefaultProject, v1.DefaultProject) {
		text += " --project " + a.Project
	}
	return text
}

// Group returns a command that only holds subcommands.
func Group(name, short string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: name, Short: short}
	cmd.AddCommand(commands...)
	return cmd
}
