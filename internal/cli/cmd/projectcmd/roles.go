package projectcmd

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/wetdock/wetdock/internal/cli/app"
	"github.com/wetdock/wetdock/internal/cli/clierr"
	"github.com/wetdock/wetdock/internal/cli/cliflag"
	"github.com/wetdock/wetdock/internal/cli/output"
	"github.com/wetdock/wetdock/internal/cli/validate"
	"github.com/wetdock/wetdock/internal/wire/userapi"
	"github.com/wetdock/wetdock/internal/wire/users"
)

func newGrantCommand(a *app.App) *cobra.Command {
	var role cliflag.Choice
	cmd := &cobra.Command{
		Use: "grant NAME USER", Short: "Give someone a role in a project",
		Long: `Give someone a role in a project, in place of any other. USER counts as typed.

  viewer   reads the project and its clusters, but no Secret
  member   also creates, changes and deletes clusters, and may do anything in them
  admin    also gives roles and tokens, and reads the audit logs and the admin kubeconfigs`,
		Example: "  wetdock project grant shop ada@example.com --role member",
		RunE: func(cmd *cobra.Command, args []string) error {
			if role.Value == "" {
				return clierr.Usagef("--role is missing; choose viewer, member or admin")
			}
			if err := validate.User(args[1]); err != nil {
				return err
			}
			return grant(cmd.Context(), a, args[0], args[1], users.Role(role.Value))
		},
	}
	role.AddTo(cmd, "role", "", "what they may do", string(users.Viewer), string(users.Member), string(users.Admin))
	role.Value = ""
	cmd.Flag("role").DefValue = ""
	return cmd
}

func grant(ctx context.Context, a *app.App, project, user string, role users.Role) error {
	c, err := connectTo(a, project)
	if err != nil {
		return err
	}
	if err := c.Grant(ctx, user, role); err != nil {
		return err
	}
	// The role is granted even if the lookup for this warning fails.
	if p, err := c.FindProject(ctx, c.Project); err == nil && p.Used.LocalNodes > 0 && role.Covers(users.Member) {
		a.Report.Warn("this project has local nodes, on which its members can become root on the service's host")
	}
	_, err = fmt.Fprintf(a.Stdout, "%s has the role %s in project %s.\n", user, role, c.Project)
	a.Report.Line("They sign in through the operator's provider, or with an invitation from the operator: wetdock invite " +
		output.ShellQuote(user))
	return err
}

func newRevokeCommand(a *app.App) *cobra.Command {
	return &cobra.Command{
		Use: "revoke NAME USER", Short: "Take someone's role away, or revoke a token for CI",
		RunE: func(cmd *cobra.Command, args []string) error {
			c, err := connectTo(a, args[0])
			if err != nil {
				return err
			}
			user := args[1]
			if err := validate.User(user); err != nil && !users.IsRobot(user) {
				return err
			}
			members, _ := c.Members(cmd.Context()) // The list only improves the message.
			has := func(name string) bool {
				return slices.ContainsFunc(members, func(m userapi.Member) bool { return m.User == name })
			}
			if robot := users.Robot(c.Project, user); !has(user) && has(robot) {
				user = robot
			}
			if err := c.Revoke(cmd.Context(), user); err != nil {
				return err
			}
			var text strings.Builder
			fmt.Fprintf(&text, `%s has no role in project %s any more. Its clusters refuse them within a minute.
Watches and exec sessions that are open go on until they end. An admin kubeconfig that they have read,
and credentials that they have made inside a cluster, work until: wetdock cluster rotate NAME --project %[2]s
`, user, c.Project)
			for _, m := range members {
				if m.GrantedBy == user && m.User != user {
					fmt.Fprintf(&text, "They gave the role %s to %s, which stays.\n", m.Role, m.User)
				}
			}
			_, err = fmt.Fprint(a.Stdout, output.Printable(text.String()))
			return err
		},
	}
}
