//go:build e2e && linux

package e2e

import (
	"context"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/wetdock/wetdock/internal/installation"
	"github.com/wetdock/wetdock/internal/linux/nstest"
	"github.com/wetdock/wetdock/test/rig"
)

// recoveryDeadline is the documented time within which everything responds again after any single failure.
const recoveryDeadline = 15 * time.Second

// keepWriting starts two writers. proceed waits for more writes. finish stops the writers, and checks that every
// acknowledged write is stored.
func (o *joinedCluster) keepWriting(t *testing.T) (proceed, finish func(*testing.T)) {
	kubeconfig := o.Wetdock.Run(t, "cluster", "kubeconfig", o.name)
	writers := []*writer{o.newWriter(t, "first", kubeconfig), o.newWriter(t, "second", kubeconfig)}
	ctx, stop := context.WithCancel(t.Context())
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	for _, w := range writers {
		running.Go(func() { w.run(ctx) })
	}
	proceed = func(t *testing.T) {
		for _, w := range writers {
			w.awaitProgress(t)
		}
	}
	return proceed, func(t *testing.T) {
		proceed(t)
		stop()
		running.Wait()
		for _, w := range writers {
			w.assertNothingLost(t)
		}
	}
}

// patchRequester returns a function that patches an object over a new connection each time, with no retry.
func (h *host) patchRequester(t *testing.T, kubeconfig, path string) func(context.Context) error {
	config, err := clientcmd.RESTConfigFromKubeConfig([]byte(kubeconfig))
	must(t, err)
	config.Dial = h.net.Dial
	client, err := bareClient(config)
	must(t, err)
	client.Transport, err = rest.HTTPWrappersForConfig(config, client.Transport)
	must(t, err)
	return func(ctx context.Context) error {
		patch := fmt.Sprintf(`{"metadata": {"annotations": {"written": "%d"}}}`, time.Now().UnixNano())
		req, err := http.NewRequestWithContext(ctx, http.MethodPatch, config.Host+path, strings.NewReader(patch))
		if err != nil {
			return err
		}
		req.Header.Set("Content-Type", "application/merge-patch+json")
		resp, err := client.Do(req)
		if err != nil {
			return err
		}
		defer resp.Body.Close()
		if resp.StatusCode != http.StatusOK {
			return fmt.Errorf("PATCH %s: %s", path, resp.Status)
		}
		return nil
	}
}

func (o *joinedCluster) startMonitors(t *testing.T) []*monitor {
	return []*monitor{
		startMonitor(t, "the API", 250*time.Millisecond,
			o.patchRequester(t, o.Wetdock.Run(t, "cluster", "kubeconfig", o.name), "/api/v1/namespaces/default")),
		startMonitor(t, "exec", time.Second, func(ctx context.Context) error {
			out, err := o.kubectl.Command(ctx, "exec", "web", "--", "hello").CombinedOutput()
			if err != nil {
				return fmt.Errorf("%w: %s", err, out)
			}
			return matches(string(out), "Hello")
		}),
		startMonitor(t, "the load balancer", 250*time.Millisecond, func(context.Context) error {
			return get(o.net, o.url, "Hello from web")
		}),
	}
}

// nodeWithAddress returns the node that answers the LAN's ARP requests for an address.
func (i *installed) nodeWithAddress(t testing.TB, address string) string {
	t.Helper()
	known := rig.NetworkOf(t, i.net.PID).Run("ip neighbour show %s", address)
	for _, node := range rig.HostNodes {
		if link := strings.Fields(rig.NetworkOf(t, i.hostCluster.NodePID(t, node)).Run("ip -brief link show lan0")); strings.Contains(known,
			link[2]) {
			return node
		}
	}
	t.Fatalf("no node has the hardware address in %q", known)
	return ""
}

func TestInstallationSurvivesFailures(t *testing.T) {
	i := sharedInstallation(t)
	o := i.newJoinedCluster(t, "steady")
	proceed, finish := o.keepWriting(t)
	monitors := o.startMonitors(t)

	// survives injects a failure, and observes for at least the duration watch. It then repairs the failure.
	survives := func(name string, watch time.Duration, fail func(*testing.T) (repair func())) {
		t.Run(name, func(t *testing.T) {
			proceed(t)
			moment := time.Now()
			repair := fail(t)
			defer func() {
				repair()
				i.awaitPods(t, 3)
				i.awaitReady(t, o.name)
			}()
			time.Sleep(watch)
			for _, v := range monitors {
				var r recovery
				nstest.Eventually(t, rig.Timeout, func() (err error) { r, err = v.recoverySince(moment); return err })
				t.Logf("%s answered after %.1f s; %d attempts failed", v.name, r.after.Seconds(), r.failed)
				if r.after > recoveryDeadline {
					t.Errorf("%s took more than %v; the last failure: %v", v.name, recoveryDeadline, r.last)
				}
			}
			proceed(t)
		})
	}
	kill := func(program string, find func(*testing.T) corev1.Pod) func(*testing.T) func() {
		return func(t *testing.T) func() {
			killAll(t, i.hostCluster.ProcessNamed(t, find(t), program))
			return func() {}
		}
	}
	member := func(n int) func(*testing.T) corev1.Pod {
		return func(t *testing.T) corev1.Pod { return i.members(t, o.name)[n] }
	}
	address := strings.TrimPrefix(o.url, "http://")

	survives("growing from one member to three", 0, func(t *testing.T) func() {
		o.management.Run(t, "patch", "cluster", o.name, "--type=merge", "-p", "spec: {replicas: 3}")
		i.awaitPods(t, 3)
		i.awaitReady(t, o.name)
		return func() {}
	})
	if t.Failed() {
		return
	}
	survives("a front door", 0, kill("wetdock", func(t *testing.T) corev1.Pod { return i.hostCluster.Pods(t, installation.FrontDoor)[0] }))
	survives("the leading service", recoveryDeadline, kill("wetdock", func(t *testing.T) corev1.Pod { return i.leader(t) }))
	survives("an API server", 0, kill("kube-apiserver", member(0)))
	for n := range 3 { // One of them is the etcd leader when it is killed.
		survives(fmt.Sprint("etcd of member ", n), 0, kill("etcd", member(n)))
	}
	survives("a whole member", 0, kill("wetdock", member(1)))
	survives("the edge that holds the address", recoveryDeadline, kill("wetdock", func(t *testing.T) corev1.Pod {
		edges, node := i.hostCluster.Pods(t, installation.Edge), i.nodeWithAddress(t, address)
		return edges[slices.IndexFunc(edges, func(p corev1.Pod) bool { return p.Spec.NodeName == node })]
	}))
	// The host cluster needs 50 s to notice a silent node, and what it does then must do no harm.
	survives("the host that holds the address", 0, func(t *testing.T) func() {
		reboot := i.hostCluster.FailNode(t, i.nodeWithAddress(t, address))
		// The member on that host is abandoned, and its replacement waits for a node.
		i.awaitReadyMessage(t, o.name, "2 of 3 replicas serve", "no node satisfies")
		return reboot
	})
	survives("the host of the leading service", time.Minute, func(t *testing.T) func() {
		return i.hostCluster.FailNode(t, i.leader(t).Spec.NodeName)
	})

	survives("the host cluster's API", recoveryDeadline, func(t *testing.T) func() {
		pid, err := rig.ProgramPID(filepath.Join(i.hostCluster.Outer.Home.Planes(),
			i.outerCluster.status(t, rig.HostClusterName).Status.ID), "kube-apiserver")
		must(t, err)
		return suspend(t, pid)
	})

	t.Run("a member that has lost its volume is replaced", func(t *testing.T) {
		lost := member(0)(t)
		kubectl := i.hostCluster.Kubectl.With("-n", lost.Namespace)
		claim := lost.Spec.Volumes[slices.IndexFunc(lost.Spec.Volumes, func(v corev1.Volume) bool {
			return v.PersistentVolumeClaim != nil
		})].PersistentVolumeClaim.ClaimName
		volume := kubectl.Run(t, "get", "pvc", claim, "-o", "jsonpath={.spec.volumeName}")
		kubectl.Run(t, "delete", "pvc/"+claim, "pod/"+lost.Name, "--wait=false")
		kubectl.Run(t, "wait", "pv/"+volume, "--for=delete", "--timeout=120s")
		i.awaitPods(t, 3)
		i.awaitReady(t, o.name)
	})
	// Two members are a quorum only if the new member votes.
	survives("another etcd after that", recoveryDeadline, func(t *testing.T) func() {
		return suspend(t, i.hostCluster.ProcessNamed(t, member(1)(t), "etcd"))
	})
	t.Run("no acknowledged write is lost", finish)
}
