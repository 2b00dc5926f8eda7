package capacity

import (
	"errors"
	"os"
	"syscall"

	"github.com/wetdock/wetdock/internal/disk"
	"github.com/wetdock/wetdock/internal/home"
)

const (
	// etcdDatabase is in a control plane's data directory. It is a sparse file, and etcd exits when a write to it fails.
	// etcd preallocates its write-ahead log by itself.
	etcdDatabase = "etcd/member/snap/db"
	// How far each database can grow on a disk that has no free space at all.
	managementGrowth = 32 << 20
	clusterGrowth    = 8 << 20
)

// PreallocateEtcds allocates space inside each etcd's database, so that the management API can report a full disk
// and delete clusters even while another program takes every block that comes free. Call it again and again:
// the files grow, and defragmenting replaces them.
func PreallocateEtcds(h home.Home, managementID string) error {
	err := disk.Preallocate(h.PlaneData(managementID), etcdDatabase, managementGrowth)
	if errors.Is(err, syscall.ENOSPC) {
		return nil // It keeps what it has, and gets the rest before any cluster does.
	}
	planes, _ := os.ReadDir(h.Planes()) // A new home has none.
	for _, plane := range planes {
		if dir := h.PlaneData(plane.Name()); plane.Name() != managementID && disk.CheckRoom(dir) == nil {
			err = errors.Join(err, disk.Preallocate(dir, etcdDatabase, clusterGrowth))
		}
	}
	return err
}
