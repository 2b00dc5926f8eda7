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
	"github.com/wetdock/wetdock/internal/network/ipam"
)

const (
	// batch bounds the writes of one pass, so that a flood of Services in one cluster keeps no other waiting.
	batch   = 64
	writers = 8
)

// record decides for each Service, and writes the records that differ.
func (p *pass) record(ctx context.Context) error {
	have, err := recordsOf(ctx, p.Records, client.ObjectKeyFromObject(p.cluster))
	if err != nil || len(have) == 0 && !slices.ContainsFunc(p.services, served) {
		return err
	}
	var nodes corev1.NodeList
	if err := p.guest.List(ctx, &nodes, shared); err != nil {
		return err
	}
	unserved := allExcluded(nodes.Items)
	p.books.Lock()
	defer p.books.Unlock()
	t, b, err := p.openBook(ctx)
	if err != nil {
		return err
	}
	outcomes, orphans := decide(p.cluster, t, b, p.services, have)
	var changes []outcome
	for _, o := range outcomes {
		o.why = cmp.Or(o.why, unserved)
		if o.want != o.have && len(changes) == batch {
			continue // The writes bring the next pass.
		}
		if p.outcomes = append(p.outcomes, o); o.want != o.have {
			changes = append(changes, o)
		}
	}
	orphans = orphans[:min(len(orphans), 4*batch)]
	p.changed = len(changes)+len(orphans) > 0
	return p.write(ctx, changes, orphans)
}

func (p *pass) openBook(ctx context.Context) (tenant, *book, error) {
	var (
		all       v1.AddressPoolList
		balancers v1.LoadBalancerList
		project   corev1.Namespace
		grant     v1.Project
	)
	err := errors.Join(p.Records.List(ctx, &all, shared), p.Records.List(ctx, &balancers, shared),
		p.Records.Get(ctx, client.ObjectKey{Name: p.cluster.Namespace}, &project),
		client.IgnoreNotFound(p.Records.Get(ctx, client.ObjectKey{Name: p.cluster.Namespace}, &grant)))
	if err != nil {
		return tenant{}, nil, err
	}
	ps := acceptedPools(all.Items)
	host, err := p.Survey(ctx, ps.arrivals())
	t := tenant{
		project: project.Name, cluster: p.cluster.Name, byDefault: exposures[exposure.Default(project.Annotations)],
		granted: ps.grantedTo(project.Name), ranges: []netip.Prefix{p.ranges.Pods, p.ranges.Services},
		externalQuota: grant.Spec.Quota.ExternalAddresses,
	}
	return t, newBook(ps, host, ipam.BalancingOf(p.Network).Virtual, balancers.Items), err
}

// write changes and deletes records, and returns once the cache shows it. The caller holds books.
func (r *Reconciler) write(ctx context.Context, changes []outcome, orphans []*v1.LoadBalancer) error {
	// An address is noted as released while it is still held, so that no crash makes it look unused.
	for name, addresses := range given(changes, orphans) {
		if err := r.noteReleased(ctx, name, addresses); err != nil {
			return fmt.Errorf("release addresses of the pool %s: %w", name, err)
		}
	}
	var g errgroup.Group
	g.SetLimit(writers)
	for _, lb := range orphans {
		g.Go(func() error {
			return forgetStep.Run(func() error {
				if err := r.Records.Unpin(ctx, lb); err != nil {
					return err
				}
				if err := client.IgnoreNotFound(r.Records.Delete(ctx, lb.DeepCopy(), client.Preconditions{UID: &lb.UID})); err != nil {
					return err
				}
				return r.await(ctx, lb, true)
			})
		})
	}
	for _, o := range changes {
		g.Go(func() error {
			return recordStep.Run(func() (err error) {
				if o.have == nil {
					err = r.Records.Create(ctx, o.want)
				} else {
					err = r.Records.Update(ctx, o.want)
				}
				if err != nil {
					return err
				}
				return r.await(ctx, o.want, false)
			})
		})
	}
	return g.Wait()
}

func (r *Reconciler) noteReleased(ctx context.Context, name string, addresses []string) error {
	p := &v1.AddressPool{}
	if err := r.Records.Get(ctx, client.ObjectKey{Name: name}, p); err != nil {
		return client.IgnoreNotFound(err)
	}
	before := p.DeepCopy()
	if p.Status.Released = afterRelease(p.Status.Released, addresses); slices.Equal(p.Status.Released, before.Status.Released) {
		return nil
	}
	return releaseStep.Run(func() error {
		if err := r.Records.Status().Patch(ctx, p, client.MergeFrom(before)); err != nil {
			return client.IgnoreNotFound(err)
		}
		return r.await(ctx, p, false)
	})
}

// await returns once the cache has the object as it was written, or has it no longer.
func (r *Reconciler) await(ctx context.Context, written client.Object, deleted bool) error {
	cached := written.DeepCopyObject().(client.Object)
	err := wait.PollUntilContextTimeout(ctx, time.Millisecond, 10*time.Second, true, func(ctx context.Context) (bool, error) {
		if err := r.Records.Get(ctx, client.ObjectKeyFromObject(written), cached); apierrors.IsNotFound(err) {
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
