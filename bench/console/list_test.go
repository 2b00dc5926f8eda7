//go:build bench && linux

// Package console measures how the console's pages grow with a project.
package console

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"
	"text/tabwriter"
	"time"

	"github.com/wetdock/wetdock/internal/linux/nstest"
	"github.com/wetdock/wetdock/test/browser"
	"github.com/wetdock/wetdock/test/rig"
)

var rounds = flag.Int("rounds", 21, "how often each page is loaded")

func TestMain(m *testing.M) { nstest.Main(m) }

// The service refuses this pod range. So it keeps reconciling each Cluster, as it would a running one, but starts nothing.
const clusterManifest = `{"apiVersion": "wetdock.io/v1", "kind": "Cluster", "metadata": {"name": "cluster-%03d"}, "spec": {"network": {"podRange": "198.19.0.0/16"}}}`

func TestClusterList(t *testing.T) {
	const origin = "https://127.0.0.1:7443"
	s := rig.New(t)
	s.Wetdock.Start(t, "serve")
	rig.Poll(t, func() error { return s.Wetdock.Try("console").Err })
	v, sizes := s.NewConsoleClient(t, origin).SignIn(t, s.Wetdock.Run(t, "console")), []int{50, 500}
	list := func(size int) string { return fmt.Sprintf("/projects/of-%d/clusters", size) }
	for _, size := range sizes {
		project := fmt.Sprint("of-", size)
		s.Wetdock.Run(t, "project", "create", project, "--clusters", "unset")
		kubectl := s.Management(t).With("--namespace", project)
		// If the first did start, the rest would not fit in memory.
		kubectl.WithInput(fmt.Sprintf(clusterManifest, 0)).Run(t, "create", "-f", "-")
		kubectl.Run(t, "wait", "--for=condition=Stalled", "cluster/cluster-000")
		var rest strings.Builder
		for i := 1; i < size; i++ {
			fmt.Fprintf(&rest, clusterManifest, i)
		}
		kubectl.WithInput(rest.String()).Run(t, "create", "--validate=false", "-f", "-")
		nstest.Eventually(t, rig.Timeout, func() error {
			if !strings.Contains(v.Get(t, list(size)).Text, fmt.Sprintf(`attention">%d<`, size)) {
				return fmt.Errorf("the list does not count %d stalled clusters", size)
			}
			return nil
		})
	}

	b := browser.Start(t)
	b.OpenPastWarning(s.Wetdock.Run(t, "console"))
	b.Await("#how", "This link")
	b.Click("#sign-in")
	b.Await("h1", "Clusters")
	served, drawn := map[int][]float64{}, map[int][]float64{}
	for range *rounds {
		for _, size := range sizes {
			start := time.Now()
			if rows := strings.Count(v.Get(t, list(size)).Text, `<tr id="cluster-`); rows != 50 {
				t.Fatalf("the list has %d rows", rows)
			}
			served[size] = append(served[size], time.Since(start).Seconds()*1000)
			b.Open(origin + list(size))
			// The second frame begins once the first, which has the whole page, is drawn.
			drawn[size] = append(drawn[size], browser.Eval[float64](b,
				`new Promise(done => requestAnimationFrame(() => requestAnimationFrame(() => done(performance.now()))))`))
		}
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "\n%d rounds, medians\t50 clusters\t500 clusters\tratio\ttarget\n", *rounds)
	for i, times := range []map[int][]float64{served, drawn} {
		few, many := rig.Median(times[50]), rig.Median(times[500])
		fmt.Fprintf(table, "%s\t%.1f ms\t%.1f ms\t%.2f\t%s\n", []string{"served", "drawn in Chromium"}[i], few, many, many/few,
			rig.AtMost(many/few, 3))
	}
	if err := table.Flush(); err != nil {
		t.Fatal(err)
	}
}
