package process

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/linux/supervise"
	"github.com/wetdock/wetdock/internal/plane"
	"github.com/wetdock/wetdock/internal/plane/etcd"
)

// Paths below a plane's data directory. An etcd that finds no write-ahead log assumes that it is new.
const (
	etcdLog      = "etcd/" + etcd.LogDir
	etcdDatabase = "etcd/" + etcd.DatabaseFile
)

// missingData returns the path of the part of a plane's etcd data that is missing or empty, if any.
func (r *Runner) missingData(id string) string {
	data := r.Home.PlaneData(id)
	log, database := filepath.Join(data, etcdLog), filepath.Join(data, etcdDatabase)
	if info, err := os.Stat(database); errors.Is(err, fs.ErrNotExist) || err == nil && info.Size() == 0 {
		return database
	}
	entries, err := os.ReadDir(log)
	isSegment := func(e fs.DirEntry) bool { return strings.HasSuffix(e.Name(), ".wal") }
	if (err == nil || errors.Is(err, fs.ErrNotExist)) && !slices.ContainsFunc(entries, isSegment) {
		return log
	}
	return ""
}

func dataLost(missing string) plane.Obstacle {
	return plane.Obstacle{
		Reason: v1.ReasonDataLost, Final: true,
		Message: "its etcd has lost " + missing + ", and never starts as an empty one; " +
			"mount that or put it back, or choose a backup from wetdock backup list, and run wetdock backup restore",
	}
}

// withoutEmptyStart keeps the sandbox from restarting an etcd that has lost its data, also while the service is down.
func withoutEmptyStart(programs []supervise.Program) []supervise.Program {
	programs = slices.Clone(programs)
	for i := range programs {
		if programs[i].Name == plane.Etcd {
			programs[i].After = path.Join(plane.DataDir, etcdLog)
		}
	}
	return programs
}
