//go:build linux

package rebuild

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/backup/archive"
	"github.com/wetdock/wetdock/internal/base/home"
	"github.com/wetdock/wetdock/internal/management"
	"github.com/wetdock/wetdock/internal/plane"
	"github.com/wetdock/wetdock/internal/plane/etcd"
)

// Host is the home of one service.
type Host struct {
	Home      home.Home
	ServiceID string
	// Encryption holds the keys of the management API's Secrets.
	Encryption []plane.EncryptionKey
}

// Result says what a merge has taken from the host.
type Result struct {
	// CurrentKeys holds the IDs of the clusters whose keys are known to be the latest.
	CurrentKeys []string `json:"currentKeys,omitempty"`
	// CurrentSettings is true if the specs and the operator's choice of store come from the host.
	CurrentSettings bool `json:"currentSettings,omitempty"`
	// Notes are for the operator.
	Notes []string `json:"-"`
}

func (r *Result) notef(format string, args ...any) {
	r.Notes = append(r.Notes, fmt.Sprintf(format, args...))
}

func (h Host) etcdDir(planeID string) string { return filepath.Join(h.Home.PlaneData(planeID), "etcd") }

// FormerDir holds the replaced management data until the rebuild has finished.
func (h Host) FormerDir() string { return filepath.Join(h.Home.Planes(), h.ServiceID, "former") }

func (h Host) hasData(planeID string) bool { return planeID != "" && exists(h.etcdDir(planeID)) }

func exists(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, fs.ErrNotExist)
}

// Merge edits an etcd that holds the backup. The home's management API must be stopped. With rollBack, Merge
// takes from the host only what the control planes need to run on their data.
func (h Host) Merge(ctx context.Context, store etcd.Client, backup archive.Manifest, rollBack bool) (Result, error) {
	before, err := read(ctx, store, registry)
	if err != nil {
		return Result{}, err
	}
	after, result, err := h.merge(before, backup, rollBack, time.Now())
	if err != nil {
		return result, err
	}
	return result, after.write(ctx, store, before)
}

func (h Host) merge(backedUp objects, backup archive.Manifest, rollBack bool, now time.Time) (all objects, r Result, err error) {
	all = maps.Clone(backedUp)
	var former objects
	if !rollBack {
		former, err = h.readFormer(backedUp, backup.Revision)
		if err != nil {
			former = nil
			if !errors.Is(err, fs.ErrNotExist) {
				r.notef("The management data on this host is not used: %v.", err)
			}
			if err := h.applySafeguards(all, backup.Revision, &r); err != nil {
				return nil, r, err
			}
		}
	}
	old, err := list[v1.Cluster](all, clusters)
	if former != nil && err == nil {
		r.notef("The management data on this host is whole, and newer than the backup, so it is kept. To go back to the backup's, add --roll-back.")
		all = former
		r.CurrentSettings = true
		old, err = h.addLost(all, backedUp, old, &r)
	}
	if err != nil {
		return nil, r, err
	}
	old = h.catchUpNodeRanges(all, old, now, &r)
	for i := range old {
		if err := h.catchUp(all, &old[i], backup.Taken, now, &r); err != nil {
			return nil, r, err
		}
	}
	return all, r, h.noteUnknownPlanes(all, &r)
}

// applySafeguards does nothing unless the home has a copy of the safeguards that matches the backup and is not older.
func (h Host) applySafeguards(all objects, revision int64, r *Result) error {
	s, err := h.readSafeguards()
	r.CurrentSettings = err == nil && s.Revision >= revision && s.Objects != nil &&
		s.Access.sameService(all) && s.Access.check(h.Encryption) == nil
	if !r.CurrentSettings {
		return nil
	}
	r.notef("Roles, sign-ins, tokens, firewall rules, projects, pools, load balancers and specs stay as they last were on this host.")
	all.takeLaterProjects(s.Objects)
	all.replaceAccess(s.Access)
	if err := errors.Join(all.updateSpecs(s.Objects), h.addLaterClusters(all, s.Objects, r)); err != nil {
		return err
	}
	return all.takeLaterAddresses(s.Objects)
}

// readFormer returns the home's management data if all of it is readable and it is not older than the backup.
func (h Host) readFormer(backedUp objects, revision int64) (objects, error) {
	dir := h.etcdDir(h.ServiceID)
	if !exists(dir) {
		dir = h.FormerDir() // An earlier rebuild was interrupted.
	}
	values, last, err := etcd.ReadDir(dir, registry)
	former := objects(values)
	switch {
	case err != nil:
		return nil, err
	case !former.sameService(backedUp):
		return nil, errors.New("it has started afresh")
	case last < revision:
		return nil, errors.New("it is older than the backup")
	}
	return former, former.check(h.Encryption)
}

// addLost adds to the current management data the Clusters and keys that it lacks although their data is still on
// the host. It returns the clusters whose state is then only as recent as the backup.
func (h Host) addLost(all, backedUp objects, old []v1.Cluster, r *Result) (added []v1.Cluster, err error) {
	current, err := list[v1.Cluster](all, clusters)
	if err != nil {
		return nil, err
	}
	hasKeys := func(id string) bool { return all.clusterKeys(id, h.Encryption).Check() == nil }
	for _, c := range current {
		if hasKeys(c.Status.ID) {
			r.CurrentKeys = append(r.CurrentKeys, c.Status.ID)
		} else if c.Status.Endpoint != "" {
			added = append(added, c)
		}
	}
	for _, c := range old {
		// A cluster that has its keys but no Cluster object was deleted on purpose.
		if key := keyOf(clusters, &c); all[key] == nil && all[namespaces+c.Namespace] != nil &&
			h.hasData(c.Status.ID) && !hasKeys(c.Status.ID) {
			all[key] = backedUp[key]
			added = append(added, c)
		}
	}
	for _, c := range added {
		if key := systemSecrets + management.KeysName(c.Status.ID); backedUp[key] != nil {
			all[key] = backedUp[key]
		}
	}
	return added, nil
}

func (h Host) noteUnknownPlanes(all objects, r *Result) error {
	known, err := list[v1.Cluster](all, clusters)
	entries, _ := os.ReadDir(h.Home.Planes()) // A new host has none.
	for _, entry := range entries {
		id := entry.Name()
		if id != h.ServiceID && h.hasData(id) && !slices.ContainsFunc(known, func(c v1.Cluster) bool { return c.Status.ID == id }) {
			r.notef("%s holds a cluster that the backup does not know. It is kept, with its volumes, but does not run; see wetdock backup list and wetdock gc --dry-run.",
				filepath.Join(h.Home.Planes(), id))
		}
	}
	return err
}
