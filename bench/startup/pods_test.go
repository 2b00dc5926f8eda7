//go:build bench && linux

package startup

import (
	"fmt"
	"os"
	"slices"
	"testing"
	"text/tabwriter"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/wetdock/wetdock/internal/installation"
	"github.com/wetdock/wetdock/test/rig"
)

func newInstallation(t *testing.T) (service, *rig.HostCluster) {
	c := rig.NewHostCluster(t)
	c.LoadImages(t)
	s := service{Service: c.Install(t).Service, dial: c.LAN.Dial}
	s.connect(t)
	return s, c
}

func TestPodRunnerStart(t *testing.T) {
	s, _ := newInstallation(t)
	var bare, pods []float64
	for round := range *rounds + 1 {
		if !t.Run(fmt.Sprint("bare ", round), func(t *testing.T) { bare = append(bare, bareAPIServer(t).Seconds()) }) ||
			!t.Run(fmt.Sprint("pods ", round), func(t *testing.T) { pods = append(pods, s.controlPlane(t).Seconds()) }) {
			return
		}
	}
	bare = bare[1:]
	pods = pods[1:]
	ratio := rig.Median(pods) / rig.Median(bare)
	fmt.Printf("\nbare kube-apiserver: %.2f s (%.2f to %.2f)\ncontrol plane as a pod: %.2f s (%.2f to %.2f)\nratio %.2f, %s\n",
		rig.Median(bare), slices.Min(bare), slices.Max(bare), rig.Median(pods), slices.Min(pods), slices.Max(pods), ratio,
		rig.AtMost(ratio, 4))
}

// TestPodRunnerCosts reads what each component's pods take: with no cluster, with a lone replica, and with three and a load balancer.
func TestPodRunnerCosts(t *testing.T) {
	s, c := newInstallation(t)
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\nwith\tcomponent\tpods\tRssAnon of all\tcores of all")
	measure := func(with string) {
		components := []string{installation.Service, installation.FrontDoor, installation.Store, installation.Edge, installation.Member}
		groups, counts := make([][]int, len(components)), make([]int, len(components))
		for i, component := range components {
			for _, pod := range slices.DeleteFunc(c.Pods(t, component), func(p corev1.Pod) bool { return p.DeletionTimestamp != nil }) {
				groups[i] = append(groups[i], c.Processes(t, pod)...)
				counts[i]++
			}
		}
		time.Sleep(*settle)
		used, began := make([]time.Duration, len(groups)), time.Now()
		for i, pids := range groups {
			used[i] = rig.CPUTime(t, pids...)
		}
		mib := readMemory(t, groups...)
		for i, pids := range groups {
			cores := (rig.CPUTime(t, pids...) - used[i]).Seconds() / time.Since(began).Seconds()
			fmt.Fprintf(table, "%s\t%s\t%d\t%.0f MiB\t%.3f\n", with, components[i], counts[i], rig.Median(mib[i]), cores)
		}
	}
	measure("no cluster")
	s.Wetdock.Run(t, "cluster", "create", "costly")
	measure("one replica")
	s.Wetdock.Run(t, "cluster", "scale", "costly", "--replicas", "3")
	kubectl := s.Cluster(t, "costly")
	kubectl.Run(t, "create", "service", "loadbalancer", "web", "--tcp=80")
	kubectl.Run(t, "wait", "service/web", "--for=jsonpath={.status.loadBalancer.ingress}", "--timeout=60s")
	measure("three, and a load balancer")
	must(t, table.Flush())
}
