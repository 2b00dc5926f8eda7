package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/wetdock/wetdock/internal/wire/userapi"
)

type gcOptions struct {
	dryRun, yes bool
	format      format
}

func (a *App) gcCommand() *cobra.Command {
	var o gcOptions
	cmd := &cobra.Command{
		Use:   "gc",
		Short: "Remove what the service has left on its host with no owner",
		Long: `Compare the service's host with its records, and remove what carries its mark and has no owner.
The service does the same by itself, so there is seldom anything to find.

Data that the records have never known is removed only after a yes: they may be an older copy.
Volumes are never removed here: one that has no owner is kept, and wetdock volume list shows it.`,
		RunE: func(cmd *cobra.Command, _ []string) error { return a.gc(cmd.Context(), &o) },
	}
	cmd.Flags().BoolVar(&o.dryRun, "dry-run", false, "only list")
	cmd.Flags().BoolVarP(&o.yes, "yes", "y", false, "do not ask")
	o.format.addTo(cmd)
	return cmd
}

func (a *App) gc(ctx context.Context, o *gcOptions) error {
	c, err := a.connect()
	if err != nil {
		return err
	}
	orphans, err := c.GC(ctx, o.dryRun, o.yes)
	if err != nil {
		return err
	}
	if err := a.printOrphans(orphans, o); err != nil || o.dryRun {
		return err
	}
	if !o.yes && slices.ContainsFunc(orphans, func(o userapi.Orphan) bool { return o.Doubtful }) {
		if err := a.confirm(ctx, false, "would also delete what is kept above: data that the records have never known, as after putting back an older copy of them"); err != nil {
			return err
		}
		o.yes = true
		return a.gc(ctx, o)
	}
	if slices.ContainsFunc(orphans, func(o userapi.Orphan) bool { return !o.Removed }) {
		return errors.New("not all could be removed; the service keeps trying")
	}
	return nil
}

func (a *App) printOrphans(orphans []userapi.Orphan, o *gcOptions) error {
	if o.format.json() {
		return printItems(a.Stdout, orphans)
	}
	if len(orphans) == 0 {
		a.report.line("Nothing is left over: all that the service has made is on record.")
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
	return printTable(a.Stdout, rows)
}
