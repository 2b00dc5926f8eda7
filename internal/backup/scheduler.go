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

// ManagementRequest is the request that makes ReconcileSchedule handle the management data.
var ManagementRequest = reconcile.Request{NamespacedName: client.ObjectKey{Namespace: v1.SystemNamespace, Name: v1.ManagementData}}

// ReconcileSchedule requests a cluster's scheduled backups, and deletes those that its policy no longer keeps.
func (m *Manager) ReconcileSchedule(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	run := m.scheduleCluster
	if req == ManagementRequest {
		run = m.scheduleManagement
	}
	return m.requeueAt(run(ctx, req.NamespacedName, m.Clock.Now()))
}

// requeueAt treats a zero time as never.
func (m *Manager) requeueAt(next time.Time, err error) (reconcile.Result, error) {
	switch {
	case management.IsStale(err):
		return reconcile.Result{RequeueAfter: 100 * time.Millisecond}, nil
	case err != nil, next.IsZero():
		return reconcile.Result{}, err
	}
	// The delay is capped because timers stop while a host sleeps.
	return reconcile.Result{RequeueAfter: min(max(next.Sub(m.Clock.Now()), 100*time.Millisecond), time.Minute)}, nil
}

func (m *Manager) scheduleCluster(ctx context.Context, key client.ObjectKey, now time.Time) (next time.Time, err error) {
	c := &v1.Cluster{}
	if err := m.Management.Get(ctx, key, c); err != nil || c.Status.Accepted == nil || c.DeletionTimestamp != nil {
		return next, client.IgnoreNotFound(err)
	}
	all, err := m.list(ctx, key)
	if op := c.Status.Operation(); err != nil || op != nil && op.Type == v1.OperationRestore || schedule.IdleSinceBackup(c, all) {
		return next, err // A backup that falls due in the meantime is taken afterwards.
	}
	policy := c.Status.Accepted.Backups
	coming, err := m.requestIfDue(ctx, key, c.Name, schedule.ForCluster(c, policy), c.Status.ComingBackup, now)
	if err == nil && coming != c.Status.ComingBackup {
		c.Status.ComingBackup = coming
		err = m.Management.Status().Update(ctx, c)
	}
	if coming != nil {
		next = coming.Due.Time
	}
	return next, errors.Join(err, m.prune(ctx, key, c.Status.ID, policy))
}

func (m *Manager) scheduleManagement(ctx context.Context, key client.ObjectKey, now time.Time) (next time.Time, err error) {
	s, err := m.readSettings(ctx)
	if err != nil {
		return next, err
	}
	policy := func(s *settings) v1.BackupPolicy { return schedule.ForManagement(m.ServiceID, s.Management) }
	if _, following := schedule.Advance(policy(&s).Schedule, s.Coming, now); following != s.Coming {
		s, err = m.updateSettings(ctx, func(s *settings) (err error) {
			prefix := v1.ManagementData
			if s.Management.Schedule == "" {
				prefix = schedule.HourlyPrefix
			}
			s.Coming, err = m.requestIfDue(ctx, key, prefix, policy(s), s.Coming, now)
			return err
		})
	}
	if err != nil || s.Coming == nil {
		return next, err
	}
	next, err = m.backUpChanges(ctx, s, now)
	if next.IsZero() || s.Coming.Due.Time.Before(next) {
		next = s.Coming.Due.Time
	}
	return next, errors.Join(err, m.prune(ctx, key, m.ServiceID, v1.BackupPolicy{Schedule: s.Management.Schedule, Keep: policy(&s).Keep}))
}

// requestIfDue requests the coming backup if it is due, and returns the next one. The name
// is derived from the due time, so a repeat requests nothing new.
func (m *Manager) requestIfDue(
	ctx context.Context, cluster client.ObjectKey, prefix string, policy v1.BackupPolicy, coming *v1.ComingBackup, now time.Time,
) (*v1.ComingBackup, error) {
	due, following := schedule.Advance(policy.Schedule, coming, now)
	if !due {
		return following, nil
	}
	return following, m.request(ctx, newBackup(cluster, schedule.Name(prefix, coming.Due.Time), v1.BackupSchedule))
}

func newBackup(cluster client.ObjectKey, name string, reason v1.BackupReason) *v1.Backup {
	return &v1.Backup{
		ObjectMeta: metav1.ObjectMeta{Namespace: cluster.Namespace, Name: name},
		Spec:       v1.BackupSpec{Cluster: cluster.Name, Reason: reason},
	}
}

func (m *Manager) request(ctx context.Context, b *v1.Backup) error {
	return requestStep.Run(func() error { return client.IgnoreAlreadyExists(m.Management.Create(ctx, b)) })
}

// Ensure requests a cluster's backup of this name unless it exists, and returns its current state.
func (m *Manager) Ensure(ctx context.Context, c *v1.Cluster, name string, reason v1.BackupReason) (*v1.Backup, error) {
	b := newBackup(client.ObjectKeyFromObject(c), name, reason)
	err := m.Management.APIReader.Get(ctx, client.ObjectKeyFromObject(b), b)
	if apierrors.IsNotFound(err) {
		return b, m.request(ctx, b)
	}
	if err == nil && (b.Spec.Reason != reason || b.Spec.Cluster != c.Name) {
		err = apierrors.NewAlreadyExists(v1.GroupVersion.WithResource("backups").GroupResource(), name)
	}
	return b, err
}
