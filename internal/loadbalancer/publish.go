package loadbalancer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/kube/condition"
	"github.com/wetdock/wetdock/internal/kube/events"
)

const (
	// serviceFinalizer has Kubernetes' own name, which tools know. Nothing leaks without it.
	serviceFinalizer           = "service.kubernetes.io/load-balancer-cleanup"
	reasonOpen       v1.Reason = "EnsuredLoadBalancer"
	// publishTimeout keeps a cluster's slow webhook from delaying that cluster's next change.
	publishTimeout = 15 * time.Second
)

// readyCondition returns the condition for a Service and its LoadBalancer object.
func (o outcome) readyCondition() condition.Step {
	if o.refused != nil {
		return condition.Stalled(v1.ConditionReady, o.refused.reason, o.refused.message)
	}
	spec := &o.want.Spec
	return condition.Done(v1.ConditionReady, reasonOpen, lower(spec.Type)+" load balancer at "+spec.Address+", from the pool "+spec.Pool)
}

func (o outcome) address() string {
	if !o.open() {
		return ""
	}
	return o.want.Spec.Address
}

func hasCondition(conditions []metav1.Condition, kind string, v condition.Step) bool {
	c := meta.FindStatusCondition(conditions, kind)
	return c != nil && (c.Status == metav1.ConditionTrue) == v.Done && c.Reason == string(v.Reason) && c.Message == v.Message
}

func publishes(s *corev1.Service, address string) bool {
	ingress := s.Status.LoadBalancer.Ingress
	if address == "" {
		return len(ingress) == 0
	}
	return len(ingress) == 1 && ingress[0].IP == address && ingress[0].Hostname == "" &&
		ingress[0].IPMode != nil && *ingress[0].IPMode == corev1.LoadBalancerIPModeVIP
}

// needsStatusUpdate reports whether the Service or its LoadBalancer object does not show the outcome yet.
func (o outcome) needsStatusUpdate() bool {
	v := o.readyCondition()
	return !publishes(o.service, o.address()) || !hasCondition(o.service.Status.Conditions, v1.ConditionLoadBalancerReady, v) ||
		o.open() && !slices.Contains(o.service.Finalizers, serviceFinalizer) ||
		o.want != nil && (o.want.Status.ObservedGeneration != o.want.Generation ||
			!hasCondition(o.want.Status.Conditions, v1.ConditionReady, v))
}

// needsCleanup reports whether a Service that wants no load balancer still has the finalizer or condition of one. Those
// of a Service with a foreign class belong to that class.
func needsCleanup(s *corev1.Service) bool {
	switch {
	case wantsLoadBalancer(s):
		return false
	case s.Spec.Type == corev1.ServiceTypeLoadBalancer:
		return hasOurClass(s) && slices.Contains(s.Finalizers, serviceFinalizer)
	}
	return slices.Contains(s.Finalizers, serviceFinalizer) ||
		meta.FindStatusCondition(s.Status.Conditions, v1.ConditionLoadBalancerReady) != nil
}

// publish writes to the Services what the kernel now does for them.
func (p *reconciliation) publish(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, publishTimeout)
	defer cancel()
	var g errgroup.Group
	g.SetLimit(maxConcurrentWrites)
	try := func(s *corev1.Service, update func() error) {
		g.Go(func() error {
			// The change that caused a conflict triggers the next reconciliation.
			if err := update(); err != nil && !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) {
				return fmt.Errorf("update the Service %s/%s: %w", s.Namespace, s.Name, err)
			}
			return nil
		})
	}
	for _, o := range p.outcomes {
		if o.needsStatusUpdate() {
			try(o.service, func() error { return p.publishOutcome(ctx, o) })
		}
	}
	for _, s := range p.services {
		if needsCleanup(s) && p.edgeErr == nil {
			try(s, func() error { return p.cleanUpService(ctx, s.DeepCopy()) })
		}
	}
	return g.Wait()
}

func (p *reconciliation) publishOutcome(ctx context.Context, o outcome) error {
	s := o.service.DeepCopy()
	v := o.readyCondition()
	address := o.address()
	if failure := cmp.Or(p.edgeErr, p.routerErr); failure != nil && o.open() {
		v = condition.Pending(v1.ConditionReady, reasonNotApplied, fmt.Sprintf("%.500s; wetdock keeps trying", failure.Error()))
		if !publishes(s, address) {
			address = ""
		}
	}
	var errFinalizer error // A webhook may refuse the finalizer, but the address is still published.
	if before := s.DeepCopy(); o.open() && controllerutil.AddFinalizer(s, serviceFinalizer) {
		errFinalizer = addFinalizerStep.Run(func() error { return p.clusterClient.Patch(ctx, s, optimisticPatch(before)) })
		if errFinalizer != nil {
			s = before
		}
	}
	return errors.Join(p.updateServiceStatus(ctx, s, v, address), p.updateLoadBalancerStatus(ctx, o.want, v), errFinalizer)
}

func (p *reconciliation) updateServiceStatus(ctx context.Context, s *corev1.Service, v condition.Step, address string) error {
	conditionChanged := !hasCondition(s.Status.Conditions, v1.ConditionLoadBalancerReady, v)
	if !conditionChanged && publishes(s, address) {
		return nil
	}
	before := s.DeepCopy()
	s.Status.LoadBalancer.Ingress = nil
	if address != "" {
		s.Status.LoadBalancer.Ingress = []corev1.LoadBalancerIngress{{IP: address, IPMode: new(corev1.LoadBalancerIPModeVIP)}}
	}
	status, kind := metav1.ConditionFalse, corev1.EventTypeWarning
	if v.Done {
		status, kind = metav1.ConditionTrue, corev1.EventTypeNormal
	}
	meta.SetStatusCondition(&s.Status.Conditions, metav1.Condition{
		Type: v1.ConditionLoadBalancerReady, Status: status, Reason: string(v.Reason), Message: v.Message,
	})
	err := publishStep.Run(func() error { return p.clusterClient.Status().Patch(ctx, s, optimisticPatch(before)) })
	if err != nil || !conditionChanged {
		return err
	}
	events.Event{Type: kind, Reason: string(v.Reason), Message: v.Message}.Post(ctx, events.Target{
		Client: p.clusterClient, Source: v1.Manager, Meta: metav1.ObjectMeta{Namespace: s.Namespace},
		About: corev1.ObjectReference{APIVersion: "v1", Kind: "Service", Namespace: s.Namespace, Name: s.Name, UID: s.UID},
	})
	return nil
}

func (p *reconciliation) updateLoadBalancerStatus(ctx context.Context, lb *v1.LoadBalancer, v condition.Step) error {
	if lb == nil || lb.Status.ObservedGeneration == lb.Generation && hasCondition(lb.Status.Conditions, v1.ConditionReady, v) {
		return nil
	}
	lb = lb.DeepCopy()
	lb.Status.ObservedGeneration = lb.Generation
	condition.Set(&lb.Status.Conditions, lb.Generation, v.Message, v)
	meta.FindStatusCondition(lb.Status.Conditions, v1.ConditionReady).Reason = string(v.Reason)
	if err := p.Management.Status().Update(ctx, lb); err != nil {
		return err
	}
	return p.waitForCache(ctx, lb, false)
}

// cleanUpService removes the condition and the finalizer from a Service once its LoadBalancer object is deleted.
func (p *reconciliation) cleanUpService(ctx context.Context, s *corev1.Service) error {
	key := client.ObjectKey{Namespace: p.cluster.Namespace, Name: v1.LoadBalancerName(p.cluster.Name, s.Namespace, s.Name)}
	if err := p.Management.Get(ctx, key, &v1.LoadBalancer{}); !apierrors.IsNotFound(err) {
		return err
	}
	if before := s.DeepCopy(); s.DeletionTimestamp == nil && meta.RemoveStatusCondition(&s.Status.Conditions, v1.ConditionLoadBalancerReady) {
		if err := p.clusterClient.Status().Patch(ctx, s, optimisticPatch(before)); err != nil {
			return err
		}
	}
	if before := s.DeepCopy(); controllerutil.RemoveFinalizer(s, serviceFinalizer) {
		return removeFinalizerStep.Run(func() error { return p.clusterClient.Patch(ctx, s, optimisticPatch(before)) })
	}
	return nil
}

// optimisticPatch fails if the Service has changed since it was read. Unlike an update, a patch keeps fields that this
// binary does not know.
func optimisticPatch(before *corev1.Service) client.Patch {
	return client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{})
}
