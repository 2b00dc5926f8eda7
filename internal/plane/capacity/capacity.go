// Package capacity keeps a reserve of a single host's disk and memory for the clusters that already run there.
package capacity

import (
	"fmt"
	"os"

	"github.com/wetdock/wetdock/internal/base/home"
	"github.com/wetdock/wetdock/internal/linux/disk"
	"github.com/wetdock/wetdock/internal/linux/preflight"
)

// What a control plane and a local machine use before they run any workload.
const (
	planeMemory   = 300 << 20
	machineMemory = 200 << 20
	planeDisk     = 160 << 20
	machineDisk   = 256 << 20
)

const (
	// evictionThreshold is the free space below which a kubelet evicts pods.
	evictionThreshold = 512 << 20
	// The disk reserve is baseDiskReserve, plus one more file of the write-ahead log for each etcd.
	baseDiskReserve = evictionThreshold + 256<<20
	walFileSize     = 64 << 20

	minMemoryReserve = 256 << 20
)

// Demand is a number of control planes and local machines to start.
type Demand struct{ Planes, Machines int }

// Plus adds two demands.
func (d Demand) Plus(other Demand) Demand {
	return Demand{d.Planes + other.Planes, d.Machines + other.Machines}
}

// Memory returns the memory that the demand needs, in bytes.
func (d Demand) Memory() int64 {
	return int64(d.Planes)*planeMemory + int64(d.Machines)*machineMemory
}

func (d Demand) disk() int64 {
	return int64(d.Planes)*planeDisk + int64(d.Machines)*machineDisk
}

// MemoryReserve is the memory, in bytes, that nothing new may use on this host.
func MemoryReserve() int64 {
	_, total := preflight.Memory()
	return max(minMemoryReserve, total/20)
}

// DiskReserve is the space, in bytes, that nothing new may use on the home's disk.
func DiskReserve(h home.Home) int64 {
	planes, _ := os.ReadDir(h.Planes()) // A new home has none.
	return baseDiskReserve + int64(len(planes))*walFileSize
}

// resource is the disk space or memory of the host, in bytes. free is negative if it is unknown.
type resource struct{ free, reserve int64 }

func (s resource) lacks(bytes int64) bool { return s.free >= 0 && s.free-bytes < s.reserve }

// Check refuses a demand that would eat into the reserve. starting is what was admitted so recently that the
// host's figures may not show it yet.
func Check(h home.Home, wanted, starting Demand) error {
	free, err := disk.Free(h.Planes())
	if err != nil {
		free = -1
	}
	available, _ := preflight.Memory()
	return decide(h, wanted, starting, resource{free, DiskReserve(h)}, resource{available, MemoryReserve()})
}

// decide leaves the free amounts out of its errors, so that a status that shows an error does not change with every check.
func decide(h home.Home, wanted, starting Demand, space, memory resource) error {
	explain := func(needed, pending, reserve int64) string {
		text := fmt.Sprintf("this needs %d MiB", needed>>20)
		if pending > 0 {
			text += fmt.Sprintf(", clusters that are starting need %d MiB", pending>>20)
		}
		return text + fmt.Sprintf(", and %d MiB are reserved for the running clusters", reserve>>20)
	}
	switch all := wanted.Plus(starting); {
	case space.lacks(all.disk()):
		return fmt.Errorf("the disk that holds %s has too little free space: %s; %s",
			h, explain(wanted.disk(), starting.disk(), space.reserve), diskRemedy)
	case memory.lacks(all.Memory()):
		return fmt.Errorf("the service's host has too little free memory: %s; "+
			"stop or delete a cluster, use fewer local nodes, or close other programs there",
			explain(wanted.Memory(), starting.Memory(), memory.reserve))
	}
	return nil
}

const diskRemedy = "delete a cluster or backups that you do not need, or have the operator free space there"
