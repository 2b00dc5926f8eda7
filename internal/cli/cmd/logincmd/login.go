// Package logincmd implements the sign-in commands: wetdock login, logout, invite, oidc and credential.
package logincmd

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/wetdock/wetdock/internal/cli/app"
	"github.com/wetdock/wetdock/internal/cli/client"
	"github.com/wetdock/wetdock/internal/cli/clierr"
	"github.com/wetdock/wetdock/internal/cli/output"
	"github.com/wetdock/wetdock/internal/cli/signin"
	"github.com/wetdock/wetdock/internal/wire/jointoken"
	"github.com/wetdock/wetdock/internal/wire/userapi"
)

type loginOptions struct {
	pin, kubeconfig string
	noBrowser       bool
}

// NewLogin returns the login command.
func NewLogin(a *app.App) *cobra.Command {
	var o loginOptions
	cmd := &cobra.Command{
		Use: "login [TOKEN|URL]", Short: "Connect this computer to a service",
		Long: `Connect this computer to a service: with an invitation or a token for CI, or, given the service's URL, through
its OpenID Connect provider. Without an argument it takes the token from ` + signin.TokenVariable + ` or standard input,
where other users of this computer cannot see it. Later commands work in the project that --project chooses here.`,
		Example: `  wetdock login --project shop < invitation.txt
  wetdock login https://wetdock.example.com:7443 --pin sha256:5f0c...`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if o.kubeconfig != "" && (len(args) > 0 || o.pin != "") {
				return clierr.Usagef("--management-kubeconfig signs the operator in, and takes no token, URL or pin")
			} else if o.kubeconfig != "" {
				return signin.AsOperator(cmd.Context(), a, o.kubeconfig)
			}
			project := ""
			if cmd.Flags().Changed("project") {
				project = a.Project
			}
			return login(cmd.Context(), a, append(args, "")[0], project, o)
		},
	}
	cmd.Flags().StringVar(&o.pin, "pin", "", "with a URL, the `DIGEST` of the service's CA; the operator's wetdock oidc show prints it")
	cmd.Flags().StringVar(&o.kubeconfig, "management-kubeconfig", "", "sign in as the operator of the installation in this `FILE`'s cluster")
	cmd.Flags().BoolVar(&o.noBrowser, "no-browser", false, "only print the provider's address")
	return cmd
}

func login(ctx context.Context, a *app.App, arg, project string, o loginOptions) error {
	// An invitation works only once, so every local check comes before it is used.
	path := client.LoginConfig(a.User)
	if old, err := client.ReadConfig(path); err == nil && old.Login == nil {
		return fmt.Errorf("%s holds the operator's credentials; to sign in beside them, set WETDOCK_HOME to an empty directory", path)
	}
	if err := a.User.CheckWritable(path); err != nil {
		return fmt.Errorf("cannot write the client's configuration: %w", err)
	}
	signIn := signInWithToken
	if strings.Contains(arg, ":") || o.pin != "" {
		signIn = func(ctx context.Context, a *app.App, address string) (client.LoginServer, userapi.SignIn, error) {
			return signInWithOIDC(ctx, a, address, o)
		}
	}
	server, in, err := signIn(ctx, a, arg)
	if err != nil {
		return err
	}
	save := func(project string) error {
		data, err := server.ConfigFile(in, project)
		if err != nil {
			return err
		}
		return a.User.Edit(path, func([]byte) ([]byte, error) { return data, nil })
	}
	if err := save(project); err != nil {
		return err
	}
	c, err := a.Connect()
	if err != nil {
		return err
	}
	projects, err := c.Projects(ctx)
	if err != nil {
		return err
	}
	text := fmt.Sprintf("Signed in as %s, until %s.", in.User, in.Expires.Local().Format(time.DateTime+" MST"))
	if len(projects.Items) == 0 {
		text += "\nYou have no role in any project yet."
	} else {
		chosen := projects.Items[max(0, slices.IndexFunc(projects.Items, func(p userapi.ProjectInfo) bool { return p.Name == project }))]
		if project != "" && chosen.Name != project {
			a.Report.Warn("you have no role in the project " + project)
		}
		if err := save(chosen.Name); err != nil {
			return err
		}
		text += fmt.Sprintf("\nCommands work in the project %s, where you have the role %s; wetdock project use NAME chooses another.",
			chosen.Name, chosen.Role)
	}
	_, err = fmt.Fprintln(a.Stdout, output.Printable(text))
	return err
}

func signInWithToken(ctx context.Context, a *app.App, text string) (server client.LoginServer, in userapi.SignIn, err error) {
	if text == "" {
		text = os.Getenv(signin.TokenVariable)
	}
	switch {
	case text != "" && text != "-":
	case output.IsTerminal(a.Stdin):
		fmt.Fprint(a.Stderr, "Invitation: ")
		text, err = a.ReadStdin(ctx, func(r *bufio.Reader) (string, error) { return r.ReadString('\n') })
	default:
		text, err = a.ReadAllStdin(ctx, signin.MaxTokenInput)
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return server, in, err
	}
	t, err := jointoken.Parse(text)
	if errors.Is(err, jointoken.ErrForeign) {
		err = errors.New("this is neither an invitation nor a service's URL; the operator creates the first with wetdock invite, and sees the second in wetdock oidc show")
	}
	if err != nil {
		return server, in, err
	}
	server = client.LoginServer{Address: t.FrontDoor, Pin: t.CA}
	in, err = server.SignIn(ctx, t)
	return server, in, err
}

func parseServiceURL(address, pin string) (server client.LoginServer, err error) {
	if !strings.Contains(address, "://") {
		address = "https://" + address
	}
	u, err := url.Parse(address)
	if err != nil || u.Scheme != "https" || u.Hostname() == "" {
		return server, clierr.Usagef("the service's URL is missing or unreadable; write it like https://wetdock.example.com:7443")
	}
	if pin == "" {
		return server, clierr.Usagef("--pin is missing, by which this computer knows the service; ask the operator for the whole command, which wetdock oidc show prints")
	}
	server.Pin, err = jointoken.ParsePin(pin)
	if err != nil {
		return server, clierr.Usagef("--pin: %v", err)
	}
	server.Address = net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), "443"))
	return server, nil
}
