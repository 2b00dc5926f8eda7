package backup

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"reflect"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/backup/archive"
	"github.com/wetdock/wetdock/internal/backup/schedule"
	"github.com/wetdock/wetdock/internal/backup/store"
	"github.com/wetdock/wetdock/internal/management"
	"github.com/wetdock/wetdock/internal/plane/etcd"
)

const (
	// snapshotStartTimeout is how long etcd may take to start a snapshot, and copyTimeout is how long the whole copy may take.
	snapshotStartTimeout = 20 * time.Second
	copyTimeout          = 6 * time.Hour
	// finalSnapshotStartTimeout applies to data that is about to be deleted or
	// replaced, which is read from disk if etcd does not answer.
	finalSnapshotStartTimeout = 3 * time.Second
)

// take streams a snapshot into the store.
func (m *Manager) take(ctx context.Context, b *v1.Backup, to store.Store, key archive.Key) error {
	if b.OfManagement() && !m.Platform.embedded {
		return m.takeExport(ctx, b, to, key)
	}
	limit, err := m.remainingQuota(ctx, b.Namespace)
	if err != nil {
		return err
	}
	if b.Spec.Reason == v1.BackupDeletion {
		limit.left = math.MaxInt64 // newManifest accepts this reason only for a cluster's one last backup.
	}
	manifest, c, err := m.newManifest(ctx, b)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, copyTimeout)
	defer cancel()
	save := func(status etcd.Status, snapshot io.Reader) (err error) {
		// The keys and the version must be those at the time of the snapshot.
		if after, _, err := m.newManifest(ctx, b); err != nil {
			return err
		} else if !reflect.DeepEqual(after, manifest) {
			return notReadyError(b)
		}
		if c != nil {
			manifest.Perimeter, err = m.Perimeter(ctx, c)
			if err != nil {
				return err
			}
		}
		manifest.File = fileOf(b).String()
		manifest.Taken = m.Clock.Now().UTC()
		manifest.Reason, manifest.Cluster = b.Spec.Reason, b.Spec.Cluster
		manifest.Revision, manifest.Size = status.Header.Revision, status.Size
		b, manifest, limit := b.DeepCopy(), manifest, limit // An abandoned call keeps using these, so it gets copies.
		return m.runOnStore(ctx, b, func(ctx context.Context) error {
			return to.Put(ctx, manifest.File, func(w io.Writer) error {
				limit.Writer = m.guardDiskReserve(b, to, w)
				return archive.Write(&limit, key, manifest, store.CountAsProgress(ctx, snapshot))
			})
		})
	}
	if c != nil && (isFinal(b, c) || c.Status.Stopped) {
		return m.saveWithoutWaiting(ctx, c, save)
	}
	err = saveSnapshot(ctx, m.Runner.Etcd(manifest.ID), snapshotStartTimeout, save)
	if errors.Is(err, errNoAnswer) {
		return notReadyError(b)
	}
	return err
}

// isFinal reports whether a backup is the one that the service takes before it deletes or replaces a cluster's data.
func isFinal(b *v1.Backup, c *v1.Cluster) bool {
	if c.DeletionTimestamp != nil {
		return b.Spec.Reason == v1.BackupDeletion && b.Name == schedule.LastName(c)
	}
	op := c.Status.Operation()
	return b.Spec.Reason == v1.BackupRestore && op != nil && op.Restore != nil && op.Restore.PriorBackup == b.Name
}

func notReadyError(b *v1.Backup) error {
	return fmt.Errorf("%w; see wetdock cluster status %s", errNotReady, b.Spec.Cluster)
}

// newManifest describes what is to be backed up, or returns why it cannot be. The Cluster is nil for the management data.
func (m *Manager) newManifest(ctx context.Context, b *v1.Backup) (manifest archive.Manifest, c *v1.Cluster, err error) {
	if b.OfManagement() {
		var state struct{ Version string } // It changes when the management API is upgraded.
		manifest.ServiceState, manifest.Keyring, err = m.Platform.identity(ctx)
		if err == nil {
			err = json.Unmarshal(manifest.ServiceState, &state)
		}
		manifest.ID, manifest.Version = m.ServiceID, state.Version
		return manifest, nil, err
	}
	c = &v1.Cluster{}
	if err := m.Management.APIReader.Get(ctx, client.ObjectKey{Namespace: b.Namespace, Name: b.Spec.Cluster}, c); apierrors.IsNotFound(err) {
		return manifest, nil, fmt.Errorf("there is no cluster %q; see wetdock cluster list", b.Spec.Cluster)
	} else if err != nil {
		return manifest, nil, err
	}
	if err := checkState(b, c); err != nil {
		return manifest, nil, err
	}
	keys, err := m.Management.Keys(ctx, c.Status.ID)
	if errors.Is(err, management.ErrNotFound) {
		return manifest, nil, fmt.Errorf("%w: the keys of cluster %s are missing", errUnreadable, c.Name)
	} else if err != nil {
		return manifest, nil, fmt.Errorf("read the keys of cluster %s: %w", c.Name, err)
	}
	manifest.ID, manifest.Version = c.Status.ID, c.Status.Version
	manifest.Keys = &keys.Keys
	manifest.Spec = c.Status.Accepted
	manifest.Spec.Network.PodRange, manifest.Spec.Network.ServiceRange = c.Status.Network.PodRange, c.Status.Network.ServiceRange
	if manifest.Spec.Channel == "" {
		manifest.Spec.Version = manifest.Version
	}
	return manifest, c, nil
}

// checkState returns an error if a cluster cannot be backed up now.
func checkState(b *v1.Backup, c *v1.Cluster) error {
	switch op := c.Status.Operation(); {
	case isFinal(b, c) && c.Status.Accepted != nil:
		return nil
	case b.Spec.Reason == v1.BackupDeletion:
		return fmt.Errorf("spec.reason: only the deletion of a cluster makes a backup with the reason %s; leave it out", v1.BackupDeletion)
	case c.DeletionTimestamp != nil:
		return fmt.Errorf("cluster %s is being deleted", c.Name)
	case c.Status.Stopped && c.Status.Replicas == 0:
		return fmt.Errorf("cluster %s has never run, and so has nothing to back up", c.Name)
	case op != nil && op.Type == v1.OperationRestore:
		return fmt.Errorf("cluster %s is busy with another operation (%s, for %s); follow it with wetdock cluster status %[1]s", c.Name, op.Summary, op.RequestedBy)
	case c.Status.Endpoint == "", op != nil && op.Type == v1.OperationStop:
		return notReadyError(b)
	}
	return nil
}

// quotaWriter fails a write that exceeds the remaining quota.
type quotaWriter struct {
	io.Writer
	left     int64
	exceeded error
}

func (q *quotaWriter) Write(p []byte) (int, error) {
	q.left -= int64(len(p))
	if q.left < 0 {
		return 0, q.exceeded
	}
	return q.Writer.Write(p)
}

// remainingQuota returns what is left of a project's backup space.
func (m *Manager) remainingQuota(ctx context.Context, name string) (quotaWriter, error) {
	var project v1.Project
	err := m.Management.APIReader.Get(ctx, client.ObjectKey{Name: name}, &project)
	space := project.Spec.Quota.BackupSpace
	if err != nil || space == nil {
		return quotaWriter{left: math.MaxInt64}, client.IgnoreNotFound(err)
	}
	var all v1.BackupList
	if err := m.Management.APIReader.List(ctx, &all, client.InNamespace(name)); err != nil {
		return quotaWriter{}, err
	}
	var used int64
	for i := range all.Items {
		used += all.Items[i].QuotaSize()
	}
	return quotaWriter{left: space.Value() - used, exceeded: fmt.Errorf(
		"it does not fit the project's quota of %s for backups, of which %s are in use; delete some with wetdock backup delete, or ask the operator for more",
		space, resource.NewQuantity((used+1023)&^1023, resource.BinarySI))}, nil
}
