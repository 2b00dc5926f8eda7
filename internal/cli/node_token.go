package cli

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/wetdock/wetdock/internal/base/randomid"
	"github.com/wetdock/wetdock/internal/wire/jointoken"
	"github.com/wetdock/wetdock/internal/wire/userapi"
)

func (a *App) nodeTokenCommand() *cobra.Command {
	var (
		ttl             = span(userapi.DefaultTokenTTL)
		cloudInit, list bool
		revoke          string
		f               format
	)
	cmd := &cobra.Command{
		Use:   "token CLUSTER",
		Short: "Print a token with which machines join",
		Long: `Print a token with which machines join a cluster. It holds the service's address and pins its CA.
Until it expires or is revoked, whoever has it can add nodes.`,
		Example: `  wetdock node token dev | ssh HOST sudo wetdock node join -
  wetdock node token dev --cloud-init > user-data`,
		ValidArgsFunction: a.completeCluster,
		RunE: func(cmd *cobra.Command, args []string) error {
			switch {
			case list:
				return a.listTokens(cmd.Context(), args[0], f.json())
			case cmd.Flags().Changed("revoke"):
				return a.revokeToken(cmd.Context(), args[0], revoke)
			case time.Duration(ttl) > userapi.MaxTokenTTL:
				return usagef("--ttl may be at most %dd", userapi.MaxTokenTTL/(24*time.Hour))
			}
			return a.createToken(cmd.Context(), args[0], userapi.TokenRequest{TTL: time.Duration(ttl), CloudInit: cloudInit}, f.json())
		},
	}
	cmd.Flags().Var(&ttl, "ttl", "how long the token lasts")
	cmd.Flags().BoolVar(&cloudInit, "cloud-init", false, "print user data that makes a new virtual machine join by itself")
	cmd.Flags().BoolVar(&list, "list", false, "list the live tokens instead")
	cmd.Flags().StringVar(&revoke, "revoke", "", "revoke a token instead, given as `ID|TOKEN`")
	cmd.MarkFlagsMutuallyExclusive("list", "revoke", "ttl")
	cmd.MarkFlagsMutuallyExclusive("list", "revoke", "cloud-init")
	f.addTo(cmd)
	return cmd
}

func (a *App) createToken(ctx context.Context, name string, request userapi.TokenRequest, asJSON bool) error {
	c, cluster, err := a.findCluster(ctx, name)
	if err != nil {
		return err
	}
	info, err := c.CreateToken(ctx, cluster.Name, request)
	if err != nil {
		return err
	}
	for _, warning := range info.Warnings {
		a.report.warn(warning)
	}
	if asJSON {
		return printJSON(a.secretStdout(), info)
	}
	text := info.Token
	if request.CloudInit {
		text = info.CloudInit
	}
	if _, err := fmt.Fprintln(a.secretStdout(), strings.TrimRight(printable(text), "\n")); err != nil {
		return err
	}
	if isTerminal(a.Stdout) && !request.CloudInit {
		a.report.linef("Token %s lasts until %s. On the machine, run: sudo wetdock node join TOKEN", info.ID, clock(info.Expires, time.Now()))
	}
	return nil
}

func (a *App) listTokens(ctx context.Context, name string, asJSON bool) error {
	c, cluster, err := a.findCluster(ctx, name)
	if err != nil {
		return err
	}
	tokens, err := c.Tokens(ctx, cluster.Name)
	switch {
	case err != nil:
		return err
	case asJSON:
		return printItems(a.Stdout, tokens)
	case len(tokens) == 0:
		a.report.linef("Cluster %s has no live tokens.", cluster.Name)
		return nil
	}
	rows, now := [][]string{{"ID", "EXPIRES", "IN"}}, time.Now()
	for _, t := range tokens {
		rows = append(rows, []string{t.ID, clock(t.Expires, now), age(now, t.Expires)})
	}
	return printTable(a.Stdout, rows)
}

func (a *App) revokeToken(ctx context.Context, name, text string) error {
	id := strings.ToLower(strings.TrimSpace(text))
	if !randomid.Valid(id) {
		t, err := jointoken.Parse(text)
		if err != nil {
			return usagef("--revoke takes a whole token, or an id from --list: %v", err)
		}
		id = t.ID
	}
	c, cluster, err := a.findCluster(ctx, name)
	if err != nil {
		return err
	}
	if err := c.RevokeToken(ctx, cluster.Name, id); err != nil {
		return err
	}
	_, err = fmt.Fprintf(a.Stdout, "Token %s is revoked. Machines that joined with it stay.\n", id)
	return err
}
