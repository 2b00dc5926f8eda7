package nodecmd

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/wetdock/wetdock/internal/base/randomid"
	"github.com/wetdock/wetdock/internal/cli/app"
	"github.com/wetdock/wetdock/internal/cli/clierr"
	"github.com/wetdock/wetdock/internal/cli/cliflag"
	"github.com/wetdock/wetdock/internal/cli/output"
	"github.com/wetdock/wetdock/internal/wire/jointoken"
	"github.com/wetdock/wetdock/internal/wire/userapi"
)

func newTokenCommand(a *app.App) *cobra.Command {
	var (
		ttl             = cliflag.Duration(userapi.DefaultTokenTTL)
		cloudInit, list bool
		revoke          string
		f               cliflag.Format
	)
	cmd := &cobra.Command{
		Use:   "token CLUSTER",
		Short: "Print a token with which machines join",
		Long: `Print a token with which machines join a cluster. It holds the service's address and pins its CA.
Until it expires or is revoked, whoever has it can add nodes.`,
		Example: `  wetdock node token dev | ssh HOST sudo wetdock node join -
  wetdock node token dev --cloud-init > user-data`,
		ValidArgsFunction: a.CompleteCluster,
		RunE: func(cmd *cobra.Command, args []string) error {
			switch {
			case list:
				return listTokens(cmd.Context(), a, args[0], f.JSON())
			case cmd.Flags().Changed("revoke"):
				return revokeToken(cmd.Context(), a, args[0], revoke)
			case time.Duration(ttl) > userapi.MaxTokenTTL:
				return clierr.Usagef("--ttl may be at most %dd", userapi.MaxTokenTTL/(24*time.Hour))
			}
			return createToken(cmd.Context(), a, args[0], userapi.TokenRequest{TTL: time.Duration(ttl), CloudInit: cloudInit}, f.JSON())
		},
	}
	cmd.Flags().Var(&ttl, "ttl", "how long the token lasts")
	cmd.Flags().BoolVar(&cloudInit, "cloud-init", false, "print user data that makes a new virtual machine join by itself")
	cmd.Flags().BoolVar(&list, "list", false, "list the live tokens instead")
	cmd.Flags().StringVar(&revoke, "revoke", "", "revoke a token instead, given as `ID|TOKEN`")
	cmd.MarkFlagsMutuallyExclusive("list", "revoke", "ttl")
	cmd.MarkFlagsMutuallyExclusive("list", "revoke", "cloud-init")
	f.AddTo(cmd)
	return cmd
}

func createToken(ctx context.Context, a *app.App, name string, request userapi.TokenRequest, asJSON bool) error {
	c, cluster, err := a.FindCluster(ctx, name)
	if err != nil {
		return err
	}
	info, err := c.CreateToken(ctx, cluster.Name, request)
	if err != nil {
		return err
	}
	for _, warning := range info.Warnings {
		a.Report.Warn(warning)
	}
	if asJSON {
		return output.JSON(a.SecretStdout(), info)
	}
	text := info.Token
	if request.CloudInit {
		text = info.CloudInit
	}
	if _, err := fmt.Fprintln(a.SecretStdout(), strings.TrimRight(output.Printable(text), "\n")); err != nil {
		return err
	}
	if output.IsTerminal(a.Stdout) && !request.CloudInit {
		a.Report.Linef("Token %s lasts until %s. On the machine, run: sudo wetdock node join TOKEN",
			info.ID, output.LocalTime(info.Expires, time.Now()))
	}
	return nil
}

func listTokens(ctx context.Context, a *app.App, name string, asJSON bool) error {
	c, cluster, err := a.FindCluster(ctx, name)
	if err != nil {
		return err
	}
	tokens, err := c.Tokens(ctx, cluster.Name)
	switch {
	case err != nil:
		return err
	case asJSON:
		return output.Items(a.Stdout, tokens)
	case len(tokens) == 0:
		a.Report.Linef("Cluster %s has no live tokens.", cluster.Name)
		return nil
	}
	rows := [][]string{{"ID", "EXPIRES", "IN"}}
	now := time.Now()
	for _, t := range tokens {
		rows = append(rows, []string{t.ID, output.LocalTime(t.Expires, now), output.Age(now, t.Expires)})
	}
	return output.Table(a.Stdout, rows)
}

func revokeToken(ctx context.Context, a *app.App, name, text string) error {
	id := strings.ToLower(strings.TrimSpace(text))
	if !randomid.Valid(id) {
		t, err := jointoken.Parse(text)
		if err != nil {
			return clierr.Usagef("--revoke takes a whole token, or an id from --list: %v", err)
		}
		id = t.ID
	}
	c, cluster, err := a.FindCluster(ctx, name)
	if err != nil {
		return err
	}
	if err := c.RevokeToken(ctx, cluster.Name, id); err != nil {
		return err
	}
	_, err = fmt.Fprintf(a.Stdout, "Token %s is revoked. Machines that joined with it stay.\n", id)
	return err
}
