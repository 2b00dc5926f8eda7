// Package output formats results as tables, JSON and text that is safe to print on a terminal.
package output

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
	"text/tabwriter"

	"golang.org/x/term"
	kube "sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/wetdock/wetdock/api/v1"
)

// Table aligns rows, and shows a dash in each empty cell that is not the last of its row.
func Table(out io.Writer, rows [][]string) error {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 3, ' ', 0)
	for _, row := range rows {
		for i, cell := range row {
			row[i] = OneLine(cell)
			if row[i] == "" && i < len(row)-1 {
				row[i] = "-"
			}
		}
		fmt.Fprintln(table, strings.Join(row, "\t"))
	}
	if err := table.Flush(); err != nil {
		return err
	}
	for line := range strings.Lines(text.String()) {
		if _, err := fmt.Fprintln(out, strings.TrimRight(line, " \n")); err != nil {
			return err
		}
	}
	return nil
}

// JSON prints v as indented JSON.
func JSON(out io.Writer, v any) error {
	encoder := json.NewEncoder(out)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(v)
}

// Items prints a list as the JSON object {"items": [...]}.
func Items[T any](out io.Writer, items []T) error {
	return JSON(out, map[string][]T{"items": append([]T{}, items...)})
}

// CleanCluster prepares a cluster for printing. It restores the kind, which decoding drops, and removes the managed fields.
func CleanCluster(c v1.Cluster) v1.Cluster {
	c.SetGroupVersionKind(v1.GroupVersion.WithKind("Cluster"))
	c.ManagedFields = nil
	return c
}

// CleanObjects is CleanCluster for a list of any of the API's kinds.
func CleanObjects[T any, P interface {
	*T
	kube.Object
}](items []T, kind string) (objects []kube.Object) {
	for i := range items {
		o := P(&items[i])
		o.GetObjectKind().SetGroupVersionKind(v1.GroupVersion.WithKind(kind))
		o.SetManagedFields(nil)
		objects = append(objects, o)
	}
	return objects
}

// IsTerminal reports whether stream is a terminal.
func IsTerminal(stream any) bool {
	f, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(f.Fd()))
}
