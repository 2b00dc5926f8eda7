// Package purgeguard stops a purge or an uninstall unless --including names every protected cluster and backup store
// that would be lost.
package purgeguard

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/wetdock/wetdock/internal/cli/output"
	"github.com/wetdock/wetdock/internal/service/purge"
)

// AddIncludingFlag adds --including, with which the user names each accepted loss.
func AddIncludingFlag(cmd *cobra.Command, names *[]string) {
	cmd.Flags().StringArrayVar(names, "including", nil,
		"the `NAME` of a protected cluster, or a backup store whose only key is here, that may be lost; repeat it for each")
}

// CheckLosses fails unless including names every loss. The error suggests command with the necessary --including flags added.
func CheckLosses(losses purge.Losses, including []string, command string) error {
	unnamed := losses.Without(including)
	if len(unnamed.Names()) == 0 {
		return nil
	}
	lines := []string{"nothing was changed, since this would destroy:"}
	for _, name := range unnamed.Clusters {
		lines = append(lines, fmt.Sprintf("  the cluster %s, which is protected from deletion", name))
	}
	for _, location := range unnamed.Stores {
		lines = append(lines, fmt.Sprintf("  the only key of the backups in %s; to keep it, run this while the service is up: wetdock backup key > backup.key", location))
	}
	for _, name := range losses.Names() {
		command += " --including " + output.ShellQuote(name)
	}
	return errors.New(strings.Join(append(lines, "To proceed anyway, run:", command), "\n"))
}
