//go:build e2e && linux

package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	v1 "github.com/wetdock/wetdock/api/v1"
)

// obstacles are objects that prevent emptying a cluster through its own API.
const obstacles = `
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: web}
spec: {maxUnavailable: 0, selector: {matchLabels: {app: web}}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: broken}
webhooks:
- name: broken.example.test
  clientConfig: {service: {namespace: default, name: absent}}
  rules: [{operations: ["*"], apiGroups: ["*"], apiVersions: ["*"], resources: [pods, pods/eviction, services, services/status, nodes, namespaces]}]
  admissionReviewVersions: [v1]
  sideEffects: None
`

// deletionHost is a host that other software uses too. It has a service, and the cluster dev, which no subtest may harm.
type deletionHost struct {
	*inventory
	before []string // the inventory before any other cluster exists
}

// createDoomedCluster creates a cluster with a node and a working load balancer.
func (p deletionHost) createDoomedCluster(t *testing.T) (c *cluster, url string) {
	t.Helper()
	c = p.applyCluster(t, "doomed", "{nodes: 1, "+noMetricsServer+"}")
	c.startPods(t, pod("web", "", helloImage))
	return c, c.exposeWeb(t, "web")
}

func (p deletionHost) deleteAndCheck(t *testing.T, flags ...string) {
	t.Helper()
	p.Wetdock.With("cluster", "delete", "doomed", "--yes").Run(t, flags...)
	p.assertNoLeftovers(t, p.before)
}

func TestNothingIsLeft(t *testing.T) {
	t.Parallel()
	p := deletionHost{inventory: newInventory(t)}
	p.sh(t, "%s\nip link add wdaaaaaaaaaa001 type bridge; nft add table inet wetdock-aaaaaaaaaa; mkdir %[2]s; touch %[2]s/notes.txt",
		existingHostSetup, p.Home)
	beforeUp := p.baseline(t)
	p.Wetdock.Run(t, "up", "--nodes", "0")
	p.sh(t, "cd %s; mkdir machines/my-copy; touch planes/notes.txt", p.Home)
	p.before = p.baseline(t)

	for _, test := range []struct {
		name string
		run  func(*testing.T)
	}{
		{"whatever is in the cluster", p.testObstacles},
		{"with a damaged etcd and a dead API server", p.testDamagedPlane},
		{"in the middle of a create", p.testDuringCreation},
		{"after clearing up by hand", p.testManualCleanup},
		{"gc", p.testGC},
	} {
		if !t.Run(test.name, test.run) {
			return
		}
	}
	p.awaitReady(t, "dev")
	p.Wetdock.Run(t, "down", "--purge", "--yes")
	p.assertNoLeftovers(t, beforeUp)
}

func (p deletionHost) testObstacles(t *testing.T) {
	c, url := p.createDoomedCluster(t)
	c.kubectl.Run(t, "patch", "pod/web", "service/web", "node/doomed-1", "namespace/default", "--type=merge", "-p",
		"metadata: {finalizers: [example.test/never]}")
	c.management.Run(t, "patch", "machine/doomed.doomed-1", "--type=json", "-p",
		`[{"op": "add", "path": "/metadata/finalizers/-", "value": "example.test/never"}]`)
	c.management.Run(t, "patch", "loadbalancer", v1.LoadBalancerName("doomed", c.namespace, "web"), "--type=merge", "-p",
		"metadata: {finalizers: [example.test/never]}")
	p.Wetdock.Run(t, "firewall", "deny", "--cluster", "doomed", "--port", "23")
	c.apply(t, "%s", obstacles)
	eventually(t, func() error {
		return failed(c.kubectl.Try("delete", "service/web", "--dry-run=server"), "broken.example.test")
	})

	// An inventory that misses any of these would prove nothing.
	added := slices.DeleteFunc(p.take(t), func(line string) bool { return slices.Contains(p.before, line) })
	assertMatches(t, strings.Join(added, "\n"), `(?m)^wd\w+@`, `(?m)^10\.\S+/22 via`, strings.TrimPrefix(url, "http://")+` \. tcp`,
		`(?m)^net/ipv4/conf/wd`,
		`(?m)^record loadbalancer`, `(?m)^record secret/keys`, `(?m)^file .*/snap/db`, `(?m)^cgroup .*kubepods`, `(?m)^process .*hello`,
		`(?m)^namespace net:`)

	p.Wetdock.Run(t, "cluster", "protect", "doomed")
	assertFails(t, p.Wetdock.Try("cluster", "delete", "doomed", "--yes", "--force"), "protected")
	assertFails(t, c.management.Try("delete", "cluster/doomed"), "protected from deletion")
	p.Wetdock.Run(t, "cluster", "protect", "doomed", "--off")
	p.deleteAndCheck(t)
	p.assertClosed(t, url)
}

func (p deletionHost) testDamagedPlane(t *testing.T) {
	c, url := p.createDoomedCluster(t)
	etcd := c.pidOf(t, "etcd")
	suspend(t, etcd)
	must(t, os.WriteFile(filepath.Join(c.planeDir(t), "data/etcd/member/snap/db"), []byte(strings.Repeat("damage", 1e4)), 0))
	killAll(t, etcd, c.pidOf(t, "kube-apiserver"))
	c.awaitNotReady(t, `etcd ended .*failed to open database.*wetdock cluster logs doomed`)
	p.awaitWeb(t, url)
	p.deleteAndCheck(t, "--force")
	p.assertClosed(t, url)
}

func (p deletionHost) testDuringCreation(t *testing.T) {
	for _, pause := range []time.Duration{0, 300 * time.Millisecond, 3 * time.Second} {
		p.Wetdock.Run(t, "cluster", "create", "doomed", "--nodes", "2", "--no-wait")
		time.Sleep(pause)
		p.deleteAndCheck(t)
	}
}
