package cli

import (
	"context"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/wetdock/wetdock/internal/wire/userapi"
)

const maxProviderFile = 256 << 10

func (a *App) oidcCommand() *cobra.Command {
	return group("oidc", "Let people sign in through an OpenID Connect provider", a.oidcSetCommand(), a.oidcShowCommand(), a.oidcRemoveCommand())
}

func (a *App) oidcSetCommand() *cobra.Command {
	var p userapi.Provider
	var secretFile, caFile string
	var f format
	cmd := &cobra.Command{
		Use: "set", Short: "Name the provider",
		Long: `Name the OpenID Connect provider, in place of any other. Register wetdock there first, with the redirect URIs
` + userapi.LoginRedirect + ` for wetdock login, and the console's address followed by ` + userapi.ConsoleRedirect + ".",
		Example: "  wetdock oidc set --issuer https://login.example.com --client-id wetdock --client-secret-file secret.txt",
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if p.Issuer == "" || p.ClientID == "" {
				return usagef("give both --issuer and --client-id")
			}
			if p.ClientSecret, err = a.readSetting(cmd.Context(), "--client-secret-file", secretFile); err != nil {
				return err
			}
			if p.CA, err = a.readSetting(cmd.Context(), "--ca-file", caFile); err != nil {
				return err
			}
			c, err := a.connect()
			if err != nil {
				return err
			}
			info, err := c.SetProvider(cmd.Context(), p)
			if err != nil {
				return err
			}
			return a.printProvider(info, f)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&p.Issuer, "issuer", "", "the provider's `URL`, exactly as it names itself")
	flags.StringVar(&p.ClientID, "client-id", "", "wetdock's `ID` there")
	flags.StringVar(&secretFile, "client-secret-file", "", "a `FILE` with wetdock's secret there, or - for standard input")
	flags.StringVar(&caFile, "ca-file", "", "a `FILE` with the provider's private CA")
	flags.StringVar(&p.Claim, "claim", "email", "the claim that holds a person's `NAME`; people must not be able to choose its value")
	f.addTo(cmd)
	return cmd
}

func (a *App) readSetting(ctx context.Context, flag, path string) (text string, err error) {
	switch path {
	case "":
		return "", nil
	case "-":
		text, err = a.readAllStdin(ctx, maxProviderFile)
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

func (a *App) oidcShowCommand() *cobra.Command {
	var f format
	cmd := &cobra.Command{
		Use: "show", Short: "Show the provider, and the command with which people sign in",
		RunE: func(cmd *cobra.Command, _ []string) error {
			c, err := a.connect()
			if err != nil {
				return err
			}
			info, err := c.Provider(cmd.Context())
			if err != nil {
				return err
			}
			return a.printProvider(info, f)
		},
	}
	f.addTo(cmd)
	return cmd
}

func (a *App) printProvider(info userapi.ProviderInfo, f format) error {
	if f.json() {
		return printJSON(a.Stdout, info)
	}
	_, err := fmt.Fprint(a.Stdout, printable(fmt.Sprintf("The provider is %s, where wetdock is the client %s. People are known by the claim %s.\n"+
		"Those who have a role sign in with this command, which holds no secret:\n\n  %s\n", info.Issuer, info.ClientID, info.Claim, info.Login)))
	return err
}

func (a *App) oidcRemoveCommand() *cobra.Command {
	return &cobra.Command{
		Use: "remove", Short: "Forget the provider",
		RunE: func(cmd *cobra.Command, _ []string) error {
			c, err := a.connect()
			if err != nil {
				return err
			}
			if err := c.RemoveProvider(cmd.Context()); err != nil {
				return err
			}
			_, err = fmt.Fprintf(a.Stdout, "The service has no provider. Those who signed in through one stay so for up to %s.\n", shortDuration(userapi.ProviderSignInTTL))
			return err
		},
	}
}
