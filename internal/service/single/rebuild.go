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

// rebuilding is the state file of a rebuild whose clusters' restores have not begun yet.
type rebuilding struct {
	rebuild.Origin
	rebuild.Result
	Taken time.Time `json:"taken"`
	// InPlace is set once the management data has been replaced.
	InPlace bool `json:"inPlace"`
}

func rebuildFile(h home.Home) string { return filepath.Join(h.Host(), "rebuild.json") }

// CheckRebuild reads the whole backup, and checks the host for the service in it. It changes nothing.
func CheckRebuild(ctx context.Context, o settings.Options, from *rebuild.Origin, progress func(string)) (r settings.Settings, err error) {
	old, err := settings.Read(o.Home)
	if err != nil {
		return r, err
	}
	if err := lifecycle.CheckNotRunning(o.Home); err != nil {
		return r, err
	}
	file, name, err := from.Open(ctx)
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
	if json.Unmarshal(file.ServiceState, &r) != nil || r.Format > settings.Format || !randomid.Valid(r.ID) {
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
	r, err = r.With(o)
	if err != nil {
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
func Rebuild(ctx context.Context, h home.Home, r settings.Settings, from rebuild.Origin, progress func(string)) error {
	file, _, err := from.Open(ctx)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := r.Save(h); err != nil {
		return err
	}
	supply, err := artifacts.Open(h, r.Cache())
	if err != nil {
		return err
	}
	defer supply.Close()
	programs, err := supply.Plane(ctx, r.Version, progress)
	if err != nil {
		return err
	}
	var keys keyring.Keyring
	if err := json.Unmarshal(file.Keyring, &keys); err != nil || keys.Management.Check() != nil {
		return fmt.Errorf("backup %s is from a newer wetdock; run that one", from.Name)
	}
	runner, state := &process.Runner{Home: h, ServiceID: r.ID}, rebuilding{Origin: from, Taken: file.Taken}
	host := rebuild.Host{Home: h, ServiceID: r.ID, Encryption: keys.Management.Encryption}
	snapshot := plane.Snapshot{Reader: file, Size: file.Size, Binaries: programs, Bump: backup.RevisionBump(file.Revision, 0, time.Now())}
	snapshot.Adapt = func(ctx context.Context, staged etcd.Client) (err error) {
		state.Result, err = host.Merge(ctx, staged, file.Manifest, from.RollBack)
		return err
	}
	for _, do := range []func() error{
		func() error {
			if has, err := runner.HasData(ctx, r.ID); has || err != nil {
				return err // If the staging fails, the service can still start as it was.
			}
			return atomicfile.WriteJSON(rebuildFile(h), state)
		},
		func() error { return runner.Stop(ctx, r.ID) },
		func() error { return runner.Stage(ctx, r.ID, snapshot) },
		func() error { return atomicfile.WriteJSON(rebuildFile(h), state) },
		func() error { return restoreKeyring(h, keys, file.Keyring) },
		func() error { return runner.Swap(ctx, r.ID) },
		func() error { state.InPlace = true; return atomicfile.WriteJSON(rebuildFile(h), state) },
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

// restoreKeyring keeps the home's if that can read the backup: a rotation may have retired the backup's CA.
func restoreKeyring(h home.Home, backedUp keyring.Keyring, content []byte) error {
	var own keyring.Keyring
	if atomicfile.ReadJSON(h.Keys(), &own) == nil && len(own.ServiceCA) > 0 && own.Management.Check() == nil && plane.SameKeys(own.Management, backedUp.Management) {
		return nil
	}
	return atomicfile.Write(h.Keys(), content, 0o600)
}

// readRebuild returns nil unless a rebuild is under way.
func readRebuild(h home.Home) (*rebuilding, error) {
	state := &rebuilding{}
	switch err := atomicfile.ReadJSON(rebuildFile(h), state); {
	case errors.Is(err, fs.ErrNotExist):
		return nil, nil
	case err == nil && !state.InPlace:
		return nil, errors.New("a rebuild of this service was cut short; run wetdock backup rebuild again")
	default:
		return state, err
	}
}

// finishRebuild comes before any controller, which would start a cluster that has no data as an empty one.
func (s *single) finishRebuild(ctx context.Context, api *rest.Config, state *rebuilding) error {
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
