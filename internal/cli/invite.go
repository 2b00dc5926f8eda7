package cli

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/wetdock/wetdock/internal/wire/userapi"
	"github.com/wetdock/wetdock/internal/wire/users"
)

func checkUser(name string) error {
	if err := users.CheckName(name); err != nil {
		return usagef("%v", err)
	}
	return nil
}

func (a *App) inviteCommand() *cobra.Command {
	var f format
	ttl, lasts := span(userapi.DefaultInvitationTTL), span(userapi.DefaultSignInTTL)
	cmd := &cobra.Command{
		Use: "invite USER", Short: "Print an invitation, with which someone signs in once",
		Long: `Print an invitation, with which someone signs in once with wetdock login. Whoever uses it is USER in every project,
so only the operator can make one. It gives no role: wetdock project grant does. wetdock logout USER withdraws it.`,
		Example: "  wetdock invite ada@example.com --ttl 1d",
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := checkUser(args[0]); err != nil {
				return err
			}
			c, err := a.connect()
			if err != nil {
				return err
			}
			t, err := c.Invite(cmd.Context(), args[0], userapi.InvitationRequest{TTL: time.Duration(ttl), Lasts: time.Duration(lasts)})
			if err != nil {
				return err
			}
			return a.printLoginToken(t, f, "It works once, until %s. They sign in with wetdock login, which asks for it.")
		},
	}
	cmd.Flags().Var(&ttl, "ttl", "how long the invitation can be used")
	cmd.Flags().Var(&lasts, "lasts", "how long the sign-in lasts that it gives")
	f.addTo(cmd)
	return cmd
}

func (a *App) projectTokenCommand() *cobra.Command {
	var f format
	var role choice
	ttl := span(userapi.DefaultRobotTTL)
	cmd := &cobra.Command{
		Use: "token PROJECT NAME", Short: "Print an expiring token for a CI system",
		Long: `Print an expiring token with which a CI system signs in, any number of times. It acts in this project only,
as the user wetdock:token:PROJECT:NAME. A new token of the same name ends the old one, as does wetdock project revoke.`,
		Example: "  wetdock project token shop deploy --role member --ttl 30d",
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := checkName("token", args[1], maxLabel); err != nil {
				return err
			}
			c, err := a.connectTo(args[0])
			if err != nil {
				return err
			}
			t, err := c.CreateRobot(cmd.Context(), args[1], userapi.RobotRequest{Role: users.Role(role.value), TTL: time.Duration(ttl)})
			if err != nil {
				return err
			}
			return a.printLoginToken(t, f, "It has the role "+role.value+" until %s. Put it in the secret variable "+tokenVariable+", and begin each job with wetdock login.")
		},
	}
	role.addTo(cmd, "role", "", "what it may do", string(users.Viewer), string(users.Member))
	cmd.Flags().Var(&ttl, "ttl", "how long it works")
	f.addTo(cmd)
	return cmd
}

// printLoginToken puts the token's end into the note.
func (a *App) printLoginToken(t userapi.TokenInfo, f format, note string) error {
	for _, warning := range t.Warnings {
		a.report.warn(warning)
	}
	if f.json() {
		return printJSON(a.secretStdout(), t)
	}
	_, err := fmt.Fprintln(a.secretStdout(), printable(t.Token))
	a.report.linef(note, t.Expires.Local().Format(time.DateTime+" MST"))
	return err
}
