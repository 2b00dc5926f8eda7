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
	finalizerStep  = crashpoint.Declare("backup", "finalizer")
	recordStep     = crashpoint.Declare("backup", "record-store")
	storeStep      = crashpoint.Declare("backup", "store")
	readyStep      = crashpoint.Declare("backup", "ready")
	deleteFileStep = crashpoint.Declare("backup", "delete-file")
	dropRecordStep = crashpoint.Declare("backup", "delete-record")
)

// patience is how long a control plane that is starting is waited for.
const patience = time.Minute

var (
	// errNotYet marks a failure that passes by itself.
	errNotYet = errors.New("the control plane does not answer")
	// errUnreadable marks a failure of the data that was to be backed up.
	errUnreadable = errors.New("the data cannot be read")
)

func isStoreFailure(err error) bool {
	return err != nil && !errors.Is(err, errNotYet) && !errors.Is(err, errUnreadable) && !management.Overtaken(err)
}

// Reconcile implements reconcile.Reconciler, for Backups.
func (k *Keeper) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	b := &v1.Backup{}
	// A stale record would have a failed backup tried twice.
	if err := k.Records.Fresh.Get(ctx, req.NamespacedName, b); err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	run := k.converge
	if b.DeletionTimestamp != nil {
		run = k.remove
	}
	again, err := run(ctx, b)
	if management.Overtaken(err) {
		return reconcile.Result{RequeueAfter: 100 * time.Millisecond}, nil
	}
	return reconcile.Result{RequeueAfter: again}, err
}

func (k *Keeper) converge(ctx context.Context, b *v1.Backup) (again time.Duration, err error) {
	if schedule.Stored(b) {
		return 0, nil
	}
	failure := meta.FindStatusCondition(b.Status.Conditions, v1.ConditionStalled)
	if failure != nil && !k.stillWanted(ctx, b) {
		return 0, nil
	}
	if err := k.addFinalizer(ctx, b); err != nil {
		return 0, err
	}
	// One at a time in a project, so that its quota holds and it cannot take every worker.
	queue := b.Namespace
	if IsLast(b) {
		queue += "/last" // It has no quota, and a deletion must not wait for another cluster's long backup.
	}
	if _, busy := k.copying.LoadOrStore(queue, true); busy {
		return 250 * time.Millisecond, nil
	}
	defer k.copying.Delete(queue)
	working, done := k.Records.Work(ctx, string(b.UID))
	defer done()
	err = k.ensureFile(working, b)
	if IsLast(b) && b.Status.Store != defaultStoreID && isStoreFailure(err) {
		// The cluster's data is about to go, so any copy is better than none.
		slog.Warn("keeping a last backup in the default store", "project", b.Namespace, "name", b.Name, "error", err)
		note := fmt.Sprintf("stored in the default store, since the chosen one failed: %v", err)
		b.Status.Store = defaultStoreID
		if err = k.Records.Status().Update(working, b); err == nil {
			err = k.ensureFile(working, b)
		}
		if err == nil {
			condition.Set(&b.Status.Conditions, b.Generation, note)
		}
	}
	switch {
	case err == nil:
		slog.Info("backup stored", "project", b.Namespace, "name", b.Name, "bytes", b.Status.Size)
		return 0, readyStep.Run(func() error { return k.Records.Status().Update(ctx, b) })
	case working.Err() != nil:
		return 0, working.Err()
	case management.Overtaken(err):
		return 0, err
	case errors.Is(err, errNotYet) && failure == nil && k.Clock.Since(k.sinceStart(b.CreationTimestamp.Time)) < patience:
		return 500 * time.Millisecond, k.report(ctx, b, condition.Pending(v1.ConditionReady, "Waiting", "waiting for the control plane"))
	}
	if failure == nil {
		slog.Warn("a backup failed", "project", b.Namespace, "name", b.Name, "error", err)
	}
	reason := "Failed"
	if errors.Is(err, errUnreadable) || errors.Is(err, errNotYet) {
		reason = v1.ReasonDataUnreadable
	}
	b.Status.Store = "" // Nothing is there, and another attempt takes the store of its own time.
	return min(max(k.Clock.Since(b.CreationTimestamp.Time)/4, 5*time.Second), 10*time.Minute),
		k.report(ctx, b, condition.Stalled(v1.ConditionReady, reason, err.Error()))
}

func (k *Keeper) addFinalizer(ctx context.Context, b *v1.Backup) error {
	if !controllerutil.AddFinalizer(b, v1.Finalizer) {
		return nil
	}
	return finalizerStep.Run(func() error { return k.Records.Update(ctx, b) })
}

// stillWanted tells whether to try a failed backup again. The others were to show the moment at which they were asked for.
func (k *Keeper) stillWanted(ctx context.Context, b *v1.Backup) bool {
	if !slices.Contains([]v1.BackupReason{v1.BackupSchedule, v1.BackupRotation, v1.BackupChange}, b.Spec.Reason) {
		return false
	}
	c := &v1.Cluster{}
	return b.OfManagement() || k.Records.Get(ctx, client.ObjectKey{Namespace: b.Namespace, Name: b.Spec.Cluster}, c) == nil && b.BelongsTo(c)
}

// ensureFile fills in the status, and leaves it to be saved.
func (k *Keeper) ensureFile(ctx context.Context, b *v1.Backup) error {
	s, err := k.change(ctx, func(*settings) error { return nil })
	if err != nil {
		return err
	}
	if b.Status.Store == "" {
		setExpiry(b)
		if b.Status.Store = store.ID(s.Stores[0]); len(b.Status.Conditions) == 0 {
			condition.Set(&b.Status.Conditions, b.Generation, "", condition.Pending(v1.ConditionReady, "Copying", "copying etcd to the store"))
		}
		if err := recordStep.Run(func() error { return k.Records.Status().Update(ctx, b) }); err != nil {
			return err
		}
	}
	id := b.Status.Store
	to, err := callStore(ctx, k, b, func(ctx context.Context) (store.Store, error) { return k.store(ctx, s, id) })
	if err != nil {
		return err
	}
	// A file is there whole or not at all.
	err = k.describeFile(ctx, b, to, s.keys)
	if errors.Is(err, store.ErrMissing) && b.Spec.ImportID == "" {
		if err := storeStep.Run(func() error { return k.take(ctx, b, to, s.keys[0]) }); err != nil {
			return err
		}
		err = k.describeFile(ctx, b, to, s.keys)
	}
	return err
}

func (k *Keeper) describeFile(ctx context.Context, b *v1.Backup, in store.Store, keys []archive.Key) error {
	described := b.DeepCopy()
	err := k.runOnStore(ctx, b, func(ctx context.Context) error {
		r, size, err := fileOf(described).open(ctx, in, keys)
		if err != nil {
			return err
		}
		describe(described, r, size)
		return r.Close()
	})
	if err == nil {
		b.Status = described.Status
	}
	return err
}

// describe makes a Backup's status that of its file.
func describe(b *v1.Backup, r *archive.Reader, size int64) {
	s := &b.Status
	s.ObservedGeneration, s.Size, s.Key, s.Taken = b.Generation, size, r.KeyID, new(metav1.NewMicroTime(r.Taken))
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

func (k *Keeper) report(ctx context.Context, b *v1.Backup, verdict condition.Step) error {
	before := b.Status.DeepCopy()
	b.Status.ObservedGeneration = b.Generation
	condition.Set(&b.Status.Conditions, b.Generation, "", verdict)
	if !verdict.Stalled && equality.Semantic.DeepEqual(*before, b.Status) {
		return nil
	}
	return k.Records.Status().Update(ctx, b)
}

func (k *Keeper) remove(ctx context.Context, b *v1.Backup) (again time.Duration, err error) {
	if !controllerutil.ContainsFinalizer(b, v1.Finalizer) {
		return 0, nil
	}
	if b.Status.Store != "" {
		// Even a forced deletion tries: a file with no record would count against no quota.
		err := deleteFileStep.Run(func() error { return k.deleteFile(ctx, b) })
		if err != nil && (b.Annotations[v1.ForceAnnotation] == "true" || k.holdsUpProject(ctx, b)) {
			slog.Warn("leaving a backup's file in its store", "file", fileOf(b).String(), "error", err)
		} else if err != nil {
			why := fmt.Sprintf("cannot delete its file: %v", err)
			return 10 * time.Second, k.report(ctx, b, condition.Stalled(v1.ConditionReady, v1.ReasonCannotRemove, why))
		}
	}
	controllerutil.RemoveFinalizer(b, v1.Finalizer)
	return 0, dropRecordStep.Run(func() error { return k.Records.Update(ctx, b) })
}

// holdsUpProject reports whether a project's deletion waits for a backup that nobody asked for.
func (k *Keeper) holdsUpProject(ctx context.Context, b *v1.Backup) bool {
	var project v1.Project
	return b.Status.Expires != nil && k.Records.Get(ctx, client.ObjectKey{Name: b.Namespace}, &project) == nil && project.DeletionTimestamp != nil
}

func (k *Keeper) deleteFile(ctx context.Context, b *v1.Backup) error {
	b = b.DeepCopy()
	return k.runOnStore(ctx, b, func(ctx context.Context) error {
		from, err := k.storeOf(ctx, b)
		if err != nil {
			return err
		}
		return from.Delete(ctx, fileOf(b).String())
	})
}
