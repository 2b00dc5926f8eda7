package backup

import (
	"context"
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/backup/schedule"
	"github.com/wetdock/wetdock/internal/base/crashpoint"
	"github.com/wetdock/wetdock/internal/management"
)

var requestStep = crashpoint.Declare("backup", "request")

// Management is the request by which Routine attends to the management data.
var Management = reconcile.Request{NamespacedName: client.ObjectKey{Namespace: v1.SystemNamespace, Name: v1.ManagementData}}

// Routine asks for a cluster's scheduled backups, and deletes those that it no longer keeps.
func (k *Keeper) Routine(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	attend := k.attendCluster
	if req == Management {
		attend = k.attendManagement
	}
	return k.requeueAt(attend(ctx, req.NamespacedName, k.Clock.Now()))
}

// requeueAt takes zero for never.
func (k *Keeper) requeueAt(next time.Time, err error) (reconcile.Result, error) {
	switch {
	case management.Overtaken(err):
		return reconcile.Result{RequeueAfter: 100 * time.Millisecond}, nil
	case err != nil, next.IsZero():
		return reconcile.Result{}, err
	}
	// Timers stand still while a host sleeps.
	return reconcile.Result{RequeueAfter: min(max(next.Sub(k.Clock.Now()), 100*time.Millisecond), time.Minute)}, nil
}

func (k *Keeper) attendCluster(ctx context.Context, key client.ObjectKey, now time.Time) (next time.Time, err error) {
	c := &v1.Cluster{}
	if err := k.Records.Get(ctx, key, c); err != nil || c.Status.Accepted == nil || c.DeletionTimestamp != nil {
		return next, client.IgnoreNotFound(err)
	}
	all, err := k.list(ctx, key)
	if op := c.Status.Operation(); err != nil || op != nil && op.Type == v1.OperationRestore || schedule.IdleSinceBackup(c, all) {
		return next, err // What falls due meanwhile is made afterwards.
	}
	policy := c.Status.Accepted.Backups
	coming, err := k.askIfDue(ctx, key, c.Name, schedule.ForCluster(c, policy), c.Status.ComingBackup, now)
	if err == nil && coming != c.Status.ComingBackup {
		c.Status.ComingBackup = coming
		err = k.Records.Status().Update(ctx, c)
	}
	if coming != nil {
		next = coming.Due.Time
	}
	return next, errors.Join(err, k.prune(ctx, key, c.Status.ID, policy))
}

func (k *Keeper) attendManagement(ctx context.Context, key client.ObjectKey, now time.Time) (next time.Time, err error) {
	s, err := k.read(ctx)
	if err != nil {
		return next, err
	}
	policy := func(s *settings) v1.BackupPolicy { return schedule.ForManagement(k.ServiceID, s.Management) }
	if _, then := schedule.Advance(policy(&s).Schedule, s.Coming, now); then != s.Coming {
		s, err = k.change(ctx, func(s *settings) (err error) {
			prefix := v1.ManagementData
			if s.Management.Schedule == "" {
				prefix = schedule.HourlyPrefix
			}
			s.Coming, err = k.askIfDue(ctx, key, prefix, policy(s), s.Coming, now)
			return err
		})
	}
	if err != nil || s.Coming == nil {
		return next, err
	}
	next, err = k.backUpChanges(ctx, s, now)
	if next.IsZero() || s.Coming.Due.Time.Before(next) {
		next = s.Coming.Due.Time
	}
	return next, errors.Join(err, k.prune(ctx, key, k.ServiceID, v1.BackupPolicy{Schedule: s.Management.Schedule, Keep: policy(&s).Keep}))
}

// askIfDue returns the backup that comes next. The name follows from the time, so a repeat asks for nothing new.
func (k *Keeper) askIfDue(ctx context.Context, cluster client.ObjectKey, prefix string, policy v1.BackupPolicy, coming *v1.ComingBackup, now time.Time) (*v1.ComingBackup, error) {
	due, then := schedule.Advance(policy.Schedule, coming, now)
	if !due {
		return then, nil
	}
	return then, k.request(ctx, newBackup(cluster, schedule.Name(prefix, coming.Due.Time), v1.BackupSchedule))
}

func newBackup(cluster client.ObjectKey, name string, reason v1.BackupReason) *v1.Backup {
	return &v1.Backup{ObjectMeta: metav1.ObjectMeta{Namespace: cluster.Namespace, Name: name}, Spec: v1.BackupSpec{Cluster: cluster.Name, Reason: reason}}
}

func (k *Keeper) request(ctx context.Context, b *v1.Backup) error {
	return requestStep.Run(func() error { return client.IgnoreAlreadyExists(k.Records.Create(ctx, b)) })
}

// Ensure asks for a cluster's backup of this name unless it exists, and returns it as it is now.
func (k *Keeper) Ensure(ctx context.Context, c *v1.Cluster, name string, reason v1.BackupReason) (*v1.Backup, error) {
	b := newBackup(client.ObjectKeyFromObject(c), name, reason)
	err := k.Records.Fresh.Get(ctx, client.ObjectKeyFromObject(b), b)
	if apierrors.IsNotFound(err) {
		return b, k.request(ctx, b)
	}
	if err == nil && (b.Spec.Reason != reason || b.Spec.Cluster != c.Name) {
		err = apierrors.NewAlreadyExists(v1.GroupVersion.WithResource("backups").GroupResource(), name)
	}
	return b, err
}
