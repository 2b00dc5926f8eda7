package servicecmd

import (
	"context"
	"fmt"
	"os"

	"github.com/wetdock/wetdock/internal/base/home"
	"github.com/wetdock/wetdock/internal/cli/app"
	"github.com/wetdock/wetdock/internal/cli/output"
	"github.com/wetdock/wetdock/internal/cli/purgeguard"
	"github.com/wetdock/wetdock/internal/volume/ondisk"
)

// confirmPurge must run before anything is stopped.
func confirmPurge(ctx context.Context, a *app.App, h home.Home, o downOptions, backups string) error {
	check := func() error {
		losses, err := a.Host.PurgeLosses(ctx, h)
		if err != nil {
			return err
		}
		return purgeguard.CheckLosses(losses, o.including, app.SudoCommand([]string{"down", "--purge", "--yes"}))
	}
	if err := check(); err != nil {
		return err
	}
	volumes := purgedVolumes(h)
	if o.yes {
		if volumes != "" {
			a.Report.Linef("Deleting all data%s.", volumes)
		}
		return nil
	}
	if err := a.Confirm(ctx, false,
		fmt.Sprintf("deletes every cluster of the service in %s, with all data%s%s", h, volumes, backups)); err != nil {
		return err
	}
	return check() // The losses may have changed while the prompt was waiting.
}

// purgedVolumes counts the local machines' volumes, as a phrase that follows "all data".
func purgedVolumes(h home.Home) (words string) {
	machines := ondisk.Machines(h.Machines())
	all := 0
	kept := 0
	for _, id := range machines.IDs() {
		names, _ := machines.Volumes(id) // Unreadable volumes are left out of the count.
		all += len(names)
		if machines.OnlyVolumes(id) {
			kept += len(names)
		}
	}
	if all > 0 {
		words = ", including " + output.Count(all, "volume")
	}
	if kept > 0 {
		words += fmt.Sprintf(" (%d kept from removed nodes)", kept)
	}
	return words
}

// purgedBackups describes what a purge does to a service's backups, as a phrase that ends a sentence.
// It returns "" if the service has never made a backup.
func purgedBackups(h home.Home) string {
	if _, err := os.Stat(h.BackupKey()); err != nil {
		return ""
	}
	return fmt.Sprintf(", the backups in %s and the backups' key too (backups in any other store stay, and need a copy of that key)", h.Backups())
}
