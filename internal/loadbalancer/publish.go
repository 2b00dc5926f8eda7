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
)

const (
	// serviceFinalizer has Kubernetes' own name, which tools know. Nothing leaks without it.
	serviceFinalizer = "service.kubernetes.io/load-balancer-cleanup"
	reasonOpen       = "EnsuredLoadBalancer"
	// publishLimit keeps a cluster's slow webhook from holding up its next change.
	publishLimit = 15 * time.Second
)

// verdict is what a Service and its record are told.
func (o outcome) verdict() condition.Step {
	if o.why != nil {
		return condition.Stalled(v1.ConditionReady, o.why.reason, o.why.message)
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

func says(conditions []metav1.Condition, kind string, v condition.Step) bool {
	c := meta.FindStatusCondition(conditions, kind)
	return c != nil && (c.Status == metav1.ConditionTrue) == v.Done && c.Reason == v.Reason && c.Message == v.Message
}

func publishes(s *corev1.Service, address string) bool {
	ingress := s.Status.LoadBalancer.Ingress
	if address == "" {
		return len(ingress) == 0
	}
	return len(ingress) == 1 && ingress[0].IP == address && ingress[0].Hostname == "" && ingress[0].IPMode != nil && *ingress[0].IPMode == corev1.LoadBalancerIPModeVIP
}

// untold tells whether the Service or its record has yet to hear the outcome.
func (o outcome) untold() bool {
	v := o.verdict()
	return !publishes(o.service, o.address()) || !says(o.service.Status.Conditions, v1.ConditionLoadBalancerReady, v) ||
		o.open() && !slices.Contains(o.service.Finalizers, serviceFinalizer) ||
		o.want != nil && (o.want.Status.ObservedGeneration != o.want.Generation || !says(o.want.Status.Conditions, v1.ConditionReady, v))
}

// leftOver tells whether a Service that wants no load balancer still carries the marks of one. A foreign class's are its own.
func leftOver(s *corev1.Service) bool {
	switch {
	case served(s):
		return false
	case s.Spec.Type == corev1.ServiceTypeLoadBalancer:
		return ours(s) && slices.Contains(s.Finalizers, serviceFinalizer)
	}
	return slices.Contains(s.Finalizers, serviceFinalizer) || meta.FindStatusCondition(s.Status.Conditions, v1.ConditionLoadBalancerReady) != nil
}

// publish tells the Services what the kernel now does for them.
func (p *pass) publish(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, publishLimit)
	defer cancel()
	var g errgroup.Group
	g.SetLimit(writers)
	try := func(s *corev1.Service, act func() error) {
		g.Go(func() error {
			// After a conflict, the change that caused it brings the next pass.
			if err := act(); err != nil && !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) {
				return fmt.Errorf("update the Service %s/%s: %w", s.Namespace, s.Name, err)
			}
			return nil
		})
	}
	for _, o := range p.outcomes {
		if o.untold() {
			try(o.service, func() error { return p.tell(ctx, o) })
		}
	}
	for _, s := range p.services {
		if leftOver(s) && p.edgeErr == nil {
			try(s, func() error { return p.dismiss(ctx, s.DeepCopy()) })
		}
	}
	return g.Wait()
}

func (p *pass) tell(ctx context.Context, o outcome) error {
	s, v, address := o.service.DeepCopy(), o.verdict(), o.address()
	if failure := cmp.Or(p.edgeErr, p.routerErr); failure != nil && o.open() {
		v = condition.Pending(v1.ConditionReady, reasonNotApplied, fmt.Sprintf("%.500s; wetdock keeps trying", failure.Error()))
		if !publishes(s, address) {
			address = ""
		}
	}
	var unguarded error // A webhook may refuse the finalizer, and the address is no less true for that.
	if before := s.DeepCopy(); o.open() && controllerutil.AddFinalizer(s, serviceFinalizer) {
		if unguarded = finalizeStep.Run(func() error { return p.guest.Patch(ctx, s, guarded(before)) }); unguarded != nil {
			s = before
		}
	}
	return errors.Join(p.tellService(ctx, s, v, address), p.tellRecord(ctx, o.want, v), unguarded)
}

func (p *pass) tellService(ctx context.Context, s *corev1.Service, v condition.Step, address string) error {
	news := !says(s.Status.Conditions, v1.ConditionLoadBalancerReady, v)
	if !news && publishes(s, address) {
		return nil
	}
	before := s.DeepCopy()
	if s.Status.LoadBalancer.Ingress = nil; address != "" {
		s.Status.LoadBalancer.Ingress = []corev1.LoadBalancerIngress{{IP: address, IPMode: new(corev1.LoadBalancerIPModeVIP)}}
	}
	status, kind := metav1.ConditionFalse, corev1.EventTypeWarning
	if v.Done {
		status, kind = metav1.ConditionTrue, corev1.EventTypeNormal
	}
	meta.SetStatusCondition(&s.Status.Conditions, metav1.Condition{Type: v1.ConditionLoadBalancerReady, Status: status, Reason: v.Reason, Message: v.Message})
	if err := publishStep.Run(func() error { return p.guest.Status().Patch(ctx, s, guarded(before)) }); err != nil || !news {
		return err
	}
	// A namespace that is being deleted takes no Event, and the condition says the same.
	_ = p.guest.Create(ctx, &corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{Namespace: s.Namespace, GenerateName: s.Name + "-"},
		InvolvedObject: corev1.ObjectReference{APIVersion: "v1", Kind: "Service", Namespace: s.Namespace, Name: s.Name, UID: s.UID},
		Type:           kind, Reason: v.Reason, Message: v.Message,
		Source: corev1.EventSource{Component: v1.Manager}, FirstTimestamp: metav1.Now(), LastTimestamp: metav1.Now(), Count: 1,
	})
	return nil
}

func (p *pass) tellRecord(ctx context.Context, lb *v1.LoadBalancer, v condition.Step) error {
	if lb == nil || lb.Status.ObservedGeneration == lb.Generation && says(lb.Status.Conditions, v1.ConditionReady, v) {
		return nil
	}
	lb = lb.DeepCopy()
	lb.Status.ObservedGeneration = lb.Generation
	condition.Set(&lb.Status.Conditions, lb.Generation, v.Message, v)
	meta.FindStatusCondition(lb.Status.Conditions, v1.ConditionReady).Reason = v.Reason
	if err := p.Records.Status().Update(ctx, lb); err != nil {
		return err
	}
	return p.await(ctx, lb, false)
}

// dismiss lets go of a Service, once its record is gone.
func (p *pass) dismiss(ctx context.Context, s *corev1.Service) error {
	key := client.ObjectKey{Namespace: p.cluster.Namespace, Name: v1.LoadBalancerName(p.cluster.Name, s.Namespace, s.Name)}
	if err := p.Records.Get(ctx, key, &v1.LoadBalancer{}); !apierrors.IsNotFound(err) {
		return err
	}
	if before := s.DeepCopy(); s.DeletionTimestamp == nil && meta.RemoveStatusCondition(&s.Status.Conditions, v1.ConditionLoadBalancerReady) {
		if err := p.guest.Status().Patch(ctx, s, guarded(before)); err != nil {
			return err
		}
	}
	if before := s.DeepCopy(); controllerutil.RemoveFinalizer(s, serviceFinalizer) {
		return dismissStep.Run(func() error { return p.guest.Patch(ctx, s, guarded(before)) })
	}
	return nil
}

// guarded fails if the Service has changed since it was judged. Unlike an update, it keeps fields that this program does not know.
func guarded(before *corev1.Service) client.Patch {
	return client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{})
}
