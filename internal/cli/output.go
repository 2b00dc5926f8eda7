package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"

	"k8s.io/apimachinery/pkg/util/duration"
	kube "sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/wetdock/wetdock/api/v1"
)

// printable drops what could steer a terminal. Messages quote machines and pods, which nobody vouches for.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case r == '\n' || r == '\t':
			return r
		case unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r):
			return -1
		}
		return r
	}, text)
}

func oneLine(text string) string { return strings.Join(strings.Fields(printable(text)), " ") }

// printTable aligns rows, and shows a dash in each empty cell that is not the last of its row.
func printTable(out io.Writer, rows [][]string) error {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 3, ' ', 0)
	for _, row := range rows {
		for i, cell := range row {
			if row[i] = oneLine(cell); row[i] == "" && i < len(row)-1 {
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

func printJSON(out io.Writer, v any) error {
	encoder := json.NewEncoder(out)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(v)
}

func printItems[T any](out io.Writer, items []T) error {
	return printJSON(out, map[string][]T{"items": append([]T{}, items...)})
}

// clusterForOutput restores the kind, which decoding drops, and leaves out what only the API server needs.
func clusterForOutput(c v1.Cluster) v1.Cluster {
	c.SetGroupVersionKind(v1.GroupVersion.WithKind("Cluster"))
	c.ManagedFields = nil
	return c
}

// forOutput does the same for a list of any of the API's kinds.
func forOutput[T any, P interface {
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

func age(since, now time.Time) string { return duration.HumanDuration(max(now.Sub(since), 0)) }

func count[N int | int32](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}
