package loadbalancer

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/management"
)

// outcome is the decision for one Service.
type outcome struct {
	service *corev1.Service
	have    *v1.LoadBalancer // nil if the object does not exist yet
	want    *v1.LoadBalancer // equal to have if nothing changes; nil if the Service gets no object
	refused *refusal
}

func (o outcome) open() bool { return o.want != nil && o.want.Spec.VirtualAddress != "" }

// decide returns an outcome for each Service that wants a load balancer, and the LoadBalancer objects that have no
// Service. The oldest Services come first.
func decide(
	c *v1.Cluster, t tenant, b *allocator, services []*corev1.Service, have []v1.LoadBalancer,
) (outcomes []outcome, orphans []*v1.LoadBalancer) {
	unclaimed := make(map[string]*v1.LoadBalancer, len(have))
	for i := range have {
		unclaimed[have[i].Name] = &have[i]
	}
	services = slices.DeleteFunc(slices.Clone(services), func(s *corev1.Service) bool { return !wantsLoadBalancer(s) })
	slices.SortFunc(services, func(a, b *corev1.Service) int {
		if by := a.CreationTimestamp.Compare(b.CreationTimestamp.Time); by != 0 {
			return by
		}
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	remaining := maxPerCluster - len(have)
	for _, s := range services {
		name := v1.LoadBalancerName(c.Name, s.Namespace, s.Name)
		o := outcome{service: s, have: unclaimed[name]}
		switch {
		case o.have != nil && o.have.Spec.ServiceUID != s.UID:
			if spec := o.have.Spec; spec.ClusterID != c.Status.ID || spec.Address == "" || !publishes(s, spec.Address) {
				continue // An earlier Service's object must be deleted first, which triggers the next reconciliation.
			}
			// A restore has created another Service with this name and the same address.
			delete(unclaimed, name)
			o.want = o.have.DeepCopy()
			o.want.Spec.ServiceUID = s.UID
		case o.have != nil:
			delete(unclaimed, name)
			o.want = o.have
		case remaining <= 0:
			o.refused = refuse(reasonLimit, "a cluster has at most %d load balancers; delete one", maxPerCluster)
			outcomes = append(outcomes, o)
			continue
		default:
			remaining--
			o.want = &v1.LoadBalancer{
				ObjectMeta: management.ChildMeta(c, name),
				Spec: v1.LoadBalancerSpec{
					Cluster: c.Name, ClusterID: c.Status.ID, Service: s.Namespace + "/" + s.Name, ServiceUID: s.UID,
				},
			}
		}
		key := owner{Namespace: c.Namespace, Name: name}
		var spec v1.LoadBalancerSpec
		spec, o.refused = b.assign(t, key, s, o.want.Spec)
		if !sameSpec(spec, o.want.Spec) {
			o.want = o.want.DeepCopy()
			o.want.Spec = spec
			b.addClaim(key, spec)
		}
		outcomes = append(outcomes, o)
	}
	for _, lb := range unclaimed {
		orphans = append(orphans, lb)
	}
	slices.SortFunc(orphans, func(a, b *v1.LoadBalancer) int { return cmp.Compare(a.Name, b.Name) })
	return outcomes, orphans
}

// sameSpec compares the fields that assign may change. It avoids reflection, because each reconciliation calls it for every object.
func sameSpec(a, b v1.LoadBalancerSpec) bool {
	return a.Type == b.Type && a.ByDefault == b.ByDefault && a.Pool == b.Pool &&
		a.Address == b.Address && a.VirtualAddress == b.VirtualAddress &&
		a.HealthCheckPort == b.HealthCheckPort && a.AffinitySeconds == b.AffinitySeconds &&
		slices.Equal(a.Ports, b.Ports) && slices.Equal(a.ClosedNodePorts, b.ClosedNodePorts) && slices.Equal(a.SourceRanges, b.SourceRanges)
}

// releasedAddresses lists, by pool, the addresses that these LoadBalancer objects are about to give up.
func releasedAddresses(outcomes []outcome, orphans []*v1.LoadBalancer) map[string][]string {
	byPool := map[string][]string{}
	add := func(lb *v1.LoadBalancer) {
		if lb.Spec.Address != "" && !slices.Contains(byPool[lb.Spec.Pool], lb.Spec.Address) {
			byPool[lb.Spec.Pool] = append(byPool[lb.Spec.Pool], lb.Spec.Address)
		}
	}
	for _, lb := range orphans {
		add(lb)
	}
	for _, o := range outcomes {
		if o.have != nil && o.have.Spec.Address != o.want.Spec.Address {
			add(o.have)
		}
	}
	return byPool
}

// allExcluded returns a refusal if every node of the cluster is labelled as excluded from load balancers.
func allExcluded(nodes []corev1.Node) *refusal {
	if len(nodes) == 0 || slices.ContainsFunc(nodes, func(n corev1.Node) bool { return balancingOf(&n) != v1.BalancingExcluded }) {
		return nil
	}
	return refuse(reasonNoNodes, "it refuses connections, since every node has the label %[1]s; remove it from one: kubectl label node NAME %[1]s-", corev1.LabelNodeExcludeBalancers)
}

// balancingOf returns the value of BalancingAnnotation for the Machine of a Node.
func balancingOf(node *corev1.Node) string {
	if value, labelled := node.Labels[corev1.LabelNodeExcludeBalancers]; labelled && value != "false" {
		return v1.BalancingExcluded
	}
	if node.Spec.Unschedulable {
		return v1.BalancingDraining
	}
	return ""
}
