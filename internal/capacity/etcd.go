package capacity

import (
	"errors"
	"os"
	"path/filepath"
	"syscall"

	"github.com/wetdock/wetdock/internal/disk"
	"github.com/wetdock/wetdock/internal/etcd"
	"github.com/wetdock/wetdock/internal/home"
)

const (
	// etcdDatabase is in a control plane's data directory. It is a sparse file, and etcd exits when a write to it fails.
	// etcd preallocates its write-ahead log by itself.
	etcdDatabase = "etcd/" + etcd.DatabaseFile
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

// largeEtcd is more than an etcd takes that holds few, small objects. Most of that is its write-ahead log.
const largeEtcd = 512 << 20

// CheckEtcdGrowth fails with a *ReserveError if the disk's reserve is in use, and this control plane's etcd is large.
func CheckEtcdGrowth(h home.Home, id string) error {
	err := CheckDisk(h, 0)
	if err == nil || disk.Usage(filepath.Join(h.PlaneData(id), "etcd")) < largeEtcd {
		return nil
	}
	return err
}
