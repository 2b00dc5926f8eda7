//go:build bench && linux

// Package startup measures how fast a cluster starts and is deleted, beside a bare kube-apiserver, and what it holds when idle.
package startup

import (
	"context"
	"flag"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"testing"
	"text/tabwriter"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kruntime "k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/linux/nstest"
	"github.com/wetdock/wetdock/internal/linux/sandbox"
	"github.com/wetdock/wetdock/test/rig"
)

var (
	rounds = flag.Int("rounds", 5, "measured rounds, after one that warms the page cache")
	settle = flag.Duration("settle", time.Minute, "how long clusters idle before their memory is read")
)

func TestMain(m *testing.M) {
	log.SetLogger(logr.Discard()) // Without a logger, the client prints a stack trace.
	nstest.Main(m)
}

func TestStartup(t *testing.T) {
	s := newService(t)
	times := []struct {
		name    string
		target  float64 // times the first
		measure func(*testing.T) time.Duration
		seconds []float64
	}{
		{name: "bare kube-apiserver", measure: bareAPIServer},
		{name: "the same with RBAC", measure: withRBAC},
		{name: "control plane usable", target: 1.6, measure: s.controlPlane},
		{name: "two nodes and DNS", target: 4, measure: s.twoNodes},
	}
	for round := range *rounds + 1 {
		// Each takes its turn at going first. A subtest's end removes all that it started.
		for i := range times {
			m := &times[(round+i)%len(times)]
			var took time.Duration
			if !t.Run(fmt.Sprint(m.name, " ", round), func(t *testing.T) { took = m.measure(t) }) {
				return
			}
			if round > 0 {
				m.seconds = append(m.seconds, took.Seconds())
			}
		}
	}

	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "\nKubernetes %s, %d cores, %d rounds\tmedian\trange\tto RBAC\tto bare\ttarget\n", rig.Minor, runtime.NumCPU(),
		*rounds)
	for _, m := range times {
		ratio := rig.Median(m.seconds) / rig.Median(times[0].seconds)
		fmt.Fprintf(table, "%s\t%.2f s\t%.2f to %.2f\t%.2f\t%.2f\t%s\n",
			m.name, rig.Median(m.seconds), slices.Min(m.seconds), slices.Max(m.seconds), rig.Median(m.seconds)/rig.Median(times[1].seconds),
			ratio, rig.AtMost(ratio, m.target))
	}
	must(t, table.Flush())
}

func TestIdleMemory(t *testing.T) {
	s := newService(t)
	s.controlPlane(t)
	s.twoNodes(t)
	plane := func(name string) []int {
		id := rig.Get[v1.Cluster](t, s.Wetdock, "cluster", "status", name).Status.ID
		state, err := sandbox.Sandbox{Dir: filepath.Join(s.Home.Planes(), id)}.State()
		must(t, err)
		return rig.ProcessTree(state.PID)
	}
	machine := rig.Get[v1.MachineList](t, s.Wetdock, "node", "list", "full").Items[0]
	agent, err := rig.ProgramPID(filepath.Join(s.Home.Machines(), machine.Spec.ID), "agent")
	must(t, err)
	groups := []struct {
		name   string
		target float64
		pids   []int
	}{
		{name: "plane with no nodes", target: 270, pids: plane("empty")},
		{name: "plane with two nodes and add-ons", target: 270, pids: plane("full")},
		{name: "agent", target: 30, pids: []int{agent}},
	}

	mib := idleMemory(t, groups[0].pids, groups[1].pids, groups[2].pids)

	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "\nRssAnon after %v idle\tprocesses\tmedian\trange\ttarget\n", *settle)
	for i, g := range groups {
		fmt.Fprintf(table, "%s\t%d\t%.0f MiB\t%.0f to %.0f\t%s\n",
			g.name, len(g.pids), rig.Median(mib[i]), slices.Min(mib[i]), slices.Max(mib[i]), rig.AtMost(rig.Median(mib[i]), g.target))
	}
	must(t, table.Flush())
}

func idleMemory(t *testing.T, groups ...[]int) [][]float64 {
	time.Sleep(*settle)
	return readMemory(t, groups...)
}

// readMemory reads each group of processes many times. Memory rises and falls with garbage collection, so one reading would be luck.
func readMemory(t *testing.T, groups ...[]int) [][]float64 {
	readings := make([][]float64, len(groups))
	for range 15 {
		time.Sleep(2 * time.Second)
		for i, pids := range groups {
			var sum float64
			for _, pid := range pids {
				mib, err := rig.AnonymousMemory(pid)
				must(t, err)
				sum += mib
			}
			readings[i] = append(readings[i], sum)
		}
	}
	return readings
}

// service runs with no cluster.
type service struct {
	*rig.Service
	api client.Client
	// dial is set if the service is in another network namespace.
	dial func(ctx context.Context, network, address string) (net.Conn, error)
}

func newService(t *testing.T) service {
	s := service{Service: rig.New(t)}
	s.Wetdock.Run(t, "up", "--nodes", "0")
	s.Wetdock.Run(t, "cluster", "delete", "dev", "--yes")
	s.connect(t)
	return s
}

func (s *service) connect(t *testing.T) {
	config, err := clientcmd.RESTConfigFromKubeConfig([]byte(s.Wetdock.Run(t, "kubeconfig")))
	must(t, err)
	config.QPS = -1
	config.Dial = s.dial
	scheme := kruntime.NewScheme()
	must(t, v1.AddToScheme(scheme))
	must(t, corev1.AddToScheme(scheme))
	s.api, err = client.New(config, client.Options{Scheme: scheme})
	must(t, err)
}

// controlPlane times a Cluster with no nodes, from its creation until its kubeconfig works,
// /readyz answers and the default ServiceAccount exists.
func (s service) controlPlane(t *testing.T) time.Duration {
	cluster := &v1.Cluster{ObjectMeta: metav1.ObjectMeta{Namespace: v1.DefaultProject, Name: "empty"}}
	start := time.Now()
	must(t, s.api.Create(t.Context(), cluster))
	s.deleteAfter(t, cluster.Name)

	var secret corev1.Secret
	rig.Poll(t, func() error {
		return s.api.Get(t.Context(), client.ObjectKey{Namespace: cluster.Namespace, Name: cluster.KubeconfigSecret()}, &secret)
	})
	config, err := clientcmd.RESTConfigFromKubeConfig(secret.Data[v1.KubeconfigKey])
	must(t, err)
	config.Dial = s.dial
	admin, err := rest.HTTPClientFor(config)
	must(t, err)
	for _, path := range []string{"/readyz", "/api/v1/namespaces/default/serviceaccounts/default"} {
		rig.Poll(t, func() error { return rig.Answers(admin, config.Host+path) })
	}
	return time.Since(start)
}

// twoNodes times the command, which returns once the cluster is Ready, and so once its DNS has answered.
func (s service) twoNodes(t *testing.T) time.Duration {
	start := time.Now()
	s.Wetdock.Run(t, "cluster", "create", "full", "--nodes", "2")
	s.deleteAfter(t, "full")
	return time.Since(start)
}

func (s service) deleteAfter(t *testing.T, name string) {
	t.Cleanup(func() { s.Wetdock.Run(t, "cluster", "delete", name, "--yes") })
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
