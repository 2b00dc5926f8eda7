package service

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/netip"
	"os"
	"path/filepath"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/atomicfile"
	"github.com/wetdock/wetdock/internal/backup"
	"github.com/wetdock/wetdock/internal/backup/archive"
	"github.com/wetdock/wetdock/internal/cluster"
	"github.com/wetdock/wetdock/internal/edge"
	"github.com/wetdock/wetdock/internal/home"
	"github.com/wetdock/wetdock/internal/hostcheck"
	"github.com/wetdock/wetdock/internal/machine/local"
	"github.com/wetdock/wetdock/internal/plane"
	"github.com/wetdock/wetdock/internal/plane/process"
	"github.com/wetdock/wetdock/internal/records"
	"github.com/wetdock/wetdock/internal/supply"
	"github.com/wetdock/wetdock/internal/wire"
)

// Origin is where a service is rebuilt from.
type Origin struct {
	Store wire.BackupStore `json:"store"`
	Keys  string           `json:"keys"`
	// Name is that of a backup of the management data. Empty stands for the newest.
	Name string `json:"-"`
}

// rebuilding is the note, in the home, of a rebuild whose clusters have yet to be told to restore themselves.
type rebuilding struct {
	Origin
	Taken time.Time `json:"taken"`
	// InPlace is set once the management data is.
	InPlace bool `json:"inPlace"`
}

func rebuildNote(h home.Home) string { return filepath.Join(h.Host(), "rebuild.json") }

// CheckRebuild reads the whole backup, and checks the host for the service in it. It changes nothing.
func CheckRebuild(ctx context.Context, o Options, from *Origin, progress func(string)) (r Record, err error) {
	old, err := ReadRecord(o.Home)
	if err != nil {
		return r, err
	}
	if err := refuseSecond(o.Home); err != nil {
		return r, err
	}
	file, name, err := backup.OpenManagement(ctx, from.Store, from.Keys, from.Name)
	if err != nil {
		return r, err
	}
	defer file.Close()
	if _, err := io.Copy(io.Discard, file); err != nil {
		return r, fmt.Errorf("backup %s cannot be read: %w; choose another with --from", name, err)
	}
	if json.Unmarshal(file.Record, &r) != nil || r.Format > recordFormat || !wire.IsID(r.ID) {
		return r, fmt.Errorf("backup %s is from a newer wetdock; run that one", name)
	}
	if old.ID != "" && old.ID != r.ID {
		return r, fmt.Errorf("%s holds another service; choose an empty folder as WETDOCK_HOME, or delete that service with wetdock down --purge", o.Home)
	}
	if r, err = r.with(o); err != nil {
		return r, err
	}
	from.Name = name
	progress(fmt.Sprintf("Backup %s, of %s, is whole.", name, file.Taken.UTC().Format(time.DateTime+" MST")))
	if old.ID != "" {
		return r, nil
	}
	_, err = hostcheck.Check(ctx, hostcheck.Needs{
		Home: string(o.Home), Listen: []string{r.Listen.String()}, Ranges: []netip.Prefix{r.Network}, OwnLinks: edge.LinkPrefix(r.ID), DiskBytes: local.Disk,
	})
	return r, err
}

// Rebuild puts the service of a backup into a home in which none runs. Its next start does the rest.
func Rebuild(ctx context.Context, h home.Home, r Record, from Origin, progress func(string)) error {
	file, _, err := backup.OpenManagement(ctx, from.Store, from.Keys, from.Name)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := r.Save(h); err != nil {
		return err
	}
	supplies, err := supply.Open(h, r.Cache())
	if err != nil {
		return err
	}
	defer supplies.Close()
	programs, err := supplies.Plane(ctx, r.Version, progress)
	if err != nil {
		return err
	}
	runner, note := &process.Runner{Home: h, ServiceID: r.ID}, rebuilding{Origin: from, Taken: file.Taken}
	for _, do := range []func() error{
		func() error { return atomicfile.WriteJSON(rebuildNote(h), note) },
		func() error {
			return runner.Stage(ctx, r.ID, plane.Snapshot{Reader: file, Size: file.Size, Programs: programs, Bump: backup.Bump(file.Revision, 0, time.Now())})
		},
		func() error { return atomicfile.Write(h.Keys(), file.Keyring, 0o600) },
		func() error { return runner.Swap(ctx, r.ID) },
		func() error { note.InPlace = true; return atomicfile.WriteJSON(rebuildNote(h), note) },
	} {
		if err := do(); err != nil {
			return err
		}
	}
	return nil
}

// readRebuild returns nil unless a rebuild is under way.
func readRebuild(h home.Home) (*rebuilding, error) {
	note := &rebuilding{}
	switch err := atomicfile.ReadJSON(rebuildNote(h), note); {
	case errors.Is(err, fs.ErrNotExist):
		return nil, nil
	case err == nil && !note.InPlace:
		return nil, errors.New("a rebuild of this service was cut short; run wetdock backup rebuild again")
	default:
		return note, err
	}
}

// finishRebuild comes before any controller, which would start a cluster that has no data as an empty one.
func (s *single) finishRebuild(ctx context.Context, api management, note *rebuilding) error {
	direct, err := client.New(api.config, client.Options{Scheme: api.scheme})
	if err != nil {
		return err
	}
	keeper := s.keeper(&records.Records{Client: direct, Fresh: direct})
	err = keeper.Resettle(ctx, note.Store, note.Keys)
	if err == nil {
		err = recoverClusters(ctx, keeper, note.Taken, func(c *v1.Cluster) (bool, error) { return s.runner.HasData(ctx, c.Status.ID) })
	}
	if err != nil {
		return fmt.Errorf("finish the rebuild: %w", err)
	}
	return errors.Join(s.runner.Discard(ctx, s.ID), os.Remove(rebuildNote(s.home)))
}

// recoverClusters has each cluster without data start from its newest backup. The records are as of the time taken.
func recoverClusters(ctx context.Context, keeper *backup.Keeper, taken time.Time, hasData func(*v1.Cluster) (bool, error)) error {
	var clusters v1.ClusterList
	if err := keeper.Records.Fresh.List(ctx, &clusters); err != nil {
		return err
	}
	for i := range clusters.Items {
		c := &clusters.Items[i]
		if c.Status.Endpoint == "" || c.DeletionTimestamp != nil {
			continue
		}
		if has, err := hasData(c); err != nil {
			return err
		} else if has {
			continue
		}
		b, m, err := keeper.Newest(ctx, c)
		if err == nil {
			err = catchUp(ctx, keeper.Records, c, m, taken)
		}
		if err == nil {
			c.Status.Images = nil // Their archives were on the former host.
			cluster.Recover(c, b, time.Now())
			err = keeper.Records.Status().Update(ctx, c)
		}
		if err != nil {
			return fmt.Errorf("cluster %s: %w", c.Name, err)
		}
	}
	return nil
}

// catchUp gives up the local machines, and takes the keys from the cluster's backup if that is the later word on them.
func catchUp(ctx context.Context, recs *records.Records, c *v1.Cluster, m archive.Manifest, recorded time.Time) error {
	machines, err := recs.FreshMachines(ctx, c.Status.ID)
	for i := range machines {
		if machines[i].Spec.Type == v1.MachineLocal {
			err = errors.Join(err, recs.DeleteMachine(ctx, &machines[i], true))
		}
	}
	if err != nil || m.Keys == nil || !m.Taken.After(recorded) {
		return err
	}
	stored, err := recs.Keys(ctx, c.Status.ID)
	if err != nil {
		return err
	}
	stored.Keys = *m.Keys
	stored.Rotation = plane.Rotation{} // Its operation is not on these records.
	return recs.SaveKeys(ctx, c.Status.ID, stored)
}
