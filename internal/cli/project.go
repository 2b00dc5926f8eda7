package cli

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/resource"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/cli/client"
	"github.com/wetdock/wetdock/internal/wire/userapi"
)

func (a *App) projectCommand() *cobra.Command {
	return group("project", "Keep tenants apart, and give people roles",
		a.projectCreateCommand(), a.projectListCommand(), a.projectShowCommand(), a.projectUseCommand(), a.projectSetCommand(), a.projectDeleteCommand(),
		a.projectGrantCommand(), a.projectRevokeCommand(), a.projectTokenCommand())
}

// connectTo is for the commands that name their project in an argument.
func (a *App) connectTo(project string) (*client.Client, error) {
	a.project = strings.ToLower(project)
	if err := checkName("project", a.project, maxLabel); err != nil {
		return nil, err
	}
	return a.connect()
}

func (a *App) projectListCommand() *cobra.Command {
	var f format
	cmd := &cobra.Command{
		Use: "list", Aliases: []string{"ls"}, Short: "List your projects, with your role and the use of their quotas",
		RunE: func(cmd *cobra.Command, _ []string) error {
			c, err := a.connect()
			if err != nil {
				return err
			}
			all, err := c.Projects(cmd.Context())
			switch {
			case err != nil:
				return err
			case f.json():
				return printJSON(a.Stdout, all)
			case len(all.Items) == 0:
				a.report.linef("%s has no role in any project. One of its admins gives one with wetdock project grant.", all.User)
				return nil
			}
			return printTable(a.Stdout, projectRows(all.Items...))
		},
	}
	f.addTo(cmd)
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
			quota.LocalNodes = new(int32) // Without a quota, its people can add none.
		}
		rows = append(rows, []string{
			p.Name, string(p.Role), share(p.Used.Clusters, quota.Clusters), share(p.Used.LocalNodes, quota.LocalNodes),
			share(p.Used.ExternalAddresses, quota.ExternalAddresses), space(p.Used.BackupSpace, quota.BackupSpace),
			space(p.Used.ImageSpace, quota.ImageSpace), obstacle(p.Status.Conditions),
		})
	}
	return rows
}

func (a *App) projectShowCommand() *cobra.Command {
	var f format
	cmd := &cobra.Command{
		Use: "show NAME", Short: "Show a project's quota and people",
		RunE: func(cmd *cobra.Command, args []string) error { return a.showProject(cmd.Context(), args[0], f) },
	}
	f.addTo(cmd)
	return cmd
}

func (a *App) showProject(ctx context.Context, name string, f format) error {
	c, err := a.connectTo(name)
	if err != nil {
		return err
	}
	var shown struct {
		userapi.ProjectInfo
		Members []userapi.Member `json:"members"`
	}
	if shown.ProjectInfo, err = c.FindProject(ctx, c.Project); err != nil {
		return err
	}
	if shown.Members, err = c.Members(ctx); err != nil {
		return err
	}
	if f.json() {
		return printJSON(a.Stdout, shown)
	}
	if err := printTable(a.Stdout, projectRows(shown.ProjectInfo)); err != nil {
		return err
	}
	if size := shown.Spec.Quota.EtcdSize; size != nil {
		fmt.Fprintf(a.Stdout, "\nEach of its clusters may have an etcd quota of up to %s.\n", size)
	}
	if ports := shown.Spec.HostPorts; len(ports) > 0 {
		fmt.Fprintf(a.Stdout, "\nIts local machines may pull through the host's ports %s.\n", strings.Trim(fmt.Sprint(ports), "[]"))
	}
	if len(shown.Members) == 0 {
		a.report.linef("Nobody has a role yet. To give one: wetdock project grant %s USER --role member", c.Project)
		return nil
	}
	rows := [][]string{{"USER", "ROLE", "GRANTED BY"}}
	for _, m := range shown.Members {
		rows = append(rows, []string{m.User, string(m.Role), m.GrantedBy})
	}
	fmt.Fprintln(a.Stdout)
	return printTable(a.Stdout, rows)
}
