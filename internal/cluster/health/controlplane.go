// Package health probes a cluster's control plane and DNS, and sums up its machines, as conditions of the Cluster.
package health

import (
	"context"
	"log/slog"
	"regexp"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/utils/clock"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/cluster/controlplane"
	"github.com/wetdock/wetdock/internal/cluster/etcdquota"
	"github.com/wetdock/wetdock/internal/kube/condition"
	"github.com/wetdock/wetdock/internal/linux/supervise"
	"github.com/wetdock/wetdock/internal/management"
)

// Check is one round of health checks of a cluster.
type Check struct {
	Cluster  *v1.Cluster
	Ranges   management.Ranges
	Machines []v1.Machine
	Plane    controlplane.State
	Etcd     *etcdquota.Enforcer
	Clock    clock.PassiveClock
}

// timeout is generous for a check that passed last time, so that a busy host raises no false alarm.
// It is short for one that has yet to pass, since the reconciliation can do nothing else while it waits.
func (h *Check) timeout(kind string) time.Duration {
	if condition.Of(h.Cluster.Status.Conditions, kind).LastDone() {
		return 5 * time.Second
	}
	if condition.NextCheck(h.Cluster.Status.Conditions, time.Now()) < 500*time.Millisecond {
		return 500 * time.Millisecond
	}
	return 3 * time.Second
}

// ControlPlane probes the API server and etcd. startErr is the failure to start them, if any.
// It calls syncAddons as soon as there is an API server to keep them in.
func (h *Check) ControlPlane(ctx context.Context, startErr error, syncAddons func(context.Context) error) condition.Step {
	const kind = v1.ConditionControlPlaneReady
	c, api, report := h.Cluster, h.Plane.Client, h.Plane.Report
	if o := report.Obstacle; o.Reason != "" {
		return condition.Step{Type: kind, Stalled: o.Final, Reason: o.Reason, Message: o.Message}
	}
	if startErr != nil {
		return condition.Pending(kind, v1.ReasonCannotStart, startErr.Error())
	}
	failing := func(reason v1.Reason, message string) condition.Step {
		if failure := supervise.FirstFailure(report.Programs); failure != nil {
			return condition.Pending(kind, v1.ReasonProgramFails, failure.Error()+"; see wetdock cluster logs "+c.Name+" "+failure.Name)
		}
		return condition.Pending(kind, reason, message)
	}

	if err := api.Probe(ctx, "/readyz", h.timeout(kind)); err != nil {
		slog.Debug("API server not ready", "cluster", c.Name, "error", err)
		if store, _ := h.Etcd.Enforce(ctx, c, h.Plane, 500*time.Millisecond, false); !store.Done {
			return store
		}
		return failing(whyNotReady(c, err))
	}
	store, err := h.Etcd.Enforce(ctx, c, h.Plane, h.timeout(kind), true)
	if !store.Done && store.Reason != v1.ReasonEtcdFull {
		return store
	}
	if err != nil {
		return failing(v1.ReasonEtcdNotReady, "etcd does not answer; see wetdock cluster logs "+c.Name+" etcd")
	}
	if err := api.Watch(ctx, h.timeout(kind)); err != nil {
		return failing(v1.ReasonStarting, err.Error())
	}
	// A full etcd needs its add-ons too: deleting a namespace waits for every APIService to answer.
	err = syncAddons(ctx)
	if !store.Done {
		return store
	}
	if err != nil {
		return failing(v1.ReasonAddonsFail, err.Error())
	}
	for _, program := range report.Programs {
		if !program.Running || program.Suspended || (program.Failures > 1 && h.Clock.Since(program.Since) < 5*time.Second) {
			return failing(v1.ReasonStarting, "waiting for "+program.Name)
		}
	}
	if report.Replacing {
		return failing(v1.ReasonReplacing, "waiting for the new API server, while the old one serves")
	}
	// Pods are refused until the controller manager has created this account. It needs checking only once.
	if !condition.Of(c.Status.Conditions, kind).Done {
		if err := api.Probe(ctx, "/api/v1/namespaces/default/serviceaccounts/default", h.timeout(kind)); err != nil {
			return failing(v1.ReasonStarting, "waiting for the controllers")
		}
	}
	return condition.Done(kind, v1.ReasonServing, "the API server serves")
}

// failedCheck finds the check that /readyz complains of, such as etcd. It does not match the start-up hooks.
var failedCheck = regexp.MustCompile(`\[-\]([\w-]+) failed`)

// whyNotReady gives a new API server a minute to start before it calls that a failure.
func whyNotReady(c *v1.Cluster, probe error) (v1.Reason, string) {
	const starting = "waiting for the API server"
	was := meta.FindStatusCondition(c.Status.Conditions, v1.ConditionControlPlaneReady)
	if was == nil || v1.Reason(was.Reason) == v1.ReasonApplying ||
		v1.Reason(was.Reason) == v1.ReasonAPIServerStarting && time.Since(was.LastTransitionTime.Time) < time.Minute {
		return v1.ReasonAPIServerStarting, starting
	}
	why := "the API server does not answer"
	if check := failedCheck.FindStringSubmatch(probe.Error()); check != nil && check[1] == "shutdown" {
		return v1.ReasonAPIServerStarting, starting // It has handed over to its successor.
	} else if check != nil {
		why = "the API server fails its check of " + check[1]
	}
	return v1.ReasonAPIServerNotReady, why + "; see wetdock cluster logs " + c.Name
}
