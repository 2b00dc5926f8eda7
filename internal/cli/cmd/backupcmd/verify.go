package backupcmd

import (
	"fmt"

	"github.com/spf13/cobra"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/cli/app"
	"github.com/wetdock/wetdock/internal/cli/cliflag"
	"github.com/wetdock/wetdock/internal/cli/output"
)

func newVerifyCommand(a *app.App) *cobra.Command {
	var management bool
	var f cliflag.Format
	cmd := &cobra.Command{
		Use:               "verify BACKUP",
		Short:             "Read a whole backup, and check it against its key and checksums",
		ValidArgsFunction: completeBackup(a),
		RunE: func(cmd *cobra.Command, args []string) error {
			c, b, err := findBackup(cmd.Context(), a, args[0], management)
			if err == nil {
				err = c.VerifyBackup(cmd.Context(), b.Name)
			}
			if err != nil {
				return err
			}
			if f.JSON() {
				return output.JSON(a.Stdout, output.CleanObjects([]v1.Backup{*b}, "Backup")[0])
			}
			_, err = fmt.Fprintf(a.Stdout, "Backup %s is whole.\n", b.Name)
			return err
		},
	}
	f.AddTo(cmd)
	addManagementFlag(cmd, &management)
	return cmd
}
