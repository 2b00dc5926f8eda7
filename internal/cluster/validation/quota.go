package validation

import (
	"context"
	"fmt"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/auth/project"
	"github.com/wetdock/wetdock/internal/wire"
)

// checkQuota checks a spec against its project's quota and host ports. A namespace without a Project belongs to the operator.
func (v *Validator) checkQuota(ctx context.Context, c *v1.Cluster) error {
	p := &v1.Project{}
	if err := v.Management.Get(ctx, client.ObjectKey{Name: c.Namespace}, p); err != nil {
		return client.IgnoreNotFound(err)
	}
	for _, pull := range project.PullEndpoints(&c.Spec) {
		// The host's other names are not resolved here. The edge keeps their ports closed anyway.
		if c.Spec.Nodes > 0 && strings.EqualFold(pull.Host, wire.HostName) && !project.MayReachHostPort([]v1.Project{*p}, p.Name, pull.Port) {
			return fmt.Errorf("spec.registries or spec.proxy names port %d of the service's host, which the project was not granted; "+
				"have the operator run: wetdock project set %s --host-ports %[1]d", pull.Port, p.Name)
		}
	}
	var clusters v1.ClusterList
	if quota := p.Spec.Quota; quota.Clusters != nil || quota.LocalNodes != nil {
		if err := v.Management.APIReader.List(ctx, &clusters, client.InNamespace(c.Namespace)); err != nil {
			return err
		}
	}
	return project.Admit(p, c, clusters.Items)
}
