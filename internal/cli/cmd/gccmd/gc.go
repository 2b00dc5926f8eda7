// Package gccmd implements wetdock gc.
package gccmd

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/wetdock/wetdock/internal/cli/app"
	"github.com/wetdock/wetdock/internal/cli/cliflag"
	"github.com/wetdock/wetdock/internal/cli/output"
	"github.com/wetdock/wetdock/internal/wire/userapi"
)

type gcOptions struct {
	dryRun, yes bool
	format      cliflag.Format
}

// New returns the gc command.
func New(a *app.App) *cobra.Command {
	var o gcOptions
	cmd := &cobra.Command{
		Use:   "gc",
		Short: "Remove what the service has left on its host with no owner",
		Long: `Compare the service's host with its management data, and remove what the service has created and nothing owns.
The service does the same periodically, so there is seldom anything to find.

Data that the management API has never known is removed only after confirmation: the management data may be an older copy.
Volumes are never removed here: one that has no owner is kept, and wetdock volume list shows it.`,
		RunE: func(cmd *cobra.Command, _ []string) error { return gc(cmd.Context(), a, &o) },
	}
	cmd.Flags().BoolVar(&o.dryRun, "dry-run", false, "only list")
	cmd.Flags().BoolVarP(&o.yes, "yes", "y", false, "do not ask")
	o.format.AddTo(cmd)
	return cmd
}

func gc(ctx context.Context, a *app.App, o *gcOptions) error {
	c, err := a.Connect()
	if err != nil {
		return err
	}
	orphans, err := c.GC(ctx, o.dryRun, o.yes)
	if err != nil {
		return err
	}
	if err := printOrphans(a, orphans, o); err != nil || o.dryRun {
		return err
	}
	if !o.yes && slices.ContainsFunc(orphans, func(o userapi.Orphan) bool { return o.Doubtful }) {
		if err := a.Confirm(ctx, false, "would also delete what is kept above: data that the management API has never known, as after restoring an older copy of the management data"); err != nil {
			return err
		}
		o.yes = true
		return gc(ctx, a, o)
	}
	if slices.ContainsFunc(orphans, func(o userapi.Orphan) bool { return !o.Removed }) {
		return errors.New("not all could be removed; the service keeps trying")
	}
	return nil
}

func printOrphans(a *app.App, orphans []userapi.Orphan, o *gcOptions) error {
	if o.format.JSON() {
		return output.Items(a.Stdout, orphans)
	}
	if len(orphans) == 0 {
		a.Report.Line("Nothing is left over: everything that the service has created has an owner.")
		return nil
	}
	rows := [][]string{{"KIND", "NAME", "MADE FOR", "RESULT"}}
	for _, orphan := range orphans {
		result := "would be removed"
		switch {
		case orphan.Removed:
			result = "removed"
		case orphan.Error != "":
			result = fmt.Sprint("not removed: ", orphan.Error)
		case orphan.Doubtful:
			result = "kept until you confirm"
		}
		rows = append(rows, []string{orphan.Kind, orphan.Name, orphan.Owner, result})
	}
	return output.Table(a.Stdout, rows)
}
