//go:build e2e && linux

package e2e

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/wetdock/wetdock/internal/linux/sandbox"
	"github.com/wetdock/wetdock/test/rig"
)

// These subtests of TestNothingIsLeft bypass the ordinary deletion.

func (p deletionHost) testManualCleanup(t *testing.T) {
	c, _ := p.createDoomedCluster(t)
	router := rig.NetworkOf(t, sandboxState(t, filepath.Join(p.Home.Routers(), p.status(t, "doomed").Status.ID)).PID)
	leaves := func(url string) {
		t.Helper()
		address := strings.TrimPrefix(url, "http://")
		eventually(t, func() error {
			all := router.Run("nft list ruleset") + p.sh(t, "nft list ruleset") + c.management.Run(t, "get", "loadbalancers")
			if matches(all, `\b`+strings.ReplaceAll(address, ".", `\.`)+`\b`) == nil {
				return fmt.Errorf("%s is still in:\n%s", address, all)
			}
			return nil
		})
		p.assertClosed(t, url)
	}

	url := c.exposeWeb(t, "stripped")
	resume := suspend(t, p.servicePID(t))
	c.kubectl.Run(t, "patch", "service/stripped", "--type=merge", "-p", "metadata: {finalizers: null}")
	c.kubectl.Run(t, "delete", "service/stripped")
	resume()
	leaves(url)

	shop := p.newNamespace(t, "doomed")
	shop.startPods(t, pod("web", "", helloImage))
	url = shop.exposeWeb(t, "web")
	shop.kubectl.Run(t, "delete", "namespace", shop.namespace)
	leaves(url)

	old := c.machine(t, "doomed-1").Spec.ID
	c.forceDelete(t, "machine/doomed.doomed-1")
	eventually(t, func() error {
		if left := append(cgroupsNamed(old), glob(filepath.Join(p.Home.Machines(), old))...); left != nil {
			return fmt.Errorf("the machine has left %q", left)
		}
		return c.management.Try("wait", "machine/doomed.doomed-1", "--for=condition=Ready", "--timeout=0").Err
	})

	c.forceDelete(t, "cluster/doomed")
	p.awaitBaseline(t, p.before)
}

func (p deletionHost) testGC(t *testing.T) {
	assertMatches(t, p.Wetdock.Try("gc").Stderr, "Nothing is left over")
	// Data with no matching object makes the service pause its own cleanup, so the other leftovers remain to be listed.
	p.sh(t, `cd %s; mkdir -p planes/strangeraa/data/etcd/member/snap; echo data >planes/strangeraa/data/etcd/member/snap/db
mkdir -p machines/leftoveraa/root; mount --bind /run/resolver machines/leftoveraa/root
ip link add wd%[2]sfff type bridge; ip address add 198.51.100.200/32 dev wd%[2]sfff`, p.Home, p.id)
	process := plantSandbox(t, "wetdock-"+p.id+"-machine-leftoveraa")
	planted := p.baseline(t)

	listed := []string{`link +wd\w+fff`, `address +198.51.100.200`, `process +` + fmt.Sprint(process), `namespace +net:`,
		`cgroup +\S+leftoveraa`,
		`mount +\S+leftoveraa/root`, `folder +\S+leftoveraa`, `folder +\S+strangeraa`}
	assertMatches(t, p.Wetdock.Run(t, "gc", "--dry-run"), listed...)
	assertFails(t, p.Wetdock.Try("gc"), "--yes")
	p.awaitBaseline(t, planted)

	assertMatches(t, p.Wetdock.Run(t, "gc", "--yes"), append(listed, "removed")...)
	p.assertNoLeftovers(t, p.before)
}

// plantSandbox starts a process in a cgroup and a network namespace that the service does not know about.
func plantSandbox(t *testing.T, name string) (pid int) {
	t.Helper()
	box := sandbox.Sandbox{Dir: t.TempDir()}
	state, err := box.Ensure(t.Context(), sandbox.Spec{Name: name, Init: rig.Built(t, "bin/wetdock"), Kind: sandbox.Network})
	must(t, err)
	t.Cleanup(func() { must(t, box.Remove(context.Background())) })
	return state.PID
}
