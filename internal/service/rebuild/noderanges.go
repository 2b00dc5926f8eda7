package rebuild

import (
	"os"
	"path/filepath"
	"slices"
	"time"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/network/ipam"
	"github.com/wetdock/wetdock/internal/plane"
)

// catchUpNodeRanges gives each cluster the node range that it took after the backup, as its gateway's files show it.
// It returns the clusters that stay: one that had the range in the backup must have been deleted since.
func (h Host) catchUpNodeRanges(all objects, backedUp []v1.Cluster, now time.Time, r *Result) []v1.Cluster {
	takenBy := map[string]*v1.Cluster{}
	for i := range backedUp {
		c := &backedUp[i]
		if c.Status.Network.NodeRange != "" || c.Status.Accepted == nil {
			continue
		}
		files := os.DirFS(filepath.Join(h.Home.Planes(), c.Status.ID, "files"))
		run, _ := plane.ReadLastRun(files, c.Status.ID, all.clusterKeys(c.Status.ID, h.Encryption), now) // catchUp reports a failure.
		for _, m := range run.Gateway.Machines {
			if m.Router && m.Address.IsValid() {
				c.Status.Network.NodeRange = ipam.BlockOf(m.Address).String()
				takenBy[c.Status.Network.NodeRange] = c.DeepCopy()
			}
		}
	}
	return slices.DeleteFunc(backedUp, func(old v1.Cluster) bool {
		owner := takenBy[old.Status.Network.NodeRange]
		if owner == nil || owner.Status.ID == old.Status.ID || h.hasData(old.Status.ID) {
			return false
		}
		r.notef("Cluster %s stays deleted, since the cluster %s has its addresses. Restore it from its own backup if you need it.", old.Name, owner.Name)
		all.dropCluster(&old)
		return true
	})
}
