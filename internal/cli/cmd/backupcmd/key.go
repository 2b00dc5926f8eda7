package backupcmd

import (
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/wetdock/wetdock/internal/cli/app"
	"github.com/wetdock/wetdock/internal/cli/output"
	"github.com/wetdock/wetdock/internal/wire/userapi"
)

func newKeyCommand(a *app.App) *cobra.Command {
	var add string
	cmd := &cobra.Command{
		Use:     "key",
		Short:   "Print the key of the backups, or add another service's",
		Long:    "Print the key that the backups are encrypted with. Keep it on another computer, apart from them:\nnothing can be restored without it, and whoever has both has every cluster's keys and Secrets.",
		Example: "  wetdock backup key > backup.key\n  wetdock backup key --add backup.key",
		RunE: func(cmd *cobra.Command, _ []string) error {
			c, err := a.Connect()
			if err != nil {
				return err
			}
			if !cmd.Flags().Changed("add") {
				text, err := c.BackupKeys(cmd.Context())
				if err == nil {
					_, err = io.WriteString(a.SecretStdout(), text)
				}
				return err
			}
			text, err := readSmallFile(cmd.Context(), a, add)
			if err != nil {
				return err
			}
			settings, err := c.BackupSettings(cmd.Context(), &userapi.BackupChange{AddKeys: text})
			if err == nil {
				_, err = fmt.Fprintf(a.Stdout, "The service has the keys %s. The first encrypts.\n",
					output.OneLine(strings.Join(settings.Keys, ", ")))
			}
			return err
		},
	}
	cmd.Flags().StringVar(&add, "add", "", "a `FILE` of keys with which to read backups too, or - for standard input")
	return cmd
}
