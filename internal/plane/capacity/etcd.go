package capacity

import (
	"errors"
	"os"
	"path/filepath"
	"sync"
	"syscall"

	"github.com/wetdock/wetdock/internal/base/home"
	"github.com/wetdock/wetdock/internal/linux/disk"
	"github.com/wetdock/wetdock/internal/plane/etcd"
)

const (
	// etcdDatabase is in a control plane's data directory. It is a sparse file, and etcd exits when a write to it fails.
	// etcd preallocates its write-ahead log by itself.
	etcdDatabase = "etcd/" + etcd.DatabaseFile
	// How far each database can grow on a disk that has no free space at all.
	managementGrowth = 32 << 20
	clusterGrowth    = 8 << 20
)

// PreallocateEtcds allocates space inside each etcd's database, so that the management API can report a full
// disk and delete clusters even while another process takes every block that is freed. Call it periodically:
// the files grow, and defragmenting replaces them.
func PreallocateEtcds(h home.Home, managementID string) error {
	err := disk.Preallocate(h.PlaneData(managementID), etcdDatabase, managementGrowth)
	if errors.Is(err, syscall.ENOSPC) {
		return nil // The management API keeps what it has, and gets the rest before any cluster does.
	}
	planes, _ := os.ReadDir(h.Planes()) // A new home has none.
	for _, plane := range planes {
		if dir := h.PlaneData(plane.Name()); plane.Name() != managementID && disk.CheckSpace(dir) == nil {
			err = errors.Join(err, disk.Preallocate(dir, etcdDatabase, clusterGrowth))
		}
	}
	return err
}

// etcdShare is how far one etcd may grow into the disk's reserve, which holds a file of the write-ahead log for each.
const etcdShare = walFileSize + 16<<20

// EtcdGrowth tracks how far each etcd has grown since the disk's reserve came into use. Its zero value is ready.
type EtcdGrowth struct {
	mu       sync.Mutex
	baseline map[string]int64 // bytes, by the control plane's id
}

// Check fails with a *ReserveError if this control plane's etcd has used up its share of the reserve. Call it periodically.
func (g *EtcdGrowth) Check(h home.Home, id string) error {
	reserved := CheckDisk(h, 0)
	if reserved == nil {
		g.reset()
	} else if g.since(id, disk.Usage(filepath.Join(h.PlaneData(id), "etcd"))) > etcdShare {
		return reserved
	}
	return nil
}

func (g *EtcdGrowth) reset() {
	g.mu.Lock()
	defer g.mu.Unlock()
	clear(g.baseline)
}

// since returns by how much size exceeds the first size that was seen for this control plane.
func (g *EtcdGrowth) since(id string, size int64) int64 {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.baseline == nil {
		g.baseline = map[string]int64{}
	}
	if _, noted := g.baseline[id]; !noted {
		g.baseline[id] = size
	}
	return size - g.baseline[id]
}
