//go:build vm && linux

package vm

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/test/rig"
)

// checkPlaneYieldsAndNeverSwaps floods the API server of the cluster dev from outside, where clients cost the guest nothing.
func (g *virtualMachine) checkPlaneYieldsAndNeverSwaps() {
	g.t.Helper()
	var cluster v1.Cluster
	if err := json.Unmarshal([]byte(g.run("wetdock cluster status dev -o json")), &cluster); err != nil {
		g.t.Fatal(err)
	}
	scope := g.run("find /sys/fs/cgroup -maxdepth 2 -name 'wetdock-*" + cluster.Status.ID + ".scope' ! -name '*router*'")
	awaitIdle := func(want string) {
		g.t.Helper()
		g.eventually(func() error {
			if got := g.run("cat " + scope + "/cpu.idle"); got != want {
				return fmt.Errorf("the plane's cpu.idle is %s, want %s", got, want)
			}
			return nil
		})
	}
	kubeconfig := filepath.Join(g.t.TempDir(), "kubeconfig")
	if err := os.WriteFile(kubeconfig, []byte(g.run("wetdock cluster kubeconfig dev")), 0o600); err != nil {
		g.t.Fatal(err)
	}
	kubectl := host.With(rig.Upstream(g.t, "kubectl"), "--kubeconfig", kubeconfig)
	kubectl.Run(g.t, "get", "--raw", "/readyz")

	awaitIdle("0")
	flood, stop := context.WithTimeout(g.t.Context(), stepTimeout)
	var clients sync.WaitGroup
	for range 3 {
		clients.Go(func() {
			for flood.Err() == nil {
				_ = kubectl.Command(flood, "get", "--raw", "/metrics").Run() // Only the load counts.
			}
		})
	}
	awaitIdle("1")
	stop()
	clients.Wait()
	awaitIdle("0")

	// When its memory is reclaimed, the plane can only drop file pages.
	g.run("sudo sh -ec 'fallocate -l 256M /swap; chmod 600 /swap; mkswap -q /swap; swapon /swap; echo 100M >" + scope + "/memory.reclaim || true'")
	g.expect("cat "+scope+"/memory.swap.max "+scope+"/memory.swap.current; sudo swapoff /swap; sudo rm /swap", "0\n0")
}
