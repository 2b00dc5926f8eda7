//go:build bench && linux

package tunnel_test

import (
	"fmt"
	"math"
	"os"
	"strconv"
	"text/tabwriter"
)

// metric is one row of the table, with the bound on wetdock's ratio to the peer, if it has one.
type metric struct {
	name            string
	atLeast, atMost float64
}

// results holds each round's value, by metric and transport.
type results map[metric]map[string][]float64

func (r results) add(l metric, tr transport, value float64) {
	if r[l] == nil {
		r[l] = map[string][]float64{}
	}
	r[l][tr.name] = append(r[l][tr.name], value)
}

// print shows the medians, and the ratio of the first transport's to the second's.
func (r results) print(lines []metric, transports []transport) {
	w := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	defer w.Flush()
	for _, tr := range transports {
		fmt.Fprint(w, "\t", tr.name)
	}
	fmt.Fprintf(w, "\tratio to %s\ttarget\n", transports[1].name)
	for _, l := range lines {
		fmt.Fprint(w, l.name)
		medians := make([]float64, len(transports))
		for i, tr := range transports {
			text := "-"
			if values := r[l][tr.name]; len(values) > 0 {
				medians[i] = quantile(values, 0.5)
				text = threeDigits(medians[i])
			}
			fmt.Fprint(w, "\t", text)
		}
		ratio := medians[0] / medians[1]
		fmt.Fprintf(w, "\t%.2f\t%s\n", ratio, l.describeTarget(ratio))
	}
}

func (l metric) describeTarget(value float64) string {
	met := map[bool]string{true: "met", false: "MISSED"}
	switch {
	case l.atLeast > 0:
		return fmt.Sprintf("at least %v: %s", l.atLeast, met[value >= l.atLeast])
	case l.atMost > 0:
		return fmt.Sprintf("at most %v: %s", l.atMost, met[value <= l.atMost])
	}
	return ""
}

func threeDigits(v float64) string {
	return strconv.FormatFloat(v, 'f', min(3, max(0, 2-int(math.Floor(math.Log10(max(v, 0.001)))))), 64)
}
