package cli

import (
	"fmt"
	"net/url"
	"time"

	"github.com/spf13/cobra"
)

func (a *App) consoleCommand() *cobra.Command {
	var f format
	cmd := &cobra.Command{
		Use:   "console",
		Short: "Print a one-time link that signs you in to the web console",
		Long: `Print a link that signs a browser in to the web console, as you and with your rights.
It works once, and for ten minutes. Until then, whoever has it can be you.`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			c, err := a.connect()
			if err != nil {
				return err
			}
			link, err := c.ConsoleLink(cmd.Context())
			if err != nil {
				return err
			}
			if address, err := url.Parse(link.URL); err == nil && cmd.Flags().Changed("project") {
				address.RawQuery = "next=/projects/" + a.project + "/clusters"
				link.URL = address.String()
			}
			if f.json() {
				return printJSON(a.secretStdout(), link)
			}
			if isTerminal(a.Stdout) {
				a.report.linef("This link signs you in as %s. It works once, until %s.", oneLine(link.Person), clock(link.Expires, time.Now()))
			}
			_, err = fmt.Fprintln(a.secretStdout(), oneLine(link.URL))
			return err
		},
	}
	f.addTo(cmd)
	return cmd
}
