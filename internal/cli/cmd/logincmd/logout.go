package logincmd

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/spf13/cobra"

	"github.com/wetdock/wetdock/internal/cli/app"
	"github.com/wetdock/wetdock/internal/cli/client"
	"github.com/wetdock/wetdock/internal/cli/kubeconfig"
	"github.com/wetdock/wetdock/internal/cli/kubecontext"
	"github.com/wetdock/wetdock/internal/cli/output"
	"github.com/wetdock/wetdock/internal/cli/validate"
)

// NewLogout returns the logout command.
func NewLogout(a *app.App) *cobra.Command {
	return &cobra.Command{
		Use: "logout [USER]", Short: "End your sign-in or, as the operator, all of someone's",
		Long: "End your sign-in. The operator names a USER, and ends all their sign-ins and invitations. Their roles stay.",
		RunE: func(cmd *cobra.Command, args []string) error {
			c, err := a.Connect()
			if err != nil {
				return err
			}
			if len(args) == 0 {
				return logout(cmd.Context(), a, c)
			}
			if err := validate.User(args[0]); err != nil {
				return err
			}
			ended, err := c.SignOutUser(cmd.Context(), args[0])
			if err == nil {
				_, err = fmt.Fprintf(a.Stdout, "Ended %s of %s, invitations included.\n", output.Count(ended, "sign-in"), args[0])
			}
			return err
		},
	}
}

func logout(ctx context.Context, a *app.App, c *client.Client) error {
	if c.User == "" {
		return errors.New("this computer has the operator's credentials, and no sign-in to end")
	}
	if _, unreachable := errors.AsType[*client.NoServiceError](c.SignOut(ctx)); unreachable {
		a.Report.Warn("the service cannot be reached, so a copy of this computer's configuration would still work")
	}
	if err := a.User.Remove(client.LoginConfig(a.User)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	kubecontext.Remove(a, kubeconfig.Owner{Service: c.Service})
	_, err := fmt.Fprintln(a.Stdout, "Signed out.")
	return err
}
