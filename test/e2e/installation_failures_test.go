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

// backWithin is the promise: so long after any one failure, everything answers again.
const backWithin = 15 * time.Second

// keepWriting has two writers work until the returned function is called, which wants all that was acknowledged to be there.
func (o *outpost) keepWriting(t *testing.T) (proceed, finish func(*testing.T)) {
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
			w.proceeds(t)
		}
	}
	return proceed, func(t *testing.T) {
		proceed(t)
		stop()
		running.Wait()
		for _, w := range writers {
			w.lostNothing(t)
		}
	}
}

// writesTo changes an object over a new connection each time, with no retry.
func (h *host) writesTo(t *testing.T, kubeconfig, path string) func(context.Context) error {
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

func (o *outpost) keepVigils(t *testing.T) []*vigil {
	return []*vigil{
		keepVigil(t, "the API", 250*time.Millisecond, o.writesTo(t, o.Wetdock.Run(t, "cluster", "kubeconfig", o.name), "/api/v1/namespaces/default")),
		keepVigil(t, "exec", time.Second, func(ctx context.Context) error {
			out, err := o.kubectl.Command(ctx, "exec", "web", "--", "hello").CombinedOutput()
			if err != nil {
				return fmt.Errorf("%w: %s", err, out)
			}
			return matches(string(out), "Hello")
		}),
		keepVigil(t, "the load balancer", 250*time.Millisecond, func(context.Context) error { return get(o.net, o.url, "Hello from web") }),
	}
}

// holderOf is the node that answers the LAN's ARP for an address.
func (i *installed) holderOf(t testing.TB, address string) string {
	t.Helper()
	known := rig.NetworkOf(t, i.net.PID).Run("ip neighbour show %s", address)
	for _, node := range rig.HostNodes {
		if link := strings.Fields(rig.NetworkOf(t, i.hostCluster.NodePID(t, node)).Run("ip -brief link show lan0")); strings.Contains(known, link[2]) {
			return node
		}
	}
	t.Fatalf("no node has the hardware address in %q", known)
	return ""
}

func TestInstallationSurvivesFailures(t *testing.T) {
	i := sharedInstallation(t)
	o := i.newOutpost(t, "steady")
	proceed, finish := o.keepWriting(t)
	vigils := o.keepVigils(t)

	// survives has something fail, and watches for at least so long. Then it may be mended.
	survives := func(name string, watch time.Duration, fail func(*testing.T) (mend func())) {
		t.Run(name, func(t *testing.T) {
			proceed(t)
			moment := time.Now()
			mend := fail(t)
			defer func() {
				mend()
				i.awaitPods(t, 3)
				i.awaitReady(t, o.name)
			}()
			time.Sleep(watch)
			for _, v := range vigils {
				var r recovery
				nstest.Eventually(t, rig.Timeout, func() (err error) { r, err = v.since(moment); return err })
				if t.Logf("%s answered after %.1f s; %d attempts failed", v.name, r.after.Seconds(), r.failed); r.after > backWithin {
					t.Errorf("%s took more than %v; the last failure: %v", v.name, backWithin, r.last)
				}
			}
			proceed(t)
		})
	}
	kill := func(program string, find func(*testing.T) corev1.Pod) func(*testing.T) func() {
		return func(t *testing.T) func() {
			killAll(t, i.hostCluster.Program(t, find(t), program))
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
	survives("the leading service", backWithin, kill("wetdock", func(t *testing.T) corev1.Pod { return i.leader(t) }))
	survives("an API server", 0, kill("kube-apiserver", member(0)))
	for n := range 3 { // One of them leads when its turn comes.
		survives(fmt.Sprint("etcd of member ", n), 0, kill("etcd", member(n)))
	}
	survives("a whole member", 0, kill("wetdock", member(1)))
	survives("the edge that holds the address", backWithin, kill("wetdock", func(t *testing.T) corev1.Pod {
		edges, node := i.hostCluster.Pods(t, installation.Edge), i.holderOf(t, address)
		return edges[slices.IndexFunc(edges, func(p corev1.Pod) bool { return p.Spec.NodeName == node })]
	}))
	// The host cluster needs 50 s to notice a silent node, and what it does then must do no harm.
	survives("the host that holds the address", 0, func(t *testing.T) func() {
		reboot := i.hostCluster.Fail(t, i.holderOf(t, address))
		// Its member is given up, and its successor waits for a node.
		i.blames(t, o.name, "2 of 3 replicas serve", "no node satisfies")
		return reboot
	})
	survives("the host of the leading service", time.Minute, func(t *testing.T) func() { return i.hostCluster.Fail(t, i.leader(t).Spec.NodeName) })

	survives("the host cluster's API", backWithin, func(t *testing.T) func() {
		pid, err := rig.ProgramPID(filepath.Join(i.hostCluster.Outer.Home.Planes(), i.beneath.status(t, rig.HostClusterName).Status.ID), "kube-apiserver")
		must(t, err)
		return suspend(t, pid)
	})

	t.Run("a member that has lost its volume is replaced", func(t *testing.T) {
		lost := member(0)(t)
		kubectl := i.hostCluster.Kubectl.With("-n", lost.Namespace)
		claim := lost.Spec.Volumes[slices.IndexFunc(lost.Spec.Volumes, func(v corev1.Volume) bool { return v.PersistentVolumeClaim != nil })].PersistentVolumeClaim.ClaimName
		volume := kubectl.Run(t, "get", "pvc", claim, "-o", "jsonpath={.spec.volumeName}")
		kubectl.Run(t, "delete", "pvc/"+claim, "pod/"+lost.Name, "--wait=false")
		kubectl.Run(t, "wait", "pv/"+volume, "--for=delete", "--timeout=120s")
		i.awaitPods(t, 3)
		i.awaitReady(t, o.name)
	})
	// Only if the new member votes are two enough.
	survives("another etcd after that", backWithin, func(t *testing.T) func() {
		return suspend(t, i.hostCluster.Program(t, member(1)(t), "etcd"))
	})
	t.Run("no acknowledged write is lost", finish)
}
