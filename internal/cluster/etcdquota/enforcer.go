// Package etcdquota keeps each etcd within its quota: it defragments it, and lets users delete objects once it is full.
package etcdquota

import (
	"context"
	"time"

	"k8s.io/utils/clock"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/cluster/controlplane"
	"github.com/wetdock/wetdock/internal/clusterclient"
	"github.com/wetdock/wetdock/internal/kube/condition"
	"github.com/wetdock/wetdock/internal/linux/supervise"
	"github.com/wetdock/wetdock/internal/management"
	"github.com/wetdock/wetdock/internal/plane"
)

// Config is what an Enforcer depends on.
type Config struct {
	Management *management.Client
	Runner     plane.Runner
	Clock      clock.PassiveClock
	// CheckGrowth returns why a cluster's etcd must not grow, as on a host whose shared disk is nearly full.
	CheckGrowth func(clusterID string) error
}

// Enforcer enforces the etcd quotas of all clusters.
type Enforcer struct{ Config }

// New returns an Enforcer.
func New(config Config) *Enforcer { return &Enforcer{config} }

// enforcement is one call of Enforce.
type enforcement struct {
	*Enforcer
	cluster  *v1.Cluster
	client   *clusterclient.Client
	programs []supervise.Status
}

// Enforce detects an etcd that serves reads but refuses writes, which /readyz misses, and takes the next step to recover it.
// It changes c's status. serving is whether the API server is ready. It returns an error if etcd does not answer.
func (e *Enforcer) Enforce(
	ctx context.Context, c *v1.Cluster, p controlplane.State, timeout time.Duration, serving bool,
) (condition.Step, error) {
	const kind = v1.ConditionControlPlaneReady
	shortCtx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	status, err := e.Runner.Etcd(c.Status.ID).Status(shortCtx)
	switch {
	case err != nil:
		return condition.Done(kind, "", ""), err
	case status.Corrupt():
		return condition.Stalled(kind, v1.ReasonEtcdDamaged, "etcd has found its data damaged; see wetdock cluster logs "+c.Name+" etcd"), nil
	}
	call := &enforcement{Enforcer: e, cluster: c, client: p.Client, programs: p.Report.Programs}
	// The operator's own clusters may use the host's reserve.
	if c.Namespace != v1.DefaultProject {
		if why := e.CheckGrowth(c.Status.ID); why != nil {
			return call.refuseGrowth(shortCtx, status, why), nil
		}
	}
	return call.enforceQuota(ctx, status, serving), nil
}
