package backupcmd

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/wetdock/wetdock/internal/cli/app"
	"github.com/wetdock/wetdock/internal/cli/cliflag"
	"github.com/wetdock/wetdock/internal/cli/output"
)

func newImportCommand(a *app.App) *cobra.Command {
	var f cliflag.Format
	cmd := &cobra.Command{
		Use:   "import",
		Short: "Import the backups that exist only in the store",
		Long:  "Import the backups that the store holds and the service does not know, such as those of a service that was lost.",
		RunE: func(cmd *cobra.Command, _ []string) error {
			c, err := a.Connect()
			if err != nil {
				return err
			}
			imported, err := c.ImportBackups(cmd.Context())
			if err != nil {
				return err
			}
			rows := [][]string{{"PROJECT", "NAME", "RESULT"}}
			failed := 0
			for _, item := range imported.Items {
				rows = append(rows, []string{item.Project, item.Name, "imported"})
				if item.Error != "" {
					rows[len(rows)-1][2] = item.Error
					failed++
				}
			}
			switch {
			case f.JSON():
				err = output.JSON(a.Stdout, imported)
			case len(imported.Items) == 0:
				a.Report.Line("The store holds no backup that the service does not know.")
			default:
				err = output.Table(a.Stdout, rows)
			}
			if err == nil && failed > 0 {
				err = fmt.Errorf("could not import %s", output.Count(failed, "backup"))
			}
			return err
		},
	}
	f.AddTo(cmd)
	return cmd
}
