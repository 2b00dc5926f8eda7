package backup

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/backup/schedule"
	"github.com/wetdock/wetdock/internal/records"
	"github.com/wetdock/wetdock/internal/step"
)

var (
	scheduleStep = step.Declare("backup", "schedule")
	pruneStep    = step.Declare("backup", "prune")
)

// Management is the request by which Routine attends to the management data.
var Management = reconcile.Request{NamespacedName: client.ObjectKey{Namespace: v1.SystemNamespace, Name: v1.ManagementData}}

// Routine asks for a cluster's scheduled backups, and deletes those that it no longer keeps.
func (k *Keeper) Routine(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	attend := k.attendCluster
	if req == Management {
		attend = k.attendManagement
	}
	coming, err := attend(ctx, req.NamespacedName)
	switch {
	case records.Overtaken(err):
		return reconcile.Result{RequeueAfter: 100 * time.Millisecond}, nil
	case err != nil, coming == nil:
		return reconcile.Result{}, err
	}
	// Timers stand still while a host sleeps.
	return reconcile.Result{RequeueAfter: min(max(time.Until(coming.Due.Time), 100*time.Millisecond), time.Minute)}, nil
}

func (k *Keeper) attendCluster(ctx context.Context, key client.ObjectKey) (*v1.ComingBackup, error) {
	c := &v1.Cluster{}
	if err := k.Records.Get(ctx, key, c); err != nil || c.Status.Accepted == nil || c.DeletionTimestamp != nil {
		return nil, client.IgnoreNotFound(err)
	}
	if op := c.Status.Operation(); c.Status.Stopped || op != nil && op.Type == v1.OperationRestore {
		return nil, nil // What falls due meanwhile is made afterwards.
	}
	policy := c.Status.Accepted.Backups
	coming, err := k.askIfDue(ctx, key, policy, c.Status.ComingBackup)
	if err == nil && coming != c.Status.ComingBackup {
		c.Status.ComingBackup = coming
		err = k.Records.Status().Update(ctx, c)
	}
	return coming, errors.Join(err, k.prune(ctx, key, c.Status.ID, policy))
}

func (k *Keeper) attendManagement(ctx context.Context, key client.ObjectKey) (*v1.ComingBackup, error) {
	s, err := k.read(ctx)
	if err == nil && (s.Management.Schedule != "" || s.Coming != nil) {
		s, err = k.change(ctx, func(s *settings) (err error) {
			s.Coming, err = k.askIfDue(ctx, key, s.Management, s.Coming)
			return err
		})
	}
	if err != nil {
		return nil, err
	}
	return s.Coming, k.prune(ctx, key, k.ServiceID, s.Management)
}

// askIfDue returns the backup that comes next. The name follows from the time, so a repeat asks for nothing new.
func (k *Keeper) askIfDue(ctx context.Context, cluster client.ObjectKey, policy v1.BackupPolicy, coming *v1.ComingBackup) (*v1.ComingBackup, error) {
	due, then := schedule.Advance(policy.Schedule, coming, time.Now())
	if !due {
		return then, nil
	}
	return then, scheduleStep.Run(func() error {
		return client.IgnoreAlreadyExists(k.Records.Create(ctx, &v1.Backup{
			ObjectMeta: metav1.ObjectMeta{Namespace: cluster.Namespace, Name: schedule.Name(cluster.Name, coming.Due.Time)},
			Spec:       v1.BackupSpec{Cluster: cluster.Name, Reason: v1.BackupSchedule},
		}))
	})
}

// prune leaves the backups of an earlier cluster of that name alone.
func (k *Keeper) prune(ctx context.Context, cluster client.ObjectKey, id string, policy v1.BackupPolicy) error {
	var all v1.BackupList
	if err := k.Records.List(ctx, &all, client.InNamespace(cluster.Namespace)); err != nil {
		return err
	}
	own := slices.DeleteFunc(all.Items, func(b v1.Backup) bool {
		return b.Spec.Cluster != cluster.Name || b.Status.ClusterID != "" && b.Status.ClusterID != id
	})
	for _, b := range schedule.Surplus(own, policy) {
		slog.Info("deleting a backup that is no longer kept", "project", b.Namespace, "name", b.Name)
		err := pruneStep.Run(func() error {
			return client.IgnoreNotFound(k.Records.Delete(ctx, &b, client.Preconditions{UID: &b.UID, ResourceVersion: &b.ResourceVersion}))
		})
		if err != nil {
			return err
		}
	}
	return nil
}
