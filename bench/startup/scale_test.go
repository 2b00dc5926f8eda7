//go:build bench && linux

package startup

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"text/tabwriter"
	"time"

	"github.com/wetdock/wetdock/internal/linux/sandbox"
	"github.com/wetdock/wetdock/test/rig"
)

const balancers, planes = 20, 20

func TestDeletion(t *testing.T) {
	s := newService(t)
	var bare, deletion []float64
	for round := range *rounds + 1 {
		// A subtest's end removes all that it started.
		if !t.Run(fmt.Sprint("bare ", round), func(t *testing.T) { bare = append(bare, bareAPIServer(t).Seconds()) }) {
			return
		}
		deletion = append(deletion, s.deletion(t).Seconds())
	}
	bare = bare[1:]
	deletion = deletion[1:]
	ratio := rig.Median(deletion) / rig.Median(bare)
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "\n%d rounds\tmedian\trange\tto bare\ttarget\n", *rounds)
	fmt.Fprintf(table, "bare kube-apiserver starts\t%.2f s\t%.2f to %.2f\t1\t\n", rig.Median(bare), slices.Min(bare), slices.Max(bare))
	fmt.Fprintf(table, "two nodes and %d load balancers are deleted\t%.2f s\t%.2f to %.2f\t%.2f\t%s\n",
		balancers, rig.Median(deletion), slices.Min(deletion), slices.Max(deletion), ratio, rig.AtMost(ratio, 1))
	must(t, table.Flush())
}

// deletion times the command, which returns once the Cluster object, and so everything else, is deleted.
func (s service) deletion(t *testing.T) time.Duration {
	s.Wetdock.Run(t, "cluster", "create", "full", "--nodes", "2")
	kubectl := s.Cluster(t, "full")
	kubectl.Run(t, "create", "deployment", "web", "--image=wetdock.local/hello:1", "--replicas=2")
	var services strings.Builder
	for i := range balancers {
		fmt.Fprintf(&services, "---\n{apiVersion: v1, kind: Service, metadata: {name: web-%d, labels: {app: web}}, "+
			"spec: {type: LoadBalancer, selector: {app: web}, ports: [{port: 80, targetPort: 8080}]}}\n", i)
	}
	kubectl.WithInput(services.String()).Run(t, "create", "-f", "-")
	kubectl.Run(t, "wait", "services", "-l", "app=web", "--for=jsonpath={.status.loadBalancer.ingress[0].ip}", "--timeout=120s")
	kubectl.Run(t, "rollout", "status", "deployment/web")

	start := time.Now()
	s.Wetdock.Run(t, "cluster", "delete", "full", "--yes")
	return time.Since(start)
}

// The cost of the planes is all the memory that the host uses beyond an empty service, including the growth of the service.
func TestManyPlanes(t *testing.T) {
	s := newService(t)
	none := s.memory(t)
	s.Wetdock.Run(t, "cluster", "create", "plane-0")
	one := s.memory(t) - none
	for i := 1; i < planes; i++ {
		// Four at a time keep the CPUs busy.
		s.Wetdock.Run(t, "cluster", "create", fmt.Sprint("plane-", i), fmt.Sprint("--no-wait=", i%4 != 3))
	}
	ready := s.Management(t).With("wait", "clusters", "--all", "--for=condition=Ready", "--timeout=150s")
	ready.Run(t)
	all := s.memory(t) - none
	ready.Run(t)

	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "\nRssAnon after %v idle\tmedian\tto one\ttarget\n", *settle)
	fmt.Fprintf(table, "the service with no cluster\t%.0f MiB\t\t\n", none)
	fmt.Fprintf(table, "one control plane adds\t%.0f MiB\t1\t\n", one)
	fmt.Fprintf(table, "%d control planes add\t%.0f MiB\t%.1f\t%s\n", planes, all, all/one, rig.AtMost(all/one, 22))
	must(t, table.Flush())
}

// memory is that of the service, the front door and all planes.
func (s service) memory(t *testing.T) float64 {
	text, err := os.ReadFile(s.Home.PID())
	must(t, err)
	pid, err := strconv.Atoi(strings.TrimSpace(string(text)))
	must(t, err)
	dirs, err := filepath.Glob(filepath.Join(s.Home.Planes(), "*"))
	must(t, err)
	pids := []int{pid}
	for _, dir := range append(dirs, s.Home.FrontDoor()) {
		state, err := sandbox.Sandbox{Dir: dir}.State()
		must(t, err)
		pids = append(pids, rig.ProcessTree(state.PID)...)
	}
	return rig.Median(idleMemory(t, pids)[0])
}
