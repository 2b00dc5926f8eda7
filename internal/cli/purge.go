package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/wetdock/wetdock/internal/base/home"
	"github.com/wetdock/wetdock/internal/service/purge"
	"github.com/wetdock/wetdock/internal/volume/ondisk"
)

func addIncludingFlag(cmd *cobra.Command, names *[]string) {
	cmd.Flags().StringArrayVar(names, "including", nil, "the `NAME` of a protected cluster, or a backup store whose only key is here, that may be lost; repeat it for each")
}

// confirmPurge comes before anything is stopped.
func (a *App) confirmPurge(ctx context.Context, h home.Home, o downOptions, backups string) error {
	check := func() error {
		losses, err := a.Host.PurgeLosses(ctx, h)
		if err != nil {
			return err
		}
		return refuseUnnamed(losses, o.including, sudoCommand([]string{"down", "--purge", "--yes"}))
	}
	if err := check(); err != nil {
		return err
	}
	volumes := purgedVolumes(h)
	if o.yes {
		if volumes != "" {
			a.report.linef("Deleting all data%s.", volumes)
		}
		return nil
	}
	if err := a.confirm(ctx, false, fmt.Sprintf("deletes every cluster of the service in %s, with all data%s%s", h, volumes, backups)); err != nil {
		return err
	}
	return check() // The question may have waited for long.
}

// purgedVolumes counts the local machines' volumes, in words that follow "all data".
func purgedVolumes(h home.Home) (words string) {
	machines, all, kept := ondisk.Machines(h.Machines()), 0, 0
	for _, id := range machines.IDs() {
		names, _ := machines.Volumes(id) // What cannot be read cannot be counted.
		if all += len(names); machines.OnlyVolumes(id) {
			kept += len(names)
		}
	}
	if all > 0 {
		words = ", including " + count(all, "volume")
	}
	if kept > 0 {
		words += fmt.Sprintf(" (%d kept from removed nodes)", kept)
	}
	return words
}

// refuseUnnamed fails unless including names every loss. command is the one to which the names are to be added.
func refuseUnnamed(losses purge.Losses, including []string, command string) error {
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
		command += " --including " + shellQuote(name)
	}
	return errors.New(strings.Join(append(lines, "To go ahead all the same, run:", command), "\n"))
}
