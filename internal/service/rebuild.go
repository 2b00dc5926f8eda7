package service

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/artifacts"
	"github.com/wetdock/wetdock/internal/backup"
	"github.com/wetdock/wetdock/internal/backup/archive"
	"github.com/wetdock/wetdock/internal/backup/store"
	"github.com/wetdock/wetdock/internal/base/atomicfile"
	"github.com/wetdock/wetdock/internal/base/home"
	"github.com/wetdock/wetdock/internal/base/randomid"
	"github.com/wetdock/wetdock/internal/cluster"
	"github.com/wetdock/wetdock/internal/linux/preflight"
	"github.com/wetdock/wetdock/internal/machine/driver/local"
	"github.com/wetdock/wetdock/internal/management"
	"github.com/wetdock/wetdock/internal/network/edge"
	"github.com/wetdock/wetdock/internal/plane"
	"github.com/wetdock/wetdock/internal/plane/etcd"
	"github.com/wetdock/wetdock/internal/plane/process"
	"github.com/wetdock/wetdock/internal/service/rebuild"
	"github.com/wetdock/wetdock/internal/upgrade"
	"github.com/wetdock/wetdock/internal/volume/ondisk"
	"github.com/wetdock/wetdock/internal/wire/userapi"
)

// Origin is where a service is rebuilt from.
type Origin struct {
	Store userapi.BackupStore `json:"store"`
	Keys  string              `json:"keys"`
	// Name is that of a backup of the management data. Empty stands for the newest.
	Name string `json:"-"`
	// KeysInHome is true if Keys are the home's own copy, which a purge deletes.
	KeysInHome bool `json:"keysInHome,omitempty"`
	// RollBack prefers the backup to management data on the host that is newer.
	RollBack bool `json:"-"`
}

func (o Origin) open(ctx context.Context) (file *archive.Reader, name string, err error) {
	from, err := store.Open(o.Store)
	if err != nil {
		return nil, "", err
	}
	return backup.OpenManagement(ctx, from, o.Store.Location, o.Keys, o.Name)
}

// rebuilding is the note, in the home, of a rebuild whose clusters have yet to be told to restore themselves.
type rebuilding struct {
	Origin
	rebuild.Result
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
	file, name, err := from.open(ctx)
	if err != nil {
		return r, err
	}
	defer file.Close()
	if _, err := io.Copy(io.Discard, file); err != nil {
		return r, fmt.Errorf("backup %s cannot be read: %w; choose another with --from", name, err)
	}
	if backup.IsExport(file.Manifest) {
		return r, fmt.Errorf("backup %s is of an installation on Kubernetes; install wetdock there, and restore it with wetdock backup move", name)
	}
	if json.Unmarshal(file.Record, &r) != nil || r.Format > recordFormat || !randomid.Valid(r.ID) {
		return r, fmt.Errorf("backup %s is from a newer wetdock; run that one", name)
	}
	if old.ID != "" && old.ID != r.ID {
		return r, fmt.Errorf("%s holds another service; choose an empty folder as WETDOCK_HOME, or delete that service with wetdock down --purge", o.Home)
	}
	if old.ID != "" {
		r = old // Its flags and its version are the later ones.
		if upgrade.Compare(file.Version, r.Version) > 0 {
			r.Version = file.Version
		}
	}
	if r, err = r.with(o); err != nil {
		return r, err
	}
	from.Name = name
	progress(fmt.Sprintf("Backup %s, of %s, is whole.", name, file.Taken.UTC().Format(time.DateTime+" MST")))
	if old.ID != "" {
		return r, nil
	}
	_, err = preflight.Check(ctx, preflight.Needs{
		Home: string(o.Home), Listen: []string{r.Listen.String()}, Ranges: []netip.Prefix{r.Network}, OwnLinks: edge.LinkPrefix(r.ID), DiskBytes: local.Disk,
	})
	return r, err
}

// Rebuild puts the service of a backup into a home in which none runs. Its next start does the rest.
func Rebuild(ctx context.Context, h home.Home, r Record, from Origin, progress func(string)) error {
	file, _, err := from.open(ctx)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := r.Save(h); err != nil {
		return err
	}
	supplies, err := artifacts.Open(h, r.Cache())
	if err != nil {
		return err
	}
	defer supplies.Close()
	programs, err := supplies.Plane(ctx, r.Version, progress)
	if err != nil {
		return err
	}
	var keys keyring
	if err := json.Unmarshal(file.Keyring, &keys); err != nil || keys.Management.Check() != nil {
		return fmt.Errorf("backup %s is from a newer wetdock; run that one", from.Name)
	}
	runner, note := &process.Runner{Home: h, ServiceID: r.ID}, rebuilding{Origin: from, Taken: file.Taken}
	host := rebuild.Host{Home: h, ServiceID: r.ID, Encryption: keys.Management.Encryption}
	snapshot := plane.Snapshot{Reader: file, Size: file.Size, Programs: programs, Bump: backup.Bump(file.Revision, 0, time.Now())}
	snapshot.Adapt = func(ctx context.Context, staged etcd.Client) (err error) {
		note.Result, err = host.Merge(ctx, staged, file.Manifest, from.RollBack)
		return err
	}
	for _, do := range []func() error{
		func() error {
			if has, err := runner.HasData(ctx, r.ID); has || err != nil {
				return err // If the staging fails, the service can still start as it was.
			}
			return atomicfile.WriteJSON(rebuildNote(h), note)
		},
		func() error { return runner.Stop(ctx, r.ID) },
		func() error { return runner.Stage(ctx, r.ID, snapshot) },
		func() error { return atomicfile.WriteJSON(rebuildNote(h), note) },
		func() error { return restoreKeyring(h, keys, file.Keyring) },
		func() error { return runner.Swap(ctx, r.ID) },
		func() error { note.InPlace = true; return atomicfile.WriteJSON(rebuildNote(h), note) },
	} {
		if err := do(); err != nil {
			return err
		}
	}
	for _, line := range note.Notes {
		progress(line)
	}
	return nil
}

// restoreKeyring keeps the home's if that can read the backup: a rotation may have retired the backup's CA.
func restoreKeyring(h home.Home, backedUp keyring, content []byte) error {
	var own keyring
	if atomicfile.ReadJSON(h.Keys(), &own) == nil && len(own.ServiceCA) > 0 && own.Management.Check() == nil && plane.SameKeys(own.Management, backedUp.Management) {
		return nil
	}
	return atomicfile.Write(h.Keys(), content, 0o600)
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
func (s *single) finishRebuild(ctx context.Context, api managementAPI, note *rebuilding) error {
	direct, err := client.New(api.config, client.Options{Scheme: api.scheme})
	if err != nil {
		return err
	}
	keeper := s.keeper(&management.Records{Client: direct, Fresh: direct})
	err = keeper.Resettle(ctx, note.Store, note.Keys, !note.KeysInHome, note.CurrentSettings)
	if err == nil {
		err = recoverClusters(ctx, keeper, survivors{
			taken: note.Taken, currentKeys: note.CurrentKeys, machines: ondisk.Machines(s.home.Machines()),
			hasData: func(id string) (bool, error) { return s.runner.HasData(ctx, id) },
		})
	}
	if err == nil {
		err = s.keepFormerData()
	}
	if err != nil {
		return fmt.Errorf("finish the rebuild: %w", err)
	}
	return errors.Join(s.runner.Discard(ctx, s.ID), os.Remove(rebuildNote(s.home)))
}

// keepFormerData moves the management data that a rebuild has replaced to where nothing but a purge deletes it.
func (s *single) keepFormerData() error {
	former := rebuildHost(s.home, s.ID).FormerDir()
	kept := former + "-" + time.Now().UTC().Format("20060102-150405")
	err := os.Rename(former, kept)
	if err == nil {
		slog.Info("the management data from before the rebuild is kept", "directory", kept)
	} else if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// survivors are what the place of a rebuild or a move still has of the clusters.
type survivors struct {
	// taken is the moment that the backup of the management data shows.
	taken       time.Time
	currentKeys []string
	machines    ondisk.Machines
	hasData     func(clusterID string) (bool, error)
}

// recoverClusters has each cluster without data start from its newest backup, and each local machine without files made anew.
func recoverClusters(ctx context.Context, keeper *backup.Keeper, have survivors) error {
	var clusters v1.ClusterList
	if err := keeper.Records.Fresh.List(ctx, &clusters); err != nil {
		return err
	}
	for i := range clusters.Items {
		c := &clusters.Items[i]
		if c.Status.ID == "" || c.DeletionTimestamp != nil {
			continue
		}
		if err := errors.Join(dropLostMachines(ctx, keeper.Records, c, have.machines), recoverCluster(ctx, keeper, c, have)); err != nil {
			return fmt.Errorf("cluster %s: %w", c.Name, err)
		}
	}
	return nil
}

func dropLostMachines(ctx context.Context, recs *management.Records, c *v1.Cluster, onHost ondisk.Machines) error {
	machines, err := recs.FreshMachines(ctx, c.Status.ID)
	for i := range machines {
		if m := &machines[i]; m.Spec.Type == v1.MachineLocal && !onHost.Exists(m.Spec.ID) {
			err = errors.Join(err, recs.DeleteMachine(ctx, m, true))
		}
	}
	return err
}

func recoverCluster(ctx context.Context, keeper *backup.Keeper, c *v1.Cluster, have survivors) error {
	if has, err := have.hasData(c.Status.ID); has || err != nil {
		return err
	}
	b, m, err := keeper.Newest(ctx, c)
	if err != nil || b == nil && c.Status.Endpoint == "" {
		return err // One that is not known to have started has no data to miss.
	}
	if m.Keys != nil && !slices.Contains(have.currentKeys, c.Status.ID) {
		stored, err := keeper.Records.Keys(ctx, c.Status.ID)
		if errors.Is(err, management.ErrGone) || err == nil && m.Taken.After(have.taken) {
			stored.Keys = *m.Keys
			stored.Rotation = plane.Rotation{} // Its operation is not on these records.
			err = keeper.Records.SaveKeys(ctx, c.Status.ID, stored)
		}
		if err != nil {
			return err
		}
	}
	c.Status.Images = nil // Their archives may have gone with the data.
	cluster.Recover(c, b, time.Now())
	return keeper.Records.Status().Update(ctx, c)
}
