// Package projectcmd implements wetdock project.
package projectcmd

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/resource"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/cli/app"
	"github.com/wetdock/wetdock/internal/cli/client"
	"github.com/wetdock/wetdock/internal/cli/cliflag"
	"github.com/wetdock/wetdock/internal/cli/clusterstatus"
	"github.com/wetdock/wetdock/internal/cli/output"
	"github.com/wetdock/wetdock/internal/cli/validate"
	"github.com/wetdock/wetdock/internal/wire/userapi"
)

// New returns the project command.
func New(a *app.App) *cobra.Command {
	return app.Group("project", "Isolate tenants, and give users roles",
		newCreateCommand(a),
		newListCommand(a),
		newShowCommand(a),
		newUseCommand(a),
		newSetCommand(a),
		newDeleteCommand(a),
		newGrantCommand(a),
		newRevokeCommand(a),
		newTokenCommand(a),
	)
}

// connectTo connects for a command that takes its project as an argument.
func connectTo(a *app.App, project string) (*client.Client, error) {
	a.Project = strings.ToLower(project)
	if err := validate.Name("project", a.Project, validate.MaxName); err != nil {
		return nil, err
	}
	return a.Connect()
}

func newListCommand(a *app.App) *cobra.Command {
	var f cliflag.Format
	cmd := &cobra.Command{
		Use: "list", Aliases: []string{"ls"}, Short: "List your projects, with your role and the use of their quotas",
		RunE: func(cmd *cobra.Command, _ []string) error {
			c, err := a.Connect()
			if err != nil {
				return err
			}
			all, err := c.Projects(cmd.Context())
			switch {
			case err != nil:
				return err
			case f.JSON():
				return output.JSON(a.Stdout, all)
			case len(all.Items) == 0:
				a.Report.Linef("%s has no role in any project. One of its admins gives one with wetdock project grant.", all.User)
				return nil
			}
			return output.Table(a.Stdout, projectRows(all.Items...))
		},
	}
	f.AddTo(cmd)
	return cmd
}

func projectRows(projects ...userapi.ProjectInfo) [][]string {
	share := func(used int32, limit *int32) string {
		if limit == nil {
			return strconv.Itoa(int(used))
		}
		return fmt.Sprintf("%d/%d", used, *limit)
	}
	space := func(used int64, limit *resource.Quantity) string {
		const mebibyte = 1 << 20
		text := resource.NewQuantity((used+mebibyte-1)/mebibyte*mebibyte, resource.BinarySI).String()
		if limit == nil {
			return text
		}
		return text + "/" + limit.String()
	}
	rows := [][]string{{"NAME", "ROLE", "CLUSTERS", "LOCAL NODES", "EXTERNAL ADDRESSES", "BACKUPS", "IMAGES", ""}}
	for _, p := range projects {
		quota := p.Spec.Quota
		if quota.LocalNodes == nil && p.Name != v1.DefaultProject && p.Used.LocalNodes == 0 {
			quota.LocalNodes = new(int32) // Without a quota, the project's users cannot add local nodes.
		}
		rows = append(rows, []string{
			p.Name, string(p.Role), share(p.Used.Clusters, quota.Clusters), share(p.Used.LocalNodes, quota.LocalNodes),
			share(p.Used.ExternalAddresses, quota.ExternalAddresses), space(p.Used.BackupSpace, quota.BackupSpace),
			space(p.Used.ImageSpace, quota.ImageSpace), clusterstatus.NotReadyMessage(p.Status.Conditions),
		})
	}
	return rows
}

func newShowCommand(a *app.App) *cobra.Command {
	var f cliflag.Format
	cmd := &cobra.Command{
		Use: "show NAME", Short: "Show a project's quota and users",
		RunE: func(cmd *cobra.Command, args []string) error { return showProject(cmd.Context(), a, args[0], f) },
	}
	f.AddTo(cmd)
	return cmd
}

func showProject(ctx context.Context, a *app.App, name string, f cliflag.Format) error {
	c, err := connectTo(a, name)
	if err != nil {
		return err
	}
	var shown struct {
		userapi.ProjectInfo
		Members []userapi.Member `json:"members"`
	}
	shown.ProjectInfo, err = c.FindProject(ctx, c.Project)
	if err != nil {
		return err
	}
	shown.Members, err = c.Members(ctx)
	if err != nil {
		return err
	}
	if f.JSON() {
		return output.JSON(a.Stdout, shown)
	}
	if err := output.Table(a.Stdout, projectRows(shown.ProjectInfo)); err != nil {
		return err
	}
	if size := shown.Spec.Quota.EtcdSize; size != nil {
		fmt.Fprintf(a.Stdout, "\nEach of its clusters may have an etcd quota of up to %s.\n", size)
	}
	if ports := shown.Spec.HostPorts; len(ports) > 0 {
		fmt.Fprintf(a.Stdout, "\nIts local machines may pull through the host's ports %s.\n", strings.Trim(fmt.Sprint(ports), "[]"))
	}
	if len(shown.Members) == 0 {
		a.Report.Linef("Nobody has a role yet. To give one: wetdock project grant %s USER --role member", c.Project)
		return nil
	}
	rows := [][]string{{"USER", "ROLE", "GRANTED BY"}}
	for _, m := range shown.Members {
		rows = append(rows, []string{m.User, string(m.Role), m.GrantedBy})
	}
	fmt.Fprintln(a.Stdout)
	return output.Table(a.Stdout, rows)
}
