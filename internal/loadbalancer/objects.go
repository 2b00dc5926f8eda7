package loadbalancer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/kube/exposure"
	"github.com/wetdock/wetdock/internal/management"
	"github.com/wetdock/wetdock/internal/network/ipam"
)

const (
	// maxWrites bounds the writes of one reconciliation, so that a flood of Services in one cluster does not delay other clusters.
	maxWrites           = 64
	maxConcurrentWrites = 8
)

// syncObjects decides the outcome for each Service, and writes the LoadBalancer objects that differ.
func (p *reconciliation) syncObjects(ctx context.Context) error {
	have, err := loadBalancersOf(ctx, p.Management, client.ObjectKeyFromObject(p.cluster))
	if err != nil || len(have) == 0 && !slices.ContainsFunc(p.services, wantsLoadBalancer) {
		return err
	}
	noRoom, err := p.ensureNodeRange(ctx)
	if err != nil {
		return err
	}
	var nodes corev1.NodeList
	if err := p.clusterClient.List(ctx, &nodes, noDeepCopy); err != nil {
		return err
	}
	noNodes := allExcluded(nodes.Items)
	p.allocationMu.Lock()
	defer p.allocationMu.Unlock()
	t, b, err := p.loadAllocator(ctx)
	if err != nil {
		return err
	}
	t.noRoom = noRoom
	outcomes, orphans := decide(p.cluster, t, b, p.services, have)
	var changes []outcome
	for _, o := range outcomes {
		o.refused = cmp.Or(o.refused, noNodes)
		if o.want != o.have && len(changes) == maxWrites {
			continue // The writes trigger the next reconciliation.
		}
		p.outcomes = append(p.outcomes, o)
		if o.want != o.have {
			changes = append(changes, o)
		}
	}
	orphans = orphans[:min(len(orphans), 4*maxWrites)]
	p.changed = len(changes)+len(orphans) > 0
	return p.write(ctx, changes, orphans)
}

// ensureNodeRange takes the addresses for the cluster's router. It returns once the cache, which the edge follows, shows them.
func (p *reconciliation) ensureNodeRange(ctx context.Context) (*refusal, error) {
	if p.ranges.Nodes.IsValid() {
		return nil, nil
	}
	err := p.NodeRanges.Ensure(ctx, p.cluster)
	if _, full := errors.AsType[management.NoRoomError](err); full {
		return refuse(reasonLimit, "%v", err), nil
	}
	if err != nil {
		return nil, err
	}
	p.ranges, err = management.RangesOf(p.cluster)
	return nil, errors.Join(err, p.waitForCache(ctx, p.cluster, false))
}

func (p *reconciliation) loadAllocator(ctx context.Context) (tenant, *allocator, error) {
	var (
		all           v1.AddressPoolList
		balancers     v1.LoadBalancerList
		project       corev1.Namespace
		projectObject v1.Project
	)
	err := errors.Join(p.Management.List(ctx, &all, noDeepCopy), p.Management.List(ctx, &balancers, noDeepCopy),
		p.Management.Get(ctx, client.ObjectKey{Name: p.cluster.Namespace}, &project),
		client.IgnoreNotFound(p.Management.Get(ctx, client.ObjectKey{Name: p.cluster.Namespace}, &projectObject)))
	if err != nil {
		return tenant{}, nil, err
	}
	ps := acceptedPools(all.Items)
	host, err := p.Survey(ctx, ps.arrivalRanges())
	t := tenant{
		project: project.Name, cluster: p.cluster.Name, byDefault: exposures[exposure.Default(project.Annotations)],
		granted: ps.grantedTo(project.Name), ranges: []netip.Prefix{p.ranges.Pods, p.ranges.Services},
		externalQuota: projectObject.Spec.Quota.ExternalAddresses,
	}
	return t, newAllocator(ps, host, ipam.BalancingOf(p.Network).Virtual, balancers.Items), err
}

// write creates, updates and deletes LoadBalancer objects, and returns once the cache shows the changes. The caller
// holds allocationMu.
func (r *Reconciler) write(ctx context.Context, changes []outcome, orphans []*v1.LoadBalancer) error {
	// An address is marked as released while it is still held, so that a crash cannot make it look never used.
	for name, addresses := range releasedAddresses(changes, orphans) {
		if err := r.markReleased(ctx, name, addresses); err != nil {
			return fmt.Errorf("release addresses of the pool %s: %w", name, err)
		}
	}
	var g errgroup.Group
	g.SetLimit(maxConcurrentWrites)
	for _, lb := range orphans {
		g.Go(func() error {
			return deleteObjectStep.Run(func() error {
				if err := r.Management.RemoveForeignFinalizers(ctx, lb); err != nil {
					return err
				}
				if err := client.IgnoreNotFound(r.Management.Delete(ctx, lb.DeepCopy(), client.Preconditions{UID: &lb.UID})); err != nil {
					return err
				}
				return r.waitForCache(ctx, lb, true)
			})
		})
	}
	for _, o := range changes {
		g.Go(func() error {
			return writeObjectStep.Run(func() (err error) {
				if o.have == nil {
					err = r.Management.Create(ctx, o.want)
				} else {
					err = r.Management.Update(ctx, o.want)
				}
				if err != nil {
					return err
				}
				return r.waitForCache(ctx, o.want, false)
			})
		})
	}
	return g.Wait()
}

func (r *Reconciler) markReleased(ctx context.Context, name string, addresses []string) error {
	p := &v1.AddressPool{}
	if err := r.Management.Get(ctx, client.ObjectKey{Name: name}, p); err != nil {
		return client.IgnoreNotFound(err)
	}
	before := p.DeepCopy()
	p.Status.Released = afterRelease(p.Status.Released, addresses)
	if slices.Equal(p.Status.Released, before.Status.Released) {
		return nil
	}
	return releaseStep.Run(func() error {
		if err := r.Management.Status().Patch(ctx, p, client.MergeFrom(before)); err != nil {
			return client.IgnoreNotFound(err)
		}
		return r.waitForCache(ctx, p, false)
	})
}

// waitForCache returns once the cache has the object as it was written or, if deleted is set, no longer has it.
func (r *Reconciler) waitForCache(ctx context.Context, written client.Object, deleted bool) error {
	cached := written.DeepCopyObject().(client.Object)
	err := wait.PollUntilContextTimeout(ctx, time.Millisecond, 10*time.Second, true, func(ctx context.Context) (bool, error) {
		if err := r.Management.Get(ctx, client.ObjectKeyFromObject(written), cached); apierrors.IsNotFound(err) {
			return deleted, nil
		} else if err != nil || deleted {
			return cached.GetUID() != written.GetUID(), err
		}
		order, err := resourceversion.CompareResourceVersion(cached.GetResourceVersion(), written.GetResourceVersion())
		return order >= 0, err
	})
	if err != nil {
		return fmt.Errorf("read %s back: %w", written.GetName(), err)
	}
	return nil
}
