package logincmd

import (
	"context"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/wetdock/wetdock/internal/cli/app"
	"github.com/wetdock/wetdock/internal/cli/clierr"
	"github.com/wetdock/wetdock/internal/cli/cliflag"
	"github.com/wetdock/wetdock/internal/cli/output"
	"github.com/wetdock/wetdock/internal/wire/userapi"
)

const maxProviderFile = 256 << 10

// NewOIDC returns the oidc command.
func NewOIDC(a *app.App) *cobra.Command {
	return app.Group("oidc", "Let users sign in through an OpenID Connect provider",
		newOIDCSetCommand(a),
		newOIDCShowCommand(a),
		newOIDCRemoveCommand(a),
	)
}

func newOIDCSetCommand(a *app.App) *cobra.Command {
	var p userapi.Provider
	var secretFile, caFile string
	var f cliflag.Format
	cmd := &cobra.Command{
		Use: "set", Short: "Configure the provider",
		Long: `Configure the OpenID Connect provider, replacing any other. Register wetdock there first, with the redirect URIs
` + userapi.LoginRedirect + ` for wetdock login, and the console's address followed by ` + userapi.ConsoleRedirect + ".",
		Example: "  wetdock oidc set --issuer https://login.example.com --client-id wetdock --client-secret-file secret.txt",
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if p.Issuer == "" || p.ClientID == "" {
				return clierr.Usagef("give both --issuer and --client-id")
			}
			p.ClientSecret, err = readSetting(cmd.Context(), a, "--client-secret-file", secretFile)
			if err != nil {
				return err
			}
			p.CA, err = readSetting(cmd.Context(), a, "--ca-file", caFile)
			if err != nil {
				return err
			}
			c, err := a.Connect()
			if err != nil {
				return err
			}
			info, err := c.SetProvider(cmd.Context(), p)
			if err != nil {
				return err
			}
			return printProvider(a, info, f)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&p.Issuer, "issuer", "", "the provider's `URL`, exactly as it names itself")
	flags.StringVar(&p.ClientID, "client-id", "", "wetdock's `ID` there")
	flags.StringVar(&secretFile, "client-secret-file", "", "a `FILE` with wetdock's secret there, or - for standard input")
	flags.StringVar(&caFile, "ca-file", "", "a `FILE` with the provider's private CA")
	flags.StringVar(&p.Claim, "claim", "email", "the claim that holds a user's `NAME`; users must not be able to choose its value")
	f.AddTo(cmd)
	return cmd
}

func readSetting(ctx context.Context, a *app.App, flag, path string) (text string, err error) {
	switch path {
	case "":
		return "", nil
	case "-":
		text, err = a.ReadAllStdin(ctx, maxProviderFile)
	default:
		text, err = readUpTo(path, maxProviderFile+1)
	}
	switch {
	case err != nil:
		return "", fmt.Errorf("%s: %w", flag, err)
	case text == "" || len(text) > maxProviderFile:
		return "", fmt.Errorf("%s: %s is empty, or has over %d KiB", flag, path, maxProviderFile>>10)
	}
	return text, nil
}

func readUpTo(path string, limit int64) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, limit))
	return string(data), err
}

func newOIDCShowCommand(a *app.App) *cobra.Command {
	var f cliflag.Format
	cmd := &cobra.Command{
		Use: "show", Short: "Show the provider, and the command with which users sign in",
		RunE: func(cmd *cobra.Command, _ []string) error {
			c, err := a.Connect()
			if err != nil {
				return err
			}
			info, err := c.Provider(cmd.Context())
			if err != nil {
				return err
			}
			return printProvider(a, info, f)
		},
	}
	f.AddTo(cmd)
	return cmd
}

func printProvider(a *app.App, info userapi.ProviderInfo, f cliflag.Format) error {
	if f.JSON() {
		return output.JSON(a.Stdout, info)
	}
	_, err := fmt.Fprint(a.Stdout,
		output.Printable(fmt.Sprintf("The provider is %s, where wetdock is the client %s. Users are identified by the claim %s.\n"+
			"Those who have a role sign in with this command, which holds no secret:\n\n  %s\n",
			info.Issuer, info.ClientID, info.Claim, info.Login)))
	return err
}

func newOIDCRemoveCommand(a *app.App) *cobra.Command {
	return &cobra.Command{
		Use: "remove", Short: "Remove the provider",
		RunE: func(cmd *cobra.Command, _ []string) error {
			c, err := a.Connect()
			if err != nil {
				return err
			}
			if err := c.RemoveProvider(cmd.Context()); err != nil {
				return err
			}
			_, err = fmt.Fprintf(a.Stdout, "The service has no provider. Those who signed in through one stay so for up to %s.\n",
				output.ShortDuration(userapi.ProviderSignInTTL))
			return err
		},
	}
}
