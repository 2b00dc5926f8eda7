package backup

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/backup/archive"
	"github.com/wetdock/wetdock/internal/backup/schedule"
	"github.com/wetdock/wetdock/internal/backup/store"
	"github.com/wetdock/wetdock/internal/kube/condition"
	"github.com/wetdock/wetdock/internal/management"
	"github.com/wetdock/wetdock/internal/plane"
	"github.com/wetdock/wetdock/internal/plane/etcd"
)

// Config is what a Manager depends on.
type Config struct {
	Management *management.Client
	Runner     plane.Runner
	Platform   Platform
	Clock      clock.PassiveClock
	// ServiceID is also the id of the management API's control plane.
	ServiceID string
	// Started is when this run of the service began.
	Started time.Time
	// ServeCopy calls use with a temporary etcd on a copy of a cluster's database. It is for a control plane that does not answer.
	ServeCopy func(ctx context.Context, c *v1.Cluster, use func(context.Context, etcd.Client) error) error
}

// Manager manages one service's backups.
type Manager struct {
	Config

	settingsMu sync.Mutex // held from reading the settings until they are written
	copying    sync.Map   // the projects in which a backup is being taken
	// changeSeen is when a change of the management data was first found to have no backup. Only backUpChanges uses it.
	changeSeen time.Time
	deleted    deletedObjects
	stalls     stallTracker
	// stopping is set during wetdock down, which must not wait for a store that hangs.
	stopping bool
}

// New returns a Manager.
func New(config Config) *Manager { return &Manager{Config: config} }

// Find returns a project's backup, or an error that explains why it cannot be restored.
func (m *Manager) Find(ctx context.Context, project, name string) (*v1.Backup, error) {
	b := &v1.Backup{}
	missing := fmt.Errorf("there is no backup %.100q; see wetdock backup list", name)
	if len(validation.IsDNS1123Subdomain(name)) > 0 {
		return nil, missing
	}
	switch err := m.Management.APIReader.Get(ctx, client.ObjectKey{Namespace: project, Name: name}, b); {
	case apierrors.IsNotFound(err):
		return nil, missing
	case err != nil:
		return nil, err
	case !schedule.Stored(b):
		return nil, fmt.Errorf("backup %s is not stored: %s", name, condition.Of(b.Status.Conditions, v1.ConditionReady).Message)
	}
	return b, nil
}

// Open starts to read a stored backup.
func (m *Manager) Open(ctx context.Context, b *v1.Backup) (*archive.Reader, error) {
	s, err := m.readSettings(ctx)
	if err != nil {
		return nil, err
	}
	from, err := m.store(ctx, s, b.Status.Store)
	if err != nil {
		return nil, WrapReadError(b, err)
	}
	r, _, err := fileOf(b).open(ctx, from, s.keys)
	return r, WrapReadError(b, err)
}

// Verify reads a backup to its end, to check that it is intact.
func (m *Manager) Verify(ctx context.Context, b *v1.Backup) (archive.Manifest, error) {
	r, err := m.Open(ctx, b)
	if err != nil {
		return archive.Manifest{}, err
	}
	defer r.Close()
	_, err = io.Copy(io.Discard, r)
	return r.Manifest, WrapReadError(b, err)
}

// WrapReadError adds the backup's name and a remedy to an error from reading it. It returns nil for nil.
func WrapReadError(b *v1.Backup, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("backup %s cannot be read: %w", b.Name, withRemedy(fileOf(b), err))
}

func withRemedy(f file, err error) error {
	if _, ok := errors.AsType[*archive.KeyError](err); ok {
		return fmt.Errorf("%w; the operator adds it with wetdock backup key --add FILE", err)
	}
	if errors.Is(err, archive.ErrDamaged) || errors.Is(err, store.ErrMissing) {
		return fmt.Errorf("%w; put back a copy of %s, or use another backup", err, f)
	}
	return err
}

// NewOffline returns a Manager for a process that runs no controllers. It cannot back up a stopped cluster.
// api must not read from a cache, and runner is nil if no etcd is to be copied.
func NewOffline(api client.Client, runner plane.Runner, platform Platform, serviceID string) *Manager {
	return New(Config{
		Management: &management.Client{Client: api, APIReader: api}, Runner: runner, Platform: platform, ServiceID: serviceID,
		Clock: clock.RealClock{}, Started: time.Time{}, ServeCopy: nil,
	})
}
