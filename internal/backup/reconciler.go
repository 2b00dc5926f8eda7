package backup

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/backup/archive"
	"github.com/wetdock/wetdock/internal/backup/schedule"
	"github.com/wetdock/wetdock/internal/backup/store"
	"github.com/wetdock/wetdock/internal/base/crashpoint"
	"github.com/wetdock/wetdock/internal/kube/condition"
	"github.com/wetdock/wetdock/internal/management"
)

var (
	finalizerStep    = crashpoint.Declare("backup", "finalizer")
	recordStoreStep  = crashpoint.Declare("backup", "record-store")
	storeStep        = crashpoint.Declare("backup", "store")
	readyStep        = crashpoint.Declare("backup", "ready")
	deleteFileStep   = crashpoint.Declare("backup", "delete-file")
	deleteObjectStep = crashpoint.Declare("backup", "delete-record")
)

// planeStartTimeout is how long a backup waits for a control plane that is starting.
const planeStartTimeout = time.Minute

var (
	// errNotReady marks a temporary failure.
	errNotReady = errors.New("the control plane does not answer")
	// errUnreadable marks a failure to read the data that was to be backed up.
	errUnreadable = errors.New("the data cannot be read")
)

func isStoreFailure(err error) bool {
	return err != nil && !errors.Is(err, errNotReady) && !errors.Is(err, errUnreadable) && !management.IsStale(err)
}

// Reconcile implements reconcile.Reconciler, for Backups.
func (m *Manager) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	b := &v1.Backup{}
	// With a stale object from the cache, a failed backup would be tried twice.
	if err := m.Management.APIReader.Get(ctx, req.NamespacedName, b); err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	run := m.converge
	if b.DeletionTimestamp != nil {
		run = m.remove
	}
	requeueAfter, err := run(ctx, b)
	if management.IsStale(err) {
		return reconcile.Result{RequeueAfter: 100 * time.Millisecond}, nil
	}
	return reconcile.Result{RequeueAfter: requeueAfter}, err
}

func (m *Manager) converge(ctx context.Context, b *v1.Backup) (requeueAfter time.Duration, err error) {
	if schedule.Stored(b) {
		return 0, nil
	}
	failure := meta.FindStatusCondition(b.Status.Conditions, v1.ConditionStalled)
	if failure != nil && !m.shouldRetry(ctx, b) {
		return 0, nil
	}
	if err := m.addFinalizer(ctx, b); err != nil {
		return 0, err
	}
	// Each project takes one backup at a time, so that its quota holds and it cannot occupy every worker.
	queue := b.Namespace
	if IsLast(b) {
		queue += "/last" // A last backup has no quota, and a deletion must not wait for another cluster's long backup.
	}
	if _, busy := m.copying.LoadOrStore(queue, true); busy {
		return 250 * time.Millisecond, nil
	}
	defer m.copying.Delete(queue)
	workCtx, done := m.Management.TrackWork(ctx, string(b.UID))
	defer done()
	err = m.ensureFile(workCtx, b)
	if IsLast(b) && b.Status.Store != defaultStoreID && isStoreFailure(err) {
		// The cluster's data is about to be deleted, so any copy is better than none.
		slog.Warn("keeping a last backup in the default store", "project", b.Namespace, "name", b.Name, "error", err)
		note := fmt.Sprintf("stored in the default store, since the chosen one failed: %v", err)
		b.Status.Store = defaultStoreID
		err = m.Management.Status().Update(workCtx, b)
		if err == nil {
			err = m.ensureFile(workCtx, b)
		}
		if err == nil {
			condition.Set(&b.Status.Conditions, b.Generation, note)
		}
	}
	switch {
	case err == nil:
		slog.Info("backup stored", "project", b.Namespace, "name", b.Name, "bytes", b.Status.Size)
		return 0, readyStep.Run(func() error { return m.Management.Status().Update(ctx, b) })
	case workCtx.Err() != nil:
		return 0, workCtx.Err()
	case management.IsStale(err):
		return 0, err
	case errors.Is(err, errNotReady) && failure == nil && m.Clock.Since(m.notBeforeStart(b.CreationTimestamp.Time)) < planeStartTimeout:
		waiting := condition.Pending(v1.ConditionReady, v1.ReasonWaiting, "waiting for the control plane")
		return 500 * time.Millisecond, m.setReadyCondition(ctx, b, waiting)
	}
	if failure == nil {
		slog.Warn("a backup failed", "project", b.Namespace, "name", b.Name, "error", err)
	}
	reason := v1.ReasonFailed
	if errors.Is(err, errUnreadable) || errors.Is(err, errNotReady) {
		reason = v1.ReasonDataUnreadable
	}
	b.Status.Store = "" // No file was stored, and a retry uses the store that is current then.
	return min(max(m.Clock.Since(b.CreationTimestamp.Time)/4, 5*time.Second), 10*time.Minute),
		m.setReadyCondition(ctx, b, condition.Stalled(v1.ConditionReady, reason, err.Error()))
}

func (m *Manager) addFinalizer(ctx context.Context, b *v1.Backup) error {
	if !controllerutil.AddFinalizer(b, v1.Finalizer) {
		return nil
	}
	return finalizerStep.Run(func() error { return m.Management.Update(ctx, b) })
}

// shouldRetry reports whether to retry a failed backup. A backup with any other reason was meant to capture the moment of its request.
func (m *Manager) shouldRetry(ctx context.Context, b *v1.Backup) bool {
	if !slices.Contains([]v1.BackupReason{v1.BackupSchedule, v1.BackupRotation, v1.BackupChange}, b.Spec.Reason) {
		return false
	}
	c := &v1.Cluster{}
	return b.OfManagement() || m.Management.Get(ctx, client.ObjectKey{Namespace: b.Namespace, Name: b.Spec.Cluster}, c) == nil && b.BelongsTo(c)
}

// ensureFile stores the backup's file unless it exists. It fills in the status, which the caller must save.
func (m *Manager) ensureFile(ctx context.Context, b *v1.Backup) error {
	s, err := m.updateSettings(ctx, func(*settings) error { return nil })
	if err != nil {
		return err
	}
	if b.Status.Store == "" {
		setExpiry(b)
		b.Status.Store = store.ID(s.Stores[0])
		if len(b.Status.Conditions) == 0 {
			copying := condition.Pending(v1.ConditionReady, v1.ReasonCopying, "copying etcd to the store")
			condition.Set(&b.Status.Conditions, b.Generation, "", copying)
		}
		if err := recordStoreStep.Run(func() error { return m.Management.Status().Update(ctx, b) }); err != nil {
			return err
		}
	}
	id := b.Status.Store
	to, err := callStore(ctx, m, b, func(ctx context.Context) (store.Store, error) { return m.store(ctx, s, id) })
	if err != nil {
		return err
	}
	// Stores write atomically, so a file that exists is complete.
	err = m.loadStatus(ctx, b, to, s.keys)
	if errors.Is(err, store.ErrMissing) && b.Spec.ImportID == "" {
		if err := storeStep.Run(func() error { return m.take(ctx, b, to, s.keys[0]) }); err != nil {
			return err
		}
		err = m.loadStatus(ctx, b, to, s.keys)
	}
	return err
}

func (m *Manager) loadStatus(ctx context.Context, b *v1.Backup, in store.Store, keys []archive.Key) error {
	described := b.DeepCopy()
	err := m.runOnStore(ctx, b, func(ctx context.Context) error {
		r, size, err := fileOf(described).open(ctx, in, keys)
		if err != nil {
			return err
		}
		setStatusFromFile(described, r, size)
		return r.Close()
	})
	if err == nil {
		b.Status = described.Status
	}
	return err
}

// setStatusFromFile fills in a Backup's status from its file's manifest.
func setStatusFromFile(b *v1.Backup, r *archive.Reader, size int64) {
	s := &b.Status
	s.ObservedGeneration = b.Generation
	s.Size = size
	s.Key = r.KeyID
	s.Taken = new(metav1.NewMicroTime(r.Taken))
	s.Version, s.ClusterID, s.ClusterSpec = r.Version, r.ID, r.Spec
	setExpiry(b)
	condition.Set(&s.Conditions, b.Generation, "stored; the contents of volumes are not included")
}

// setExpiry counts from the object's creation, so that an old last backup is not deleted as soon as it is imported.
func setExpiry(b *v1.Backup) {
	if b.Spec.Reason == v1.BackupDeletion && b.Status.Expires == nil {
		b.Status.Expires = new(metav1.NewTime(b.CreationTimestamp.Add(schedule.KeptAfterDeletion)))
	}
}

func (m *Manager) setReadyCondition(ctx context.Context, b *v1.Backup, ready condition.Step) error {
	before := b.Status.DeepCopy()
	b.Status.ObservedGeneration = b.Generation
	condition.Set(&b.Status.Conditions, b.Generation, "", ready)
	if !ready.Stalled && equality.Semantic.DeepEqual(*before, b.Status) {
		return nil
	}
	return m.Management.Status().Update(ctx, b)
}

func (m *Manager) remove(ctx context.Context, b *v1.Backup) (requeueAfter time.Duration, err error) {
	if !controllerutil.ContainsFinalizer(b, v1.Finalizer) {
		return 0, nil
	}
	if b.Status.Store != "" {
		// Even a forced deletion tries this, because a file without a Backup object would count against no quota.
		err := deleteFileStep.Run(func() error { return m.deleteFile(ctx, b) })
		if err != nil && (b.Annotations[v1.ForceAnnotation] == "true" || m.blocksProjectDeletion(ctx, b)) {
			slog.Warn("leaving a backup's file in its store", "file", fileOf(b).String(), "error", err)
		} else if err != nil {
			why := fmt.Sprintf("cannot delete its file: %v", err)
			return 10 * time.Second, m.setReadyCondition(ctx, b, condition.Stalled(v1.ConditionReady, v1.ReasonCannotRemove, why))
		}
	}
	controllerutil.RemoveFinalizer(b, v1.Finalizer)
	return 0, deleteObjectStep.Run(func() error { return m.Management.Update(ctx, b) })
}

// blocksProjectDeletion reports whether a project's deletion waits for this automatic backup.
func (m *Manager) blocksProjectDeletion(ctx context.Context, b *v1.Backup) bool {
	var project v1.Project
	return b.Status.Expires != nil && m.Management.Get(ctx, client.ObjectKey{Name: b.Namespace}, &project) == nil &&
		project.DeletionTimestamp != nil
}

func (m *Manager) deleteFile(ctx context.Context, b *v1.Backup) error {
	b = b.DeepCopy()
	return m.runOnStore(ctx, b, func(ctx context.Context) error {
		from, err := m.storeOf(ctx, b)
		if err != nil {
			return err
		}
		return from.Delete(ctx, fileOf(b).String())
	})
}
