package hosted

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/wetdock/wetdock/internal/auth/project"
	"github.com/wetdock/wetdock/internal/backup"
	"github.com/wetdock/wetdock/internal/backup/archive"
	"github.com/wetdock/wetdock/internal/backup/store"
	"github.com/wetdock/wetdock/internal/base/pki"
	"github.com/wetdock/wetdock/internal/installation"
	"github.com/wetdock/wetdock/internal/installation/hostcluster"
	"github.com/wetdock/wetdock/internal/management"
	"github.com/wetdock/wetdock/internal/service/keyring"
	"github.com/wetdock/wetdock/internal/service/move"
	"github.com/wetdock/wetdock/internal/service/rebuild"
	"github.com/wetdock/wetdock/internal/service/settings"
	"github.com/wetdock/wetdock/internal/wire/userapi"
)

// Move restores a service's backup, from a single host or an installation, into an installation that has no clusters.
// An empty store means the installation's own. confirm is called before any change.
// The installation's service is stopped meanwhile, and stays stopped if Move is interrupted. Move can then be called again.
func Move(ctx context.Context, kubeconfig string, from rebuild.Origin, confirm func(consequence string) error, progress func(string)) error {
	config, err := hostcluster.Config(installation.Options{Kubeconfig: kubeconfig})
	if err != nil {
		return err
	}
	m := mover{host: config.Host, from: from, progress: progress}
	m.api, err = client.New(config, client.Options{Scheme: management.Scheme()})
	if err != nil {
		return err
	}
	m.dialStore = func(ca pki.Authority) ownStore { return storeClient(m.api, installation.Forward(config), ca) }
	if err := m.run(ctx, confirm); err != nil {
		return err
	}
	return move.Await(ctx, m.api, progress)
}

func (m *mover) run(ctx context.Context, confirm func(consequence string) error) error {
	if err := m.readTarget(ctx); err != nil {
		return err
	}
	if err := m.readBackup(ctx); err != nil {
		return err
	}
	if err := move.CheckPlanes(ctx, m.api, m.objects); err != nil {
		return err
	}
	consequence := fmt.Sprintf("gives the installation at %s the keys, users and clusters of the backup, in place of its own keys", m.host)
	if err := confirm(consequence); err != nil {
		return err
	}
	return m.write(ctx)
}

// storeTimeout is how long the store's pod gets to load a new CA.
const storeTimeout = 2 * time.Minute

// ownStore is the installation's own backup store, on its volume.
type ownStore interface {
	Await(ctx context.Context, limit time.Duration) error
	Backups() store.Store
	Close()
}

type mover struct {
	host      string
	dialStore func(pki.Authority) ownStore
	api       client.Client
	from      rebuild.Origin
	progress  func(string)

	// current is the installation's identity, and restored the backup's.
	current, restored identity
	// currentKeys are those of the backups that the installation has made so far.
	currentKeys []archive.Key
	taken       time.Time
	objects     []client.Object
}

func (m *mover) readTarget(ctx context.Context) error {
	resuming, err := move.Check(ctx, m.api)
	if err != nil {
		return err
	}
	secret := &corev1.Secret{}
	if err := m.api.Get(ctx, identityKey, secret); err != nil {
		return fmt.Errorf("the installation's service has not started yet (%w); see wetdock doctor -n %s", err, installation.Namespace)
	}
	if resuming {
		m.progress("Resuming an interrupted move")
	}
	m.current, err = parseIdentity(secret)
	if err != nil {
		return err
	}
	m.currentKeys, err = backup.NewOffline(m.api, nil, backup.Platform{}, m.current.ID).PeekKeys(ctx)
	return err
}

func (m *mover) readBackup(ctx context.Context) error {
	open := m.from.Open
	if m.from.Store == (userapi.BackupStore{}) {
		pod := m.dialStore(m.current.keys.ServiceCA)
		defer pod.Close()
		if err := pod.Await(ctx, storeTimeout); err != nil {
			return err
		}
		open = func(ctx context.Context) (*archive.Reader, string, error) {
			return backup.OpenManagement(ctx, pod.Backups(), "the installation's store", m.from.Keys, m.from.Name)
		}
	}
	file, name, err := open(ctx)
	if err != nil {
		return err
	}
	defer file.Close()
	m.restored = identity{secret: m.current.secret}
	m.taken = file.Taken
	err = errors.Join(json.Unmarshal(file.ServiceState, &m.restored.Settings), json.Unmarshal(file.Keyring, &m.restored.keys))
	if err != nil || m.restored.Format > settings.Format || m.restored.keys.Format > keyring.Format {
		return fmt.Errorf("backup %s is from a newer wetdock; run that one", name)
	}
	m.progress(fmt.Sprintf("Reading backup %s, of %s", name, file.Taken.UTC().Format(time.DateTime+" MST")))
	found, err := move.Read(ctx, file, m.restored.keys.Management, m.api.Scheme())
	if err != nil {
		return fmt.Errorf("backup %s cannot be read: %w; choose another with --from", name, err)
	}
	var notes []string
	m.objects, notes = move.Adapt(found, backup.IsExport(file.Manifest))
	for _, note := range notes {
		m.progress("Note: " + note)
	}
	return nil
}

func (m *mover) write(ctx context.Context) error {
	m.progress("Stopping the installation's service")
	if err := move.Pause(ctx, m.api); err != nil {
		return err
	}
	// The store learns the new CA here, so that it accepts the files from this process.
	pod := m.dialStore(m.restored.keys.ServiceCA)
	defer pod.Close()
	objects := &management.Client{Client: m.api, APIReader: m.api}
	backups := backup.NewOffline(m.api, nil, backup.InCluster(pod.Backups(), nil), m.restored.ID)
	where, keys := m.from.Store, m.from.Keys+"\n"+archive.FormatKeys(m.currentKeys)
	for _, do := range []func() error{
		func() error {
			_, err := m.restored.save(ctx, m.api)
			return err
		},
		func() error { return m.copyBackups(ctx, pod, &where) },
		func() error {
			m.progress("Writing the objects")
			return move.Write(ctx, m.api, m.objects, &project.Reconciler{Management: objects, Installation: m.restored.ID})
		},
		func() error { return backups.ReattachStore(ctx, where, keys, true, false) },
		func() error {
			noData := func(string) (bool, error) { return false, nil }
			return rebuild.RecoverClusters(ctx, backups, rebuild.Survivors{Taken: m.taken, HasData: noData})
		},
		func() error {
			m.progress("Starting the installation's service")
			return move.Resume(ctx, m.api)
		},
	} {
		if err := do(); err != nil {
			return fmt.Errorf("%w; the installation's service stays off until this command is run again", err)
		}
	}
	return nil
}

// copyBackups copies a directory's backups into the installation's own store. A bucket stays where it is.
func (m *mover) copyBackups(ctx context.Context, pod ownStore, where *userapi.BackupStore) error {
	if store.IsS3(*where) {
		return nil
	}
	if err := pod.Await(ctx, storeTimeout); err != nil || where.Location == "" {
		return err
	}
	m.progress("Copying the backups to the installation's store")
	err := backup.CopyClusterBackups(ctx, *where, pod.Backups())
	*where = userapi.BackupStore{}
	return err
}
