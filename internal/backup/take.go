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
	// answerTime is how long etcd may take to begin a snapshot, and copyTime how long all of it may take.
	answerTime = 20 * time.Second
	copyTime   = 6 * time.Hour
	// finalAnswerTime replaces answerTime for data that is about to go, which is read from disk if etcd is silent.
	finalAnswerTime = 3 * time.Second
)

// take streams a snapshot into the store.
func (k *Keeper) take(ctx context.Context, b *v1.Backup, to store.Store, key archive.Key) error {
	if b.OfManagement() && !k.Site.embedded {
		return k.takeExport(ctx, b, to, key)
	}
	limit, err := k.allowance(ctx, b.Namespace)
	if err != nil {
		return err
	}
	if b.Spec.Reason == v1.BackupDeletion {
		limit.left = math.MaxInt64 // subject accepts this reason only for a cluster's one last backup.
	}
	m, c, err := k.subject(ctx, b)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, copyTime)
	defer cancel()
	save := func(status etcd.Status, snapshot io.Reader) (err error) {
		// The keys and the version must be those of the snapshot's moment.
		if after, _, err := k.subject(ctx, b); err != nil {
			return err
		} else if !reflect.DeepEqual(after, m) {
			return notYet(b)
		}
		if c != nil {
			if m.Perimeter, err = k.Perimeter(ctx, c); err != nil {
				return err
			}
		}
		m.File, m.Taken, m.Reason, m.Cluster = fileOf(b).String(), k.Clock.Now().UTC(), b.Spec.Reason, b.Spec.Cluster
		m.Revision, m.Size = status.Header.Revision, status.Size
		b, m, limit := b.DeepCopy(), m, limit // A call that is given up still uses them.
		return k.runOnStore(ctx, b, func(ctx context.Context) error {
			return to.Put(ctx, m.File, func(w io.Writer) error {
				limit.Writer = k.keepReserve(b, to, w)
				return archive.Write(&limit, key, m, store.CountAsProgress(ctx, snapshot))
			})
		})
	}
	if c != nil && (isFinal(b, c) || c.Status.Stopped) {
		return k.saveWithoutWaiting(ctx, c, save)
	}
	err = saveSnapshot(ctx, k.Runner.Etcd(m.ID), answerTime, save)
	if errors.Is(err, errSilent) {
		return notYet(b)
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

func notYet(b *v1.Backup) error {
	return fmt.Errorf("%w; see wetdock cluster status %s", errNotYet, b.Spec.Cluster)
}

// subject describes what is to be backed up, or says why it cannot be. The management data has no Cluster.
func (k *Keeper) subject(ctx context.Context, b *v1.Backup) (m archive.Manifest, c *v1.Cluster, err error) {
	if b.OfManagement() {
		var record struct{ Version string } // It changes when the management API is upgraded.
		if m.Record, m.Keyring, err = k.Site.identity(ctx); err == nil {
			err = json.Unmarshal(m.Record, &record)
		}
		m.ID, m.Version = k.ServiceID, record.Version
		return m, nil, err
	}
	c = &v1.Cluster{}
	if err := k.Records.Fresh.Get(ctx, client.ObjectKey{Namespace: b.Namespace, Name: b.Spec.Cluster}, c); apierrors.IsNotFound(err) {
		return m, nil, fmt.Errorf("there is no cluster %q; see wetdock cluster list", b.Spec.Cluster)
	} else if err != nil {
		return m, nil, err
	}
	if err := checkState(b, c); err != nil {
		return m, nil, err
	}
	keys, err := k.Records.Keys(ctx, c.Status.ID)
	if errors.Is(err, management.ErrGone) {
		return m, nil, fmt.Errorf("%w: the keys of cluster %s are missing", errUnreadable, c.Name)
	} else if err != nil {
		return m, nil, fmt.Errorf("read the keys of cluster %s: %w", c.Name, err)
	}
	m.ID, m.Version, m.Keys, m.Spec = c.Status.ID, c.Status.Version, &keys.Keys, c.Status.Accepted
	m.Spec.Network.PodRange, m.Spec.Network.ServiceRange = c.Status.Network.PodRange, c.Status.Network.ServiceRange
	if m.Spec.Channel == "" {
		m.Spec.Version = m.Version
	}
	return m, c, nil
}

// checkState tells why a cluster cannot be backed up now.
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
		return notYet(b)
	}
	return nil
}

// quota fails a write that goes past what is left.
type quota struct {
	io.Writer
	left     int64
	exceeded error
}

func (q *quota) Write(p []byte) (int, error) {
	if q.left -= int64(len(p)); q.left < 0 {
		return 0, q.exceeded
	}
	return q.Writer.Write(p)
}

// allowance is what is left of a project's backup space.
func (k *Keeper) allowance(ctx context.Context, name string) (quota, error) {
	var project v1.Project
	err := k.Records.Fresh.Get(ctx, client.ObjectKey{Name: name}, &project)
	space := project.Spec.Quota.BackupSpace
	if err != nil || space == nil {
		return quota{left: math.MaxInt64}, client.IgnoreNotFound(err)
	}
	var all v1.BackupList
	if err := k.Records.Fresh.List(ctx, &all, client.InNamespace(name)); err != nil {
		return quota{}, err
	}
	var used int64
	for i := range all.Items {
		used += all.Items[i].QuotaSize()
	}
	return quota{left: space.Value() - used, exceeded: fmt.Errorf(
		"it does not fit the project's quota of %s for backups, of which %s are in use; delete some with wetdock backup delete, or ask the operator for more",
		space, resource.NewQuantity((used+1023)&^1023, resource.BinarySI))}, nil
}
