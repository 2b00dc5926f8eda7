//go:build bench && linux

package startup

import (
	"fmt"
	"os"
	"slices"
	"testing"
	"text/tabwriter"
	"time"

	"github.com/wetdock/wetdock/test/rig"
)

// TestOperations times whole commands on a cluster with no nodes. The upgrade has its checks, its backup and its comparison.
func TestOperations(t *testing.T) {
	s := newService(t)
	var bare, upgrade, start []float64
	timed := func(args ...string) float64 {
		began := time.Now()
		s.Wetdock.Run(t, args...)
		return time.Since(began).Seconds()
	}
	for round := range *rounds + 1 {
		if !t.Run(fmt.Sprint("bare ", round), func(t *testing.T) { bare = append(bare, bareAPIServer(t).Seconds()) }) {
			return
		}
		s.Wetdock.Run(t, "cluster", "create", "old", "--version", "1.33")
		upgrade = append(upgrade, timed("cluster", "upgrade", "old", "--version", rig.Minor))
		s.Wetdock.Run(t, "cluster", "stop", "old")
		start = append(start, timed("cluster", "start", "old"))
		s.Wetdock.Run(t, "cluster", "delete", "old", "--yes")
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "\n%d rounds\tmedian\trange\tto bare\ttarget\n", *rounds)
	for _, m := range []struct {
		name    string
		seconds []float64
		target  float64
	}{{"bare kube-apiserver starts", bare[1:], 0}, {"a control plane is upgraded", upgrade[1:], 4}, {"a stopped one starts", start[1:],
		1.6}} {
		ratio := rig.Median(m.seconds) / rig.Median(bare[1:])
		fmt.Fprintf(table, "%s\t%.2f s\t%.2f to %.2f\t%.2f\t%s\n", m.name, rig.Median(m.seconds), slices.Min(m.seconds),
			slices.Max(m.seconds), ratio, rig.AtMost(ratio, m.target))
	}
	must(t, table.Flush())
}
