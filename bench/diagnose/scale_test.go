//go:build bench && linux

package diagnose

import (
	"bytes"
	"flag"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"text/tabwriter"
	"time"

	"github.com/wetdock/wetdock/test/rig"
)

var size = flag.Int("services", 1000, "Services in the large cluster, each with five pods")

// cost runs a tool, and returns its time, its peak memory in MiB and the start of its output.
func cost(t *testing.T, tool rig.Tool, exit int) (seconds, mib float64, output string) {
	out, err := os.Create(t.TempDir() + "/out")
	must(t, err)
	defer out.Close()
	cmd, done := tool.Command(t.Context()), make(chan struct{})
	cmd.Stdout, cmd.Stderr = out, out
	start := time.Now()
	must(t, cmd.Start())
	go func() {
		defer close(done)
		_ = cmd.Wait()
		seconds = time.Since(start).Seconds()
	}()
	// The kernel's own figure for a child's peak memory starts at its parent's size.
	for running := true; running; {
		kib, _ := strconv.ParseFloat(strings.TrimSuffix(rig.ProcessStatus(cmd.Process.Pid, "VmHWM"), " kB"), 64)
		mib = max(mib, kib/1024)
		select {
		case <-done:
			running = false
		case <-time.After(5 * time.Millisecond):
		}
	}
	head := make([]byte, 1<<16)
	n, _ := out.ReadAt(head, 0)
	output = string(bytes.TrimSpace(head[:n]))
	if cmd.ProcessState.ExitCode() != exit {
		t.Fatalf("%s: %s\n%s", cmd, cmd.ProcessState, output)
	}
	return seconds, mib, output
}

func TestLargeCluster(t *testing.T) {
	c := newFakeCluster(t)
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "\n%d rounds\tpods\tmedian\tdoctor to this\tpeak\ttarget\n", *rounds)
	var doctor []float64
	for _, services := range []int{*size / 10, *size} {
		c.grow(t, services)
		tools := []struct {
			name         string
			tool         rig.Tool
			seconds, mib []float64
		}{
			{name: "doctor -A", tool: c.wetdock.With("doctor", "-A")},
			{name: "kubectl, the same objects",
				tool: c.kubectl.With("get", "-A", "-o", "json", "pods,services,endpointslices,deployments,replicasets,nodes")},
			{name: "kubectl, only pods and Services", tool: c.kubectl.With("get", "-A", "-o", "json", "pods,services")},
		}
		for round := range *rounds + 1 {
			for i := range tools {
				m, exit := &tools[(round+i)%len(tools)], 0
				if m == &tools[0] {
					exit = 1
				}
				seconds, mib, output := cost(t, m.tool, exit)
				if faults := (services + faultEvery - 1) / faultEvery; exit == 1 &&
					(strings.Count(output, "[SelectorMatchesNothing]") != faults || strings.Count(output, "error: ") != faults) {
					t.Fatalf("want just the %d faults:\n%s", faults, output)
				}
				if round > 0 { // The first warms the caches.
					m.seconds = append(m.seconds, seconds)
					m.mib = append(m.mib, mib)
				}
			}
		}
		doctor = append(doctor, rig.Median(tools[0].seconds))
		for i, m := range tools {
			ratio, peak := rig.Median(tools[0].seconds)/rig.Median(m.seconds), slices.Max(m.mib)
			target := []string{"MiB " + rig.AtMost(peak, 300), "ratio " + rig.AtMost(ratio, 2), ""}[i]
			fmt.Fprintf(table, "%s\t%d\t%.2f s\t%.2f\t%.0f MiB\t%s\n", m.name, services*podsEach, rig.Median(m.seconds), ratio, peak, target)
		}
	}
	fmt.Fprintf(table, "doctor, for ten times as much\t\t\t%.2f\t\tratio %s\n", doctor[1]/doctor[0], rig.AtMost(doctor[1]/doctor[0], 10))
	must(t, table.Flush())
}
