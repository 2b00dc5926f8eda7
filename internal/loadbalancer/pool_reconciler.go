package loadbalancer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"go4.org/netipx"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/kube/condition"
	"github.com/wetdock/wetdock/internal/network/edge"
	"github.com/wetdock/wetdock/internal/network/ipam"
)

// builtInAnnotation marks the system namespace once the built-in pools have been created, so that deleted pools stay deleted.
const builtInAnnotation = "wetdock.io/built-in-pools"

// InstallPools creates the two built-in pools of a new service.
func InstallPools(ctx context.Context, c client.Client, network netip.Prefix) error {
	var system corev1.Namespace
	if err := c.Get(ctx, client.ObjectKey{Name: v1.SystemNamespace}, &system); err != nil || system.Annotations[builtInAnnotation] != "" {
		return err
	}
	if err := errors.Join(InstallPool(ctx, c, network, v1.External), InstallPool(ctx, c, network, v1.Internal)); err != nil {
		return err
	}
	metav1.SetMetaDataAnnotation(&system.ObjectMeta, builtInAnnotation, "made")
	return c.Update(ctx, &system)
}

// InstallPool creates one of the built-in pools, unless it exists.
func InstallPool(ctx context.Context, c client.Writer, network netip.Prefix, kind v1.Exposure) error {
	name, block := v1.BuiltInExternalPool, ipam.BalancingOf(network).External
	if kind == v1.Internal {
		name, block = v1.BuiltInInternalPool, ipam.BalancingOf(network).Internal
	}
	addrRange := netipx.IPRangeFrom(block.Addr().Next(), netipx.PrefixLastIP(block).Prev())
	return client.IgnoreAlreadyExists(c.Create(ctx, &v1.AddressPool{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       v1.AddressPoolSpec{Type: kind, Range: addrRange.String(), Projects: []string{v1.AllProjects}},
	}))
}

// ReconcilePools validates all pools together, because they must not overlap. A finalizer keeps each pool while a load
// balancer uses it.
func (r *Reconciler) ReconcilePools(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
	r.allocationMu.Lock()
	defer r.allocationMu.Unlock()
	var (
		all       v1.AddressPoolList
		balancers v1.LoadBalancerList
	)
	host, err := r.Survey(ctx, nil)
	if err := errors.Join(err, r.Management.List(ctx, &all), r.Management.List(ctx, &balancers, noDeepCopy)); err != nil {
		return reconcile.Result{}, err
	}
	used := map[string]map[string]bool{}
	for i := range balancers.Items {
		if spec := &balancers.Items[i].Spec; spec.Address != "" {
			if used[spec.Pool] == nil {
				used[spec.Pool] = map[string]bool{}
			}
			used[spec.Pool][spec.Address] = true
		}
	}
	slices.SortFunc(all.Items, func(a, b v1.AddressPool) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	})
	for i := range all.Items {
		p := &all.Items[i]
		before := p.DeepCopy()
		p.Status.Used = int32(len(used[p.Name]))
		r.updatePoolStatus(p, acceptedPools(all.Items), host)
		err = errors.Join(err, client.IgnoreNotFound(r.savePool(ctx, before, p)))
	}
	return reconcile.Result{RequeueAfter: 10 * time.Second}, err // The host may gain a link or an address later.
}

func (r *Reconciler) savePool(ctx context.Context, before, p *v1.AddressPool) error {
	if !equality.Semantic.DeepEqual(before.Status, p.Status) {
		if err := r.Management.Status().Patch(ctx, p, client.MergeFrom(before)); err != nil {
			return err
		}
		if err := r.waitForCache(ctx, p, false); err != nil {
			return err
		}
	}
	before = p.DeepCopy()
	if p.DeletionTimestamp == nil && controllerutil.AddFinalizer(p, v1.Finalizer) ||
		p.DeletionTimestamp != nil && p.Status.Used == 0 && controllerutil.RemoveFinalizer(p, v1.Finalizer) {
		return r.Management.Patch(ctx, p, client.MergeFrom(before))
	}
	return nil
}

// updatePoolStatus fills in a pool's status. An accepted pool stays accepted, because its range cannot change.
func (c Config) updatePoolStatus(p *v1.AddressPool, accepted pools, host edge.Host) {
	ready := condition.Done(v1.ConditionReady, "", "")
	switch addrRange, local, err := c.checkPool(p, accepted, host); {
	case err != nil && p.Status.Accepted:
		ready = condition.Stalled(v1.ConditionReady, v1.ReasonImpaired, "the pool still assigns addresses, but "+err.Error())
	case err != nil:
		ready = condition.Stalled(v1.ConditionReady, v1.ReasonRefused, err.Error())
	default:
		p.Status.Accepted = true
		p.Status.Size = int32(ipam.Size(addrRange))
		p.Status.LocalAddress = ""
		if local.IsValid() {
			p.Status.LocalAddress = local.String()
		}
	}
	if p.DeletionTimestamp != nil {
		ready = condition.Pending(v1.ConditionReady, v1.ReasonInUse, "the pool is deleted once no load balancer has an address from it; see wetdock lb list")
	}
	p.Status.ObservedGeneration = p.Generation
	condition.Set(&p.Status.Conditions, p.Generation, "gives addresses", ready)
}

func (c Config) checkPool(p *v1.AddressPool, accepted pools, host edge.Host) (addrRange netipx.IPRange, local netip.Addr, err error) {
	if addrRange, err = ipam.ParseRange(p.Spec.Range); err != nil {
		return addrRange, local, err
	}
	local = addrOf(p.Spec.LocalAddress)
	if !local.IsValid() && addrRange == netipx.IPRangeFrom(c.Advertised, c.Advertised) && !host.Owns(c.Advertised) {
		local = c.Main
	}
	own := netipx.RangeOfPrefix(ipam.BalancingOf(c.Network).Pools)
	switch {
	case addrRange.Overlaps(netipx.RangeOfPrefix(c.Network)) && (!own.Contains(addrRange.From()) || !own.Contains(addrRange.To())):
		return addrRange, local, fmt.Errorf("the range %s overlaps the service's network %s; give another", p.Spec.Range, c.Network)
	case missingLink(p, host) != "":
		return addrRange, local, fmt.Errorf("the host has no link %s; correct the name, or bring the link up first", missingLink(p, host))
	case local.IsValid() && host.MultiNode:
		return addrRange, local, errors.New("an installation's addresses move between nodes, so none can be behind one-to-one NAT to a node's own; pool free addresses of the nodes' network")
	case len(host.Networks) > 0 && (p.Spec.Type == v1.External || len(p.Spec.Via) > 0) &&
		!slices.ContainsFunc(host.Networks, func(n netip.Prefix) bool {
			return n.Bits() < 31 && n.Contains(addrRange.From()) && n.Contains(addrRange.To())
		}):
		return addrRange, local, fmt.Errorf("the range %s is in no network of the edges' nodes, so no traffic would reach it; give free addresses of such a network", p.Spec.Range)
	case host.MultiNode && allUnassignable(addrRange, host):
		return addrRange, local, fmt.Errorf("the range %s holds only addresses of the edges' nodes and their gateways; give free ones", p.Spec.Range)
	case local.IsValid() && ipam.Size(addrRange) > 1:
		return addrRange, local, errors.New("one-to-one NAT maps one address to the local address; give a range of just that one")
	case local.IsValid() && !host.Owns(local):
		return addrRange, local, fmt.Errorf("the host has no address %s; give the one at which packets for %s arrive", local, addrRange.From())
	}
	if other := accepted.find(func(o pool) bool {
		return o.Name != p.Name && (o.addrRange.Overlaps(addrRange) || o.addrRange.Contains(local) ||
			addrRange.Contains(o.local) || local.IsValid() && o.local == local)
	}); other != nil {
		return addrRange, local, fmt.Errorf("the range %s overlaps the pool %s (%s); give another, or delete that pool",
			p.Spec.Range, other.Name, other.Spec.Range)
	}
	return addrRange, local, nil
}

func allUnassignable(addrRange netipx.IPRange, host edge.Host) bool {
	a := addrRange.From()
	for addrRange.Contains(a) && host.IsUnassignable(a) {
		a = a.Next()
	}
	return !addrRange.Contains(a)
}

func missingLink(p *v1.AddressPool, host edge.Host) string {
	if i := slices.IndexFunc(p.Spec.Via, func(link string) bool { return !slices.Contains(host.Links, link) }); i >= 0 {
		return p.Spec.Via[i]
	}
	return ""
}
