//go:build e2e && linux

package e2e

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/wetdock/wetdock/internal/installation"
	"github.com/wetdock/wetdock/test/rig"
)

// contentsOf lists a host cluster's objects of every kind but Events, which expire, and each node's volumes, links, addresses, routes and tables.
func contentsOf(t testing.TB, c *rig.HostCluster) []string {
	t.Helper()
	kinds := slices.DeleteFunc(strings.Fields(c.Kubectl.Run(t, "api-resources", "--verbs=list,watch", "-o", "name")), func(kind string) bool {
		return strings.HasPrefix(kind, "events")
	})
	lines := strings.Split(c.Kubectl.Run(t, "get", strings.Join(kinds, ","), "-A", "-o",
		`jsonpath={range .items[*]}{.kind} {.metadata.namespace}/{.metadata.name}{"\n"}{end}`), "\n")
	// The service creates these on first use, for all clusters.
	lines = slices.DeleteFunc(lines, regexp.MustCompile(`^Secret wetdock-system/(backups$|console-session-)`).MatchString)
	// These backups are meant to outlive a cluster.
	lines = slices.DeleteFunc(lines, regexp.MustCompile(`^Backup (wetdock-system/|\S+-(last|before-restore|after-rotation)-)`).MatchString)
	for _, node := range rig.HostNodes {
		for _, dir := range entries(t, filepath.Join(c.Node(t, node).Root(), "var/lib/wetdock/volumes")) {
			lines = append(lines, "volume "+node+" "+dir)
		}
		// The veth links of pods come and go with the objects above.
		const network = `{ ip -brief link | cut -d@ -f1 | cut -d' ' -f1; ip -4 -brief address; ip -4 route show table all; ip neighbour show proxy; nft list tables; } | grep -v veth`
		for line := range strings.Lines(rig.NetworkOf(t, c.NodePID(t, node)).Run("%s", network)) {
			lines = append(lines, "network "+node+" "+strings.TrimSpace(line))
		}
	}
	return lines
}

// contents waits for the installation's own pods first, or their volume and links would count as a cluster's.
func (i *installed) contents(t testing.TB) []string {
	t.Helper()
	i.awaitPods(t, 0)
	return contentsOf(t, i.hostCluster)
}

func added(before, now []string) string {
	return strings.Join(slices.DeleteFunc(now, func(line string) bool { return slices.Contains(before, line) }), "\n")
}

// edgeState returns the edges' Leases and nftables rules, which can mention a cluster without being an object of that cluster.
func (i *installed) edgeState(t testing.TB) string {
	t.Helper()
	texts := []string{i.hostCluster.Kubectl.Run(t, "get", "leases", "-n", installation.EdgeNamespace, "-o", "json")}
	for _, node := range rig.HostNodes {
		texts = append(texts, rig.NetworkOf(t, i.hostCluster.NodePID(t, node)).Run("nft list ruleset"))
	}
	return strings.Join(texts, "\n")
}

// assertClusterListed checks that the inventory shows a running cluster, since an inventory that missed it would prove
// nothing. The last trace is a load balancer's address.
func (i *installed) assertClusterListed(t testing.TB, before, traces []string) {
	t.Helper()
	assertMatches(t, added(before, contentsOf(t, i.hostCluster)), `(?m)^Namespace /`+installation.PlaneNamespace(traces[0]),
		`(?m)^StatefulSet `,
		`(?m)^PersistentVolume `, `(?m)^volume host-`, `(?m)^Secret wetdock-system/keys`, `(?m)^LoadBalancer `, `(?m)^network host-`)
	assertMatches(t, i.edgeState(t), traces[len(traces)-1])
}

// awaitNoLeftovers waits until everything that the clusters added is deleted, and nothing mentions them.
func (i *installed) awaitNoLeftovers(t testing.TB, before, traces []string) {
	t.Helper()
	eventually(t, func() error {
		if left := added(before, contentsOf(t, i.hostCluster)); left != "" {
			return fmt.Errorf("left in the host cluster:\n%s", left)
		}
		text := i.edgeState(t)
		if n := slices.IndexFunc(traces, func(trace string) bool { return strings.Contains(text, trace) }); n >= 0 {
			return fmt.Errorf("the edges still mention %s", traces[n])
		}
		return nil
	})
}
