// Package consolecmd implements wetdock console.
package consolecmd

import (
	"fmt"
	"net/url"
	"time"

	"github.com/spf13/cobra"

	"github.com/wetdock/wetdock/internal/cli/app"
	"github.com/wetdock/wetdock/internal/cli/cliflag"
	"github.com/wetdock/wetdock/internal/cli/output"
)

// New returns the console command.
func New(a *app.App) *cobra.Command {
	var f cliflag.Format
	cmd := &cobra.Command{
		Use:   "console",
		Short: "Print a one-time link that signs you in to the web console",
		Long: `Print a link that signs a browser in to the web console, as you and with your rights.
It works once, and for ten minutes. Until then, whoever has it can be you.`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			c, err := a.Connect()
			if err != nil {
				return err
			}
			link, err := c.ConsoleLink(cmd.Context())
			if err != nil {
				return err
			}
			if address, err := url.Parse(link.URL); err == nil && cmd.Flags().Changed("project") {
				address.RawQuery = "next=/projects/" + a.Project + "/clusters"
				link.URL = address.String()
			}
			if f.JSON() {
				return output.JSON(a.SecretStdout(), link)
			}
			if output.IsTerminal(a.Stdout) {
				a.Report.Linef("This link signs you in as %s. It works once, until %s.",
					output.OneLine(link.Person), output.LocalTime(link.Expires, time.Now()))
			}
			_, err = fmt.Fprintln(a.SecretStdout(), output.OneLine(link.URL))
			return err
		},
	}
	f.AddTo(cmd)
	return cmd
}
