//go:build bench && linux

// Package walls measures what one tenant's flood does to another's API.
package walls

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"text/tabwriter"
	"time"

	"github.com/wetdock/wetdock/internal/linux/nstest"
	"github.com/wetdock/wetdock/internal/linux/sandbox"
	"github.com/wetdock/wetdock/test/rig"
)

var (
	span  = flag.Duration("span", 20*time.Second, "how long each flood is measured; the quiet before it gets half of that")
	lead  = flag.Duration("lead", 5*time.Second, "how long a flood's onset lasts, which is measured apart")
	flood = flag.String("flood", "", "a part of the name of the floods to run")
)

const (
	target = 3
	// pace is the neighbour's pause between two requests.
	pace    = 3 * time.Millisecond
	cluster = "{apiVersion: wetdock.io/v1, kind: Cluster, metadata: {name: loud}, spec: {nodes: 1, etcd: {quota: 512Mi}, addons: {metricsServer: {enabled: false}}}}"
)

var requests = []string{"read", "write", "connect and read"}

func TestMain(m *testing.M) { nstest.Main(m) }

func TestNeighbourOfAFlood(t *testing.T) {
	host, loud, quiet := nstest.Self(t), nstest.NewHost(t), nstest.NewHost(t)
	for i, tenant := range []*nstest.Host{loud, quiet} {
		host.Connect(fmt.Sprint("wan", i), fmt.Sprintf("198.51.10%d.1/24", i), tenant, "eth0", fmt.Sprintf("198.51.10%d.2/24", i))
		tenant.Run("ip route add default via 198.51.10%d.1", i)
	}
	s := rig.New(t)
	s.Wetdock.WithInput(cluster).Run(t, "up", "-f", "-", "--listen", "0.0.0.0:7443", "--advertise", "198.51.100.1:7443")
	s.Wetdock.Run(t, "cluster", "create", "quiet")
	floods, neighbour := s.Floods(t, "loud"), s.Neighbour(t, "quiet", quiet)

	// The quiet periods lie between the floods, and count as one.
	baseline, during, load := make([][]float64, len(requests)), map[string][][]float64{}, map[string]string{}
	onset := map[string][][]float64{}
	floods = slices.DeleteFunc(floods, func(f rig.Flood) bool { return !strings.Contains(f.Name, *flood) })
	for _, f := range floods {
		awaitIdle(t, s)
		for i, times := range measure(t, neighbour, *span/2) {
			baseline[i] = append(baseline[i], times...)
		}
		began, used := time.Now(), cpuTime(s)
		f.IdlePriority = true
		stop := f.Start(t, loud)
		onset[f.Name] = measure(t, neighbour, *lead)
		during[f.Name] = measure(t, neighbour, *span)
		cores := (cpuTime(s) - used).Seconds() / time.Since(began).Seconds()
		load[f.Name] = fmt.Sprintf("%.0f/s\t%.2f", float64(stop())/time.Since(began).Seconds(), cores)
	}

	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\nflood\tits rate\tcores of the service and its sandboxes\tneighbour's request\tcount\tp50\tp99\tp99 to quiet\ttarget\tthe same at its onset")
	for i, name := range requests {
		fmt.Fprintf(table, "none\t\t\t%s\t%d\t%.2f ms\t%.2f ms\t1\t\n", name, len(baseline[i]), rig.Median(baseline[i]), p99(baseline[i]))
	}
	for _, f := range floods {
		for i, times := range during[f.Name] {
			ratio := p99(times) / p99(baseline[i])
			fmt.Fprintf(table, "%s\t%s\t%s\t%d\t%.2f ms\t%.2f ms\t%.2f\t%s\t%.2f\n",
				f.Name, load[f.Name], requests[i], len(times), rig.Median(times), p99(times), ratio, rig.AtMost(ratio, target),
				p99(onset[f.Name][i])/p99(baseline[i]))
		}
	}
	if err := table.Flush(); err != nil {
		t.Fatal(err)
	}
}

// measure returns the milliseconds that each kind of request took. None may fail.
func measure(t *testing.T, n *rig.Neighbour, span time.Duration) [][]float64 {
	times := make([][]float64, len(requests))
	for end := time.Now().Add(span); time.Now().Before(end); {
		for i, request := range []func() error{n.Read, n.Write, n.Connect} {
			time.Sleep(pace)
			began := time.Now()
			if err := request(); err != nil {
				t.Fatal(err)
			}
			times[i] = append(times[i], time.Since(began).Seconds()*1000)
		}
	}
	return times
}

func p99(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)*99/100] }

// awaitIdle keeps the aftermath of a flood out of the quiet measurements, where it would make the ratios look better.
func awaitIdle(t *testing.T, s *rig.Service) {
	rig.Poll(t, func() error {
		before := cpuTime(s)
		time.Sleep(time.Second)
		if used := cpuTime(s) - before; used > 200*time.Millisecond {
			return fmt.Errorf("the service and its sandboxes still use %v a second", used)
		}
		return nil
	})
}

// cpuTime returns the CPU time of the service and of everything in its sandboxes, which excludes the load generator.
func cpuTime(s *rig.Service) (total time.Duration) {
	text, _ := os.ReadFile(filepath.Join(string(s.Home), "service.pid"))
	service, _ := strconv.Atoi(strings.TrimSpace(string(text)))
	pids := []int{service}
	stateFiles, _ := filepath.Glob(filepath.Join(string(s.Home), "*", "*", "sandbox.json"))
	for _, stateFile := range append(stateFiles, filepath.Join(s.Home.FrontDoor(), "sandbox.json")) {
		if state, _ := (sandbox.Sandbox{Dir: filepath.Dir(stateFile)}).State(); state.Running {
			pids = append(pids, rig.ProcessTree(state.PID)...)
		}
	}
	for _, pid := range pids {
		stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
		if _, after, ok := strings.Cut(string(stat), ") "); ok {
			for _, field := range strings.Fields(after)[11:15] { // in user and kernel mode, its own and its dead children's
				ticks, _ := strconv.Atoi(field)
				total += time.Duration(ticks) * 10 * time.Millisecond
			}
		}
	}
	return total
}
