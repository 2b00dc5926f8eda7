package single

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
	"time"

	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/wetdock/wetdock/internal/artifacts"
	"github.com/wetdock/wetdock/internal/backup"
	"github.com/wetdock/wetdock/internal/base/atomicfile"
	"github.com/wetdock/wetdock/internal/base/home"
	"github.com/wetdock/wetdock/internal/base/randomid"
	"github.com/wetdock/wetdock/internal/linux/preflight"
	"github.com/wetdock/wetdock/internal/machine/driver/local"
	"github.com/wetdock/wetdock/internal/management"
	"github.com/wetdock/wetdock/internal/network/edge"
	"github.com/wetdock/wetdock/internal/plane"
	"github.com/wetdock/wetdock/internal/plane/etcd"
	"github.com/wetdock/wetdock/internal/plane/process"
	"github.com/wetdock/wetdock/internal/service/keyring"
	"github.com/wetdock/wetdock/internal/service/lifecycle"
	"github.com/wetdock/wetdock/internal/service/rebuild"
	"github.com/wetdock/wetdock/internal/service/settings"
	"github.com/wetdock/wetdock/internal/upgrade"
	"github.com/wetdock/wetdock/internal/volume/ondisk"
)

// rebuildState is the state file of a rebuild whose clusters' restores have not begun yet.
type rebuildState struct {
	rebuild.Origin
	rebuild.Result
	Taken time.Time `json:"taken"`
	// InPlace is set once the management data has been replaced.
	InPlace bool `json:"inPlace"`
}

func rebuildFile(h home.Home) string { return filepath.Join(h.Host(), "rebuild.json") }

// CheckRebuild reads the whole backup, and checks the host for the service in it. It changes nothing.
func CheckRebuild(
	ctx context.Context, o settings.Options, from *rebuild.Origin, progress func(string),
) (set settings.Settings, err error) {
	old, err := settings.Read(o.Home)
	if err != nil {
		return set, err
	}
	if err := lifecycle.CheckNotRunning(o.Home); err != nil {
		return set, err
	}
	file, name, err := from.Open(ctx)
	if err != nil {
		return set, err
	}
	defer file.Close()
	if _, err := io.Copy(io.Discard, file); err != nil {
		return set, fmt.Errorf("backup %s cannot be read: %w; choose another with --from", name, err)
	}
	if backup.IsExport(file.Manifest) {
		return set, fmt.Errorf("backup %s is of an installation on Kubernetes; install wetdock there, and restore it with wetdock backup move",
			name)
	}
	if json.Unmarshal(file.ServiceState, &set) != nil || set.Format > settings.Format || !randomid.Valid(set.ID) {
		return set, fmt.Errorf("backup %s is from a newer wetdock; run that one", name)
	}
	if old.ID != "" && old.ID != set.ID {
		return set, fmt.Errorf(
			"%s holds another service; choose an empty directory as WETDOCK_HOME, or delete that service with wetdock down --purge", o.Home)
	}
	if old.ID != "" {
		set = old // The home's flags and version are more recent than the backup's.
		if upgrade.Compare(file.Version, set.Version) > 0 {
			set.Version = file.Version
		}
	}
	set, err = set.With(o)
	if err != nil {
		return set, err
	}
	from.Name = name
	progress(fmt.Sprintf("Backup %s, of %s, is whole.", name, file.Taken.UTC().Format(time.DateTime+" MST")))
	if old.ID != "" {
		return set, nil
	}
	_, err = preflight.Check(ctx, preflight.Needs{
		Home: string(o.Home), Listen: []string{set.Listen.String()}, Ranges: []netip.Prefix{set.Network},
		OwnLinks: edge.LinkPrefix(set.ID), DiskBytes: local.MinFreeDisk,
	})
	return set, err
}

// Rebuild restores the service of a backup into a home in which no service runs. The service's next start finishes the rebuild.
func Rebuild(ctx context.Context, h home.Home, set settings.Settings, from rebuild.Origin, progress func(string)) error {
	file, _, err := from.Open(ctx)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := set.Save(h); err != nil {
		return err
	}
	artifactManager, err := artifacts.Open(h, set.Cache())
	if err != nil {
		return err
	}
	defer artifactManager.Close()
	planeBinaries, err := artifactManager.Plane(ctx, set.Version, progress)
	if err != nil {
		return err
	}
	var keys keyring.Keyring
	if err := json.Unmarshal(file.Keyring, &keys); err != nil || keys.Management.Check() != nil {
		return fmt.Errorf("backup %s is from a newer wetdock; run that one", from.Name)
	}
	runner := &process.Runner{Home: h, ServiceID: set.ID}
	state := rebuildState{Origin: from, Taken: file.Taken}
	host := rebuild.Host{Home: h, ServiceID: set.ID, Encryption: keys.Management.Encryption}
	snapshot := plane.Snapshot{Reader: file, Size: file.Size, Binaries: planeBinaries, Bump: backup.RevisionBump(file.Revision, 0, time.Now())}
	snapshot.Adapt = func(ctx context.Context, staged etcd.Client) (err error) {
		state.Result, err = host.Merge(ctx, staged, file.Manifest, from.RollBack)
		return err
	}
	for _, do := range []func() error{
		func() error {
			if has, err := runner.HasData(ctx, set.ID); has || err != nil {
				return err // If the staging fails, the service can still start as it was.
			}
			return atomicfile.WriteJSON(rebuildFile(h), state)
		},
		func() error { return runner.Stop(ctx, set.ID) },
		func() error { return runner.Stage(ctx, set.ID, snapshot) },
		func() error { return atomicfile.WriteJSON(rebuildFile(h), state) },
		func() error { return restoreKeyring(h, keys, file.Keyring) },
		func() error { return runner.Swap(ctx, set.ID) },
		func() error {
			state.InPlace = true
			return atomicfile.WriteJSON(rebuildFile(h), state)
		},
	} {
		if err := do(); err != nil {
			return err
		}
	}
	for _, line := range state.Notes {
		progress(line)
	}
	return nil
}

// restoreKeyring writes the backup's keyring, unless the home's own can read the backup: a rotation may have retired the backup's CA.
func restoreKeyring(h home.Home, backedUp keyring.Keyring, content []byte) error {
	var own keyring.Keyring
	if atomicfile.ReadJSON(h.Keys(), &own) == nil && len(own.ServiceCA) > 0 && own.Management.Check() == nil &&
		plane.SameKeys(own.Management, backedUp.Management) {
		return nil
	}
	return atomicfile.Write(h.Keys(), content, 0o600)
}

// readRebuild returns nil unless a rebuild is under way.
func readRebuild(h home.Home) (*rebuildState, error) {
	state := &rebuildState{}
	switch err := atomicfile.ReadJSON(rebuildFile(h), state); {
	case errors.Is(err, fs.ErrNotExist):
		return nil, nil
	case err == nil && !state.InPlace:
		return nil, errors.New("a rebuild of this service was cut short; run wetdock backup rebuild again")
	default:
		return state, err
	}
}

// finishRebuild must run before any controller, which would start a cluster that has no data as an empty one.
func (s *single) finishRebuild(ctx context.Context, api *rest.Config, state *rebuildState) error {
	direct, err := client.New(api, client.Options{Scheme: management.Scheme()})
	if err != nil {
		return err
	}
	backups := offlineBackups(s.home, s.ID, direct)
	err = backups.ReattachStore(ctx, state.Store, state.Keys, !state.KeysInHome, state.CurrentSettings)
	if err == nil {
		err = rebuild.RecoverClusters(ctx, backups, rebuild.Survivors{
			Taken: state.Taken, CurrentKeys: state.CurrentKeys, Machines: ondisk.Machines(s.home.Machines()),
			HasData: func(id string) (bool, error) { return s.runner.HasData(ctx, id) },
		})
	}
	if err == nil {
		err = s.keepFormerData()
	}
	if err != nil {
		return fmt.Errorf("finish the rebuild: %w", err)
	}
	return errors.Join(s.runner.Discard(ctx, s.ID), os.Remove(rebuildFile(s.home)))
}

// keepFormerData moves the management data that a rebuild has replaced to a directory that only a purge deletes.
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
