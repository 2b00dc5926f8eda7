package loadbalancer

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/base/pki"
	"github.com/wetdock/wetdock/internal/loadbalancer/dataplane"
	"github.com/wetdock/wetdock/internal/wire"
)

func (p *reconciliation) applyRouter(ctx context.Context) error {
	id := p.cluster.Status.ID
	dir := p.Routers.Balancing(p.cluster.Status.ID)
	balancers, err := loadBalancersOf(ctx, p.Management, client.ObjectKeyFromObject(p.cluster))
	if err != nil || p.cluster.Status.Stopped || !p.ranges.Nodes.IsValid() || len(balancers) == 0 && !dir.InUse() {
		return err
	}
	machines, err := p.syncMachines(ctx)
	if err != nil {
		return err
	}
	config := dataplane.Config{ClusterID: id, Block: p.ranges.Nodes, FrontDoor: p.Routers.FrontDoor(), ServiceCA: p.ServiceCA.Bundle()}
	config.Nodes, config.Services = routerBackends(machines, balancers)
	config.Identity, err = p.routerIdentity(dir)
	if err != nil {
		return err
	}
	if err := p.Routers.EnsureRouter(ctx, id, p.ranges.Nodes); err != nil {
		return err
	}
	return dir.Apply(ctx, config)
}

// routerIdentity returns the certificate that identifies a router to the gateway, renewing it if needed. It is a machine
// certificate whose machine id is the cluster's id.
func (p *reconciliation) routerIdentity(dir dataplane.Control) (pki.Pair, error) {
	leaf := pki.Leaf{
		Subject: wire.Identity{ClusterID: p.cluster.Status.ID, MachineID: p.cluster.Status.ID}.Subject(), Lifetime: p.CertificateLife,
	}
	if held := dir.Identity(); p.ServiceCA.Current(held.Cert, leaf, time.Now()) {
		return held, nil
	}
	return p.ServiceCA.Issue(leaf, time.Now())
}

// syncMachines returns the cluster's Machines. It first copies each Node's load balancing state to its Machine, so that
// the state is known while the cluster is down.
func (p *reconciliation) syncMachines(ctx context.Context) ([]v1.Machine, error) {
	machines, err := p.Management.Machines(ctx, p.cluster.Status.ID)
	if err != nil || p.clusterClient == nil {
		return machines, err
	}
	for i := range machines {
		m, node := &machines[i], &corev1.Node{}
		if p.clusterClient.Get(ctx, client.ObjectKey{Name: m.Spec.NodeName}, node) != nil ||
			balancingOf(node) == m.Annotations[v1.BalancingAnnotation] {
			continue
		}
		before := m.DeepCopy()
		delete(m.Annotations, v1.BalancingAnnotation)
		if balancingOf(node) != "" {
			metav1.SetMetaDataAnnotation(&m.ObjectMeta, v1.BalancingAnnotation, balancingOf(node))
		}
		if err := client.IgnoreNotFound(p.Management.Patch(ctx, m, client.MergeFrom(before))); err != nil {
			return nil, err
		}
	}
	return machines, nil
}
