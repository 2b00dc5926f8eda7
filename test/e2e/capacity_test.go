//go:build e2e && linux

package e2e

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	kstatus "sigs.k8s.io/cli-utils/pkg/kstatus/status"

	"github.com/wetdock/wetdock/internal/base/home"
	"github.com/wetdock/wetdock/internal/base/randomid"
	"github.com/wetdock/wetdock/internal/linux/nstest"
	"github.com/wetdock/wetdock/test/rig"
)

func TestNewProjectsHaveQuotas(t *testing.T) {
	h := sharedHost(t)
	management, tenant := h.Management(t), h.Wetdock.With("--project", "bounded")
	t.Cleanup(func() {
		management.Run(t, "delete", "clusters", "--all", "-n", "bounded")
		management.Run(t, "delete", "project", "bounded", "lifted", "--ignore-not-found", "--wait=false")
	})
	quotaOf := func(project string) string {
		return management.Run(t, "get", "project", project, "-o", "jsonpath={.spec.quota}")
	}
	management.WithInput("---\n{apiVersion: wetdock.io/v1, kind: Project, metadata: {name: bounded}}").Run(t, "create", "-f", "-")
	management.Run(t, "wait", "project/bounded", "--for=condition=Ready")
	assertEqual(t, "the quota", quotaOf("bounded"), `{"backupSpace":"20Gi","clusters":5,"etcdSize":"2Gi","imageSpace":"10Gi"}`)
	assertFails(t, management.Try("delete", "namespace", "bounded"), "wetdock project delete bounded")
	h.Wetdock.Run(t, "project", "create", "lifted", "--clusters", "unset", "--image-space", "1Gi")
	h.Wetdock.Run(t, "project", "set", "lifted", "--etcd-size", "unset")
	assertEqual(t, "the lifted quota", quotaOf("lifted"), `{"backupSpace":"20Gi","imageSpace":"1Gi"}`)
	assertMatches(t, h.Wetdock.Run(t, "project", "show", "bounded"), `bounded +admin +0/5 .* 0/20Gi +0/10Gi`, "etcd quota of up to 2Gi")
	assertMatches(t, h.Wetdock.Run(t, "project", "list"), `default +admin +\d+ `)

	management.WithInput(clusterFile("web", "{stopped: true, etcd: {quota: 8Gi}}")).Run(t, "create", "-n", "bounded", "-f", "-")
	eventually(t, func() error {
		return succeeded(tenant.Try("cluster", "status", "web"), "Stalled: .*8Gi is more than the 2Gi.*--etcd-size")
	})
	management.Run(t, "patch", "cluster", "web", "-n", "bounded", "--type=merge", "-p", "spec: {etcd: null}")
	eventually(t, func() error { return succeeded(tenant.Try("cluster", "status", "web"), "Status: +Stopped") })

	first, second := rig.Archive(t, "first:1", rig.Busybox(t, "first")), rig.Archive(t, "second:1", rig.Busybox(t, "second"))
	info, err := os.Stat(first)
	must(t, err)
	load := tenant.With("image", "load", "web")
	h.Wetdock.Run(t, "project", "set", "bounded", "--image-space", fmt.Sprint(info.Size()/2))
	assertFails(t, load.Try(first), "does not fit the project's quota .* for images", "--image-space")
	h.Wetdock.Run(t, "project", "set", "bounded", "--image-space", fmt.Sprint(info.Size()*3/2))
	load.Run(t, first)
	assertFails(t, load.Try(second), "does not fit the project's quota .* for images")
	load.Run(t, rig.Archive(t, "first:1", rig.Busybox(t, "rebuilt")))
	id := management.Run(t, "get", "cluster", "web", "-n", "bounded", "-o", "jsonpath={.status.id}")
	assertEqual(t, "archives on the disk", len(entries(t, filepath.Join(h.Home.Images(), id))), 1)
}

// repeat calls f in the background until the returned function is called, or the test ends.
func repeat(t *testing.T, pause time.Duration, f func()) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { wait.UntilWithContext(ctx, func(context.Context) { f() }, pause) })
	stop = func() {
		cancel()
		running.Wait()
	}
	t.Cleanup(stop)
	return stop
}

func TestDefaultFullEtcdAllowsDeletions(t *testing.T) {
	longTest(t, "test-defaults")
	h := sharedHost(t)
	h.deleteAfter(t, "filled")
	c := h.applyCluster(t, "filled", "{nodes: 1, etcd: {quota: 16Mi}, "+noMetricsServer+"}")
	c.startPods(t, pod("web", "", helloImage))
	url := c.exposeWeb(t, "web")
	c.kubectl.Run(t, "run", "spare", "--image", helloImage)
	c.kubectl.Run(t, "create", "namespace", "junk")
	write := func() rig.Result {
		return c.kubectl.WithInput(strings.Repeat("x", 1e6)).Try("create", "configmap", "ballast-"+randomid.New(), "-n", "junk",
			"--from-file=ballast=/dev/stdin")
	}
	fill := func() rig.Result {
		for range 60 {
			if r := write(); r.Err != nil {
				return r
			}
		}
		t.Fatal("60 MB fit into a quota of 16 MiB")
		return rig.Result{}
	}
	stopWatching := repeat(t, 200*time.Millisecond, func() {
		if err := get(h.net, url); err != nil {
			t.Errorf("the load balancer is down: %v", err)
		}
	})

	// Without the service, etcd refuses heartbeats until the controllers try to mark the node as not ready.
	controllersLog := filepath.Join(c.planeDir(t), "logs", "kube-controller-manager.log")
	resume := suspend(t, h.servicePID(t))
	assertFails(t, fill(), "space exceeded")
	nstest.Eventually(t, 3*time.Minute, func() error {
		text, err := os.ReadFile(controllersLog)
		if err == nil && matches(string(text), "node_lifecycle_controller.*space exceeded") != nil {
			err = errors.New("the node controller has not missed the heartbeats")
		}
		return err
	})
	resume()

	// At first, defragmenting makes room by itself.
	eventually(t, func() error {
		return errors.Join(failed(fill(), "space exceeded"), c.checkStatus(kstatus.InProgressStatus, "quota of 16 MiB.*delete objects"))
	})
	assertFails(t, write(), "wetdock-etcd-full.*space exceeded.*raise spec.etcd.quota")
	if n := strings.Count(c.kubectl.Run(t, "get", "configmaps", "-n", "junk", "-o", "name"), "ballast"); n > 18 {
		t.Errorf("%d MB are stored in a quota of 16 MiB", n)
	}
	c.kubectl.Run(t, "delete", "pod", "spare", "--timeout=90s")
	c.kubectl.Run(t, "delete", "namespace", "junk", "--timeout=90s")
	c.awaitCondition(t, "Ready")
	c.kubectl.Run(t, "create", "configmap", "again")
	stopWatching()
	assertEqual(t, "admission policies",
		c.kubectl.Run(t, "get", "validatingadmissionpolicies,validatingadmissionpolicybindings", "-o", "name"), "")
	assertEqual(t, "events of nodes that were not ready",
		c.kubectl.Run(t, "get", "events", "--field-selector=reason=NodeNotReady", "-o", "name"), "")
	assertMatches(t, strings.Join(rig.Args(programPID(t, c.planeDir(t), "etcd")), " "), "--quota-backend-bytes=16777216")
}

// smallHost has its home on a separate disk, with the clusters "dev" (one node), "spare" (none) and "asleep" (stopped).
type smallHost struct {
	*cluster
	disk string
}

func newSmallHost(t *testing.T) smallHost {
	h := newHost(t, nstest.NewHost(t))
	disk := string(h.Home)
	h.sh(t, "mkdir %[1]s; mount -t tmpfs -o size=3g disk %[1]s", disk)
	h.Home = home.Home(h.root + disk)
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(h.Describe())
		}
		h.sh(t, "mount -o remount,size=3g %s", disk)
		h.Wetdock.Run(t, "down", "--purge", "--yes")
		h.sh(t, "umount --lazy %s", disk)
	})
	h.Wetdock.WithInput(clusterFile("dev", "{nodes: 1, "+noMetricsServer+"}")).Run(t, "up", "-f", "-")
	h.applyCluster(t, "spare", "{}")
	s := smallHost{h.newNamespace(t, "dev"), disk}
	s.management.WithInput(clusterFile("asleep", "{stopped: true}")).Run(t, "create", "-f", "-")
	eventually(t, func() error { return succeeded(h.Wetdock.Try("cluster", "status", "asleep"), "Status: +Stopped") })
	return s
}

// leaveFree shrinks the disk until this much is free. Filling the tmpfs instead would use the test machine's memory.
func (s smallHost) leaveFree(t *testing.T, mib int) {
	s.sh(t, "cd %s; mount -o remount,size=$(($(df -m --output=used . | tail -1) + %d))m .", s.disk, mib)
}

func (s smallHost) assertRefusesToGrow(t *testing.T, wantMessage string) {
	t.Helper()
	assertFails(t, s.Wetdock.Try("cluster", "create", "more"), wantMessage)
	assertFails(t, s.Wetdock.Try("cluster", "scale", "dev", "--nodes", "2"), wantMessage)
	assertFails(t, s.Wetdock.Try("cluster", "start", "asleep"), wantMessage)
}

func TestDefaultReserveAndFullDisk(t *testing.T) {
	longTest(t, "test-defaults")
	s := newSmallHost(t)

	t.Run("the disk's reserve", func(t *testing.T) {
		const wantMessage = "the disk that holds .* reserved for the running clusters; delete a cluster"
		s.leaveFree(t, 700)
		defer s.leaveFree(t, 1600)
		s.assertRefusesToGrow(t, wantMessage)
		assertFails(t, s.Wetdock.Try("image", "load", "dev", rig.Archive(t, busyboxImage, rig.Busybox(t, "busybox"))), wantMessage)
		assertFails(t, s.Wetdock.Try("backup", "create", "dev"), wantMessage)
		assertFails(t, s.Wetdock.WithInput(clusterFile("older", `{stopped: true, version: "1.33"}`)).Try("up", "-f", "-"),
			"Kubernetes 1.33.*"+wantMessage)
		s.Wetdock.Run(t, "backup", "create", "--management")
		must(t, s.checkStatus(kstatus.CurrentStatus))
	})

	t.Run("a tenant's growing etcd", func(t *testing.T) {
		s.Wetdock.Run(t, "project", "create", "shop")
		tenant := s.Wetdock.With("--project", "shop", "cluster")
		tenant.Run(t, "create", "big")
		defer tenant.Run(t, "delete", "big", "--yes", "--force")
		kubectl := s.KubectlWith(t, tenant.Run(t, "kubeconfig", "big"))
		write := func() rig.Result { return kubectl.Try("create", "configmap", "new-"+randomid.New()) }
		s.leaveFree(t, 700)
		must(t, write().Err)
		// A sparse file simulates a growing write-ahead log.
		id := s.management.Run(t, "get", "cluster", "big", "-n", "shop", "-o", "jsonpath={.status.id}")
		eventually(t, func() error {
			s.sh(t, "truncate -s +50M %s/planes/%s/data/etcd/ballast", s.disk, id)
			return errors.Join(failed(write(), "space exceeded"),
				succeeded(tenant.Try("status", "big"), "takes no writes.*reserved for the running clusters"))
		})
		s.kubectl.Run(t, "create", "configmap", "unharmed")
		s.leaveFree(t, 1600)
		eventually(t, func() error { return write().Err })
	})

	t.Run("the reserve of memory", func(t *testing.T) {
		const wantMessage = "too little free memory.* reserved for the running clusters; stop or delete a cluster"
		s.sh(t, "mount --bind %s /proc/meminfo", s.WriteFile(t, "MemTotal: 4194304 kB\nMemAvailable: 409600 kB\n"))
		s.assertRefusesToGrow(t, wantMessage)
		// Through the API, both wait until the host has capacity.
		s.management.WithInput(clusterFile("declared", "{}")).Run(t, "create", "-f", "-")
		s.management.Run(t, "patch", "cluster", "asleep", "--type=merge", "-p", "spec: {stopped: false}")
		for _, name := range []string{"declared", "asleep"} {
			eventually(t, func() error { return succeeded(s.Wetdock.Try("cluster", "status", name), "Status: .*"+wantMessage) })
		}
		assertEqual(t, "control planes", len(entries(t, s.Home.Planes())), 3)
		s.management.Run(t, "delete", "cluster", "declared")
		s.sh(t, "umount /proc/meminfo")
		s.awaitReady(t, "asleep")
	})

	t.Run("another program keeps filling the disk", func(t *testing.T) {
		const wantMessage = "disk that holds .* is full"
		s.leaveFree(t, 100)
		stop := repeat(t, 10*time.Millisecond, func() {
			// The disk bounds this loop: every attempt ends in a write error.
			if f, err := os.OpenFile(filepath.Join(string(s.Home), "ballast"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600); err == nil {
				for block := make([]byte, 1<<20); err == nil; {
					_, err = f.Write(block)
				}
				f.Close()
			}
		})
		eventually(t, func() error {
			return succeeded(s.Env.Try("sh", "-c", `test ! -e "$0/host/reserve" && df -k --output=avail "$0"`, s.disk), `Avail\s+0\s`)
		})
		// These make the management API's database grow.
		for i := range 4 {
			s.management.WithInput(strings.Repeat("x", 1e6)).Run(t, "create", "configmap", fmt.Sprint("growth-", i),
				"--from-file=ballast=/dev/stdin")
		}
		s.awaitNotReady(t, wantMessage)
		for _, name := range []string{"spare", "dev"} {
			r := s.Wetdock.Try("cluster", "delete", name, "--yes")
			must(t, errors.Join(r.Err, matches(r.Stdout+r.Stderr, wantMessage, "is deleted")))
		}
		stop()
		s.sh(t, "rm %s/ballast", s.disk)
		s.leaveFree(t, 1600)
		s.awaitReady(t, "asleep")
	})
}
