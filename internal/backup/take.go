package backup

import (
	"context"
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
	"github.com/wetdock/wetdock/internal/backup/store"
)

const (
	// answerTime is how long etcd may take to begin a snapshot, and copyTime how long all of it may take.
	answerTime = 20 * time.Second
	copyTime   = 6 * time.Hour
)

// take streams a snapshot into the store.
func (k *Keeper) take(ctx context.Context, b *v1.Backup, to store.Store, key archive.Key) error {
	limit, err := k.allowance(ctx, b.Namespace)
	if err != nil {
		return err
	}
	m, err := k.subject(ctx, b)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, copyTime)
	defer cancel()
	silent := time.AfterFunc(answerTime, cancel)
	defer silent.Stop()
	etcd := k.Runner.Etcd(m.ID)
	status, err := etcd.Status(ctx)
	if err != nil {
		return notYet(b)
	}
	if status.Corrupt() {
		return errors.New("etcd has found its data damaged; restore an earlier backup")
	}
	snapshot, err := etcd.Snapshot(ctx)
	if err != nil {
		return notYet(b)
	}
	defer snapshot.Close()
	silent.Stop()
	// The keys and the version must be those of the snapshot's moment.
	if after, err := k.subject(ctx, b); err != nil {
		return err
	} else if !reflect.DeepEqual(after, m) {
		return notYet(b)
	}
	m.File, m.Taken, m.Reason, m.Cluster = fileOf(b).String(), time.Now().UTC(), b.Spec.Reason, b.Spec.Cluster
	m.Revision, m.Size = status.Header.Revision, status.Size
	return to.Put(ctx, m.File, func(w io.Writer) error {
		limit.Writer = w
		return archive.Write(&limit, key, m, snapshot)
	})
}

func notYet(b *v1.Backup) error {
	return fmt.Errorf("%w; see wetdock cluster status %s", errNotYet, b.Spec.Cluster)
}

// subject describes what is to be backed up, or says why it cannot be.
func (k *Keeper) subject(ctx context.Context, b *v1.Backup) (m archive.Manifest, err error) {
	if b.OfManagement() && !k.Site.embedded {
		return m, errNotEmbedded
	} else if b.OfManagement() {
		m.ID, m.Version = k.ServiceID, k.Version
		m.Record, m.Keyring, err = k.Site.identity(ctx)
		return m, err
	}
	c := &v1.Cluster{}
	if err := k.Records.Fresh.Get(ctx, client.ObjectKey{Namespace: b.Namespace, Name: b.Spec.Cluster}, c); apierrors.IsNotFound(err) {
		return m, fmt.Errorf("there is no cluster %q; see wetdock cluster list", b.Spec.Cluster)
	} else if err != nil {
		return m, err
	}
	switch op := c.Status.Operation(); {
	case c.DeletionTimestamp != nil:
		return m, fmt.Errorf("cluster %s is being deleted", c.Name)
	case c.Status.Stopped:
		return m, fmt.Errorf("cluster %s is stopped; start it with wetdock cluster start %[1]s", c.Name)
	case op != nil && op.Type == v1.OperationRestore:
		return m, fmt.Errorf("cluster %s is busy with another operation (%s, for %s); follow it with wetdock cluster status %[1]s", c.Name, op.Summary, op.RequestedBy)
	case c.Status.Endpoint == "":
		return m, notYet(b)
	}
	keys, err := k.Records.Keys(ctx, c.Status.ID)
	if err != nil {
		return m, fmt.Errorf("read the keys of cluster %s: %w", c.Name, err)
	}
	m.ID, m.Version, m.Keys, m.Spec = c.Status.ID, c.Status.Version, &keys.Keys, c.Status.Accepted
	m.Spec.Network.PodRange, m.Spec.Network.ServiceRange = c.Status.Network.PodRange, c.Status.Network.ServiceRange
	if m.Spec.Channel == "" {
		m.Spec.Version = m.Version
	}
	return m, nil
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
		used += all.Items[i].Status.Size
	}
	return quota{left: space.Value() - used, exceeded: fmt.Errorf(
		"it does not fit the project's quota of %s for backups, of which %s are in use; delete some with wetdock backup delete, or ask the operator for more",
		space, resource.NewQuantity((used+1023)&^1023, resource.BinarySI))}, nil
}
