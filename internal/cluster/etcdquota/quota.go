package etcdquota

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/kube/condition"
	"github.com/wetdock/wetdock/internal/linux/supervise"
	"github.com/wetdock/wetdock/internal/plane"
	"github.com/wetdock/wetdock/internal/plane/etcd"
)

// At its quota, etcd refuses every write, including those that delete a pod or a namespace and the nodes' heartbeats.
// So the service restarts it with a higher limit, and an admission policy refuses new objects until it fits its quota again.
//
// Before etcd takes writes again, the controller manager is restarted. It would otherwise blame the nodes for the
// heartbeats that etcd has refused, and mark them and their pods as not ready.
const (
	// minEtcdHeadroom is the least that the limit is raised by. A large etcd gets a quarter of its quota.
	minEtcdHeadroom = 32 << 20
	// A restart of the controller manager is awaited for restartWait. It stays valid for restartValid, which leaves the
	// kubelets time to report within the node controller's grace period of at least 40 s.
	restartWait  = 10 * time.Second
	restartValid = 25 * time.Second
)

type etcdAction string

const (
	etcdHealthy            etcdAction = "healthy"
	etcdWait               etcdAction = "wait"
	etcdRestartControllers etcdAction = "restart the controllers"
	etcdMakeSpace          etcdAction = "make space"
	etcdAllowWrites        etcdAction = "allow writes"
	etcdRefuseNewObjects   etcdAction = "refuse new objects"
	etcdRestoreLimit       etcdAction = "restore the limit"
	etcdExhausted          etcdAction = "exhausted"
)

// decideEtcd chooses the next step for an etcd that should stay within quota.
func decideEtcd(s etcd.Status, quota int64, done v1.EtcdStatus, programs []supervise.Status, now time.Time) etcdAction {
	raised, sinceRestart := done.RaisedLimit > 0, now.Sub(done.ControllersRestartedAt.Time)
	oldControllers := slices.ContainsFunc(programs, func(p supervise.Status) bool {
		return p.Name == plane.ControllerManager && p.Running && p.Since.Before(done.ControllersRestartedAt.Time)
	})
	switch {
	case !s.Full() && !raised:
		return etcdHealthy
	case !s.Full() && s.Fits(quota):
		return etcdRestoreLimit
	case !s.Full():
		return etcdRefuseNewObjects
	case s.Quota < done.RaisedLimit:
		return etcdWait
	case raised && !s.Fits(s.Quota):
		return etcdExhausted
	case sinceRestart > restartValid || sinceRestart < -restartValid:
		return etcdRestartControllers
	case !s.Fits(s.Quota):
		return etcdMakeSpace
	case !oldControllers || sinceRestart > restartWait:
		return etcdAllowWrites
	}
	return etcdWait
}

// raisedLimit starts from the database's size if that is larger, as it is after the quota was lowered.
func raisedLimit(s etcd.Status, quota int64) int64 {
	size := max(s.Size, quota)
	return size + max(minEtcdHeadroom, size/4)
}

// enforceQuota takes the next step for an etcd that is or was full. serving reports whether the API server is ready.
func (e *enforcement) enforceQuota(ctx context.Context, s etcd.Status, serving bool) condition.Step {
	const kind = v1.ConditionControlPlaneReady
	ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	state, quota := &e.cluster.Status.Etcd, e.cluster.Status.Accepted.Etcd.QuotaBytes()
	if s.Full() || state.RaisedLimit > 0 {
		s = e.fullestMember(ctx, s)
	}
	step := condition.Pending(kind, v1.ReasonEtcdRecovering, "etcd is being compacted or restarted, and takes writes again in a few seconds")
	full := func(advice string) condition.Step {
		return condition.Pending(kind, v1.ReasonEtcdFull, fmt.Sprintf("etcd has reached its quota of %d MiB, %s, or raise spec.etcd.quota", quota>>20, advice))
	}
	var err error
	switch decideEtcd(s, quota, *state, e.programs, e.Clock.Now()) {
	case etcdHealthy:
		// A restored backup may contain the policy too, so this checks for it whenever the control plane was not ready.
		lifted := true
		if serving && !condition.Of(e.cluster.Status.Conditions, kind).Done {
			lifted, err = e.allowNewObjects(ctx, s, quota)
		}
		if lifted {
			return condition.Done(kind, "", "")
		}
	case etcdWait:
	case etcdRestartControllers:
		state.ControllersRestartedAt = metav1.NewTime(e.Clock.Now()).Rfc3339Copy()
	case etcdMakeSpace:
		err = e.makeSpace(ctx, quota)
	case etcdRestoreLimit:
		state.RaisedLimit = 0
	case etcdAllowWrites:
		err = e.allowWrites(ctx, s)
	case etcdRefuseNewObjects:
		// An API server may take writes before it is ready again, as it does after a restart of etcd.
		err = applyQuotaPolicy(ctx, e.client)
		if !serving {
			return condition.Done(kind, "", "") // The API server's failure matters more.
		}
		step = full("so the cluster refuses new objects until it is below 90% of that; delete objects that you do not need")
	case etcdExhausted:
		step = full("and has used up the extra space for deletions too, so it takes no writes; delete large ConfigMaps or Secrets, which needs none")
	}
	if err != nil && ctx.Err() == nil {
		slog.Warn("cannot enforce the quota of a cluster's etcd", "cluster", e.cluster.Name, "error", err)
	}
	return step
}

// refuseGrowth stops an etcd that grows into the host's reserve. It uses etcd's alarm, since the cluster's admin can get around
// an admission policy. Once there is space again, enforceQuota clears the alarm as it does any other.
func (e *enforcement) refuseGrowth(ctx context.Context, s etcd.Status, why error) condition.Step {
	if !s.Full() {
		if err := e.Runner.Etcd(e.cluster.Status.ID).RefuseWrites(ctx, s.Header.MemberID); err != nil {
			slog.Warn("cannot stop a cluster's etcd from growing", "cluster", e.cluster.Name, "error", err)
		}
	}
	return condition.Pending(v1.ConditionControlPlaneReady, v1.ReasonEtcdFull, "the cluster takes no writes, since its etcd must not grow: "+why.Error())
}

// fullestMember combines the largest size and the lowest limit of etcd's members, since any of them can raise the alarm.
func (e *enforcement) fullestMember(ctx context.Context, s etcd.Status) etcd.Status {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	for _, member := range e.Runner.EtcdMembers(ctx, e.cluster.Status.ID) {
		if other, err := member.Etcd.Status(ctx); err == nil {
			s.Size, s.Quota = max(s.Size, other.Size), min(s.Quota, other.Quota)
		}
	}
	return s
}

// makeSpace raises the limit only if compacting and defragmenting are not enough, which spares etcd two restarts.
func (e *enforcement) makeSpace(ctx context.Context, quota int64) error {
	var errs []error
	for _, member := range e.Runner.EtcdMembers(ctx, e.cluster.Status.ID) {
		errs = append(errs, member.Etcd.Minimize(ctx, quota, member.Free))
	}
	s, err := e.Runner.Etcd(e.cluster.Status.ID).Status(ctx)
	if err != nil {
		return err // A large one is still being defragmented.
	}
	s = e.fullestMember(ctx, s)
	if !s.Fits(s.Quota) {
		e.cluster.Status.Etcd.RaisedLimit = raisedLimit(s, quota)
	}
	return errors.Join(errs...)
}

// allowWrites clears etcd's alarm. With a raised limit, it does so permanently only once the policy is in force,
// since whoever has filled etcd would use up the headroom within seconds.
func (e *enforcement) allowWrites(ctx context.Context, s etcd.Status) error {
	store := e.Runner.Etcd(e.cluster.Status.ID)
	if e.cluster.Status.Etcd.RaisedLimit == 0 || !e.canEnforcePolicy(ctx) {
		return store.AllowWrites(ctx)
	}
	// These reads also show that the API server has reconnected to etcd, so that storing the policy takes only a moment.
	policy, binding, err := findQuotaPolicy(ctx, e.client)
	if err != nil {
		return err
	}
	if !policy || !binding {
		if err := store.AllowWrites(ctx); err != nil {
			return err
		}
		if err := errors.Join(applyQuotaPolicy(ctx, e.client), store.RefuseWrites(ctx, s.Header.MemberID)); err != nil {
			return err
		}
	}
	if !awaitQuotaPolicy(ctx, e.client, true) {
		return errors.New("the API server does not enforce the policy " + quotaPolicyName + " yet")
	}
	return store.AllowWrites(ctx)
}

// canEnforcePolicy is false for an API server that has the plugin turned off, or that may need writes to start at all.
func (e *enforcement) canEnforcePolicy(ctx context.Context) bool {
	if slices.Contains(e.cluster.Status.Accepted.AdmissionPlugins.Disable, "ValidatingAdmissionPolicy") {
		return false
	}
	status, err := e.client.Gateway.Status(ctx)
	return err != nil || !status.APIStarting
}

// allowNewObjects removes the policy, but not before etcd itself enforces the quota again.
func (e *enforcement) allowNewObjects(ctx context.Context, s etcd.Status, quota int64) (done bool, err error) {
	policy, binding, err := findQuotaPolicy(ctx, e.client)
	if err != nil || !policy && !binding {
		return err == nil, err
	}
	if e.fullestMember(ctx, s).Quota > quota {
		return false, nil
	}
	err = removeQuotaPolicy(ctx, e.client)
	return err == nil, err
}
