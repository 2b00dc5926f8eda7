package logincmd

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/wetdock/wetdock/internal/cli/app"
	"github.com/wetdock/wetdock/internal/cli/cliflag"
	"github.com/wetdock/wetdock/internal/cli/signin"
	"github.com/wetdock/wetdock/internal/cli/validate"
	"github.com/wetdock/wetdock/internal/wire/userapi"
)

// NewInvite returns the invite command.
func NewInvite(a *app.App) *cobra.Command {
	var f cliflag.Format
	ttl := cliflag.Duration(userapi.DefaultInvitationTTL)
	lasts := cliflag.Duration(userapi.DefaultSignInTTL)
	cmd := &cobra.Command{
		Use: "invite USER", Short: "Print an invitation, with which someone signs in once",
		Long: `Print an invitation, with which someone signs in once with wetdock login. Whoever uses it is USER in every project,
so only the operator can create one. It gives no role: wetdock project grant does. wetdock logout USER withdraws it.`,
		Example: "  wetdock invite ada@example.com --ttl 1d",
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := validate.User(args[0]); err != nil {
				return err
			}
			c, err := a.Connect()
			if err != nil {
				return err
			}
			t, err := c.Invite(cmd.Context(), args[0], userapi.InvitationRequest{TTL: time.Duration(ttl), Lasts: time.Duration(lasts)})
			if err != nil {
				return err
			}
			return signin.PrintToken(a, t, f, "It works once, until %s. They sign in with wetdock login, which asks for it.")
		},
	}
	cmd.Flags().Var(&ttl, "ttl", "how long the invitation can be used")
	cmd.Flags().Var(&lasts, "lasts", "how long the sign-in lasts that it gives")
	f.AddTo(cmd)
	return cmd
}
