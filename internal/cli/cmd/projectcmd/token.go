package projectcmd

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/wetdock/wetdock/internal/cli/app"
	"github.com/wetdock/wetdock/internal/cli/cliflag"
	"github.com/wetdock/wetdock/internal/cli/signin"
	"github.com/wetdock/wetdock/internal/cli/validate"
	"github.com/wetdock/wetdock/internal/wire/userapi"
	"github.com/wetdock/wetdock/internal/wire/users"
)

func newTokenCommand(a *app.App) *cobra.Command {
	var f cliflag.Format
	var role cliflag.Choice
	ttl := cliflag.Duration(userapi.DefaultRobotTTL)
	cmd := &cobra.Command{
		Use: "token PROJECT NAME", Short: "Print an expiring token for a CI system",
		Long: `Print an expiring token with which a CI system signs in, any number of times. It acts in this project only,
as the user wetdock:token:PROJECT:NAME. A new token of the same name revokes the old one, as does wetdock project revoke.`,
		Example: "  wetdock project token shop deploy --role member --ttl 30d",
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := validate.Name("token", args[1], validate.MaxName); err != nil {
				return err
			}
			c, err := connectTo(a, args[0])
			if err != nil {
				return err
			}
			t, err := c.CreateCIToken(cmd.Context(), args[1], userapi.RobotRequest{Role: users.Role(role.Value), TTL: time.Duration(ttl)})
			if err != nil {
				return err
			}
			return signin.PrintToken(a, t, f, "It has the role "+role.Value+" until %s. Put it in the secret variable "+signin.TokenVariable+
				", and begin each job with wetdock login.")
		},
	}
	role.AddTo(cmd, "role", "", "what it may do", string(users.Viewer), string(users.Member))
	cmd.Flags().Var(&ttl, "ttl", "how long it works")
	f.AddTo(cmd)
	return cmd
}
