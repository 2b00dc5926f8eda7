//go:build linux

package pod

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/wetdock/wetdock/internal/installation"
)

// pullSecret is the copy, in a plane's namespace, of the operator's.
const pullSecret = "pull"

func (s *site) blueprint() blueprint { return blueprint{s.Options, s.ServiceID, s.id} }

// interval is how long to go without asking the host cluster: less while a trouble is new.
func (s *site) interval(now time.Time) time.Duration {
	if s.unwell.IsZero() {
		return time.Minute
	}
	return min(max(now.Sub(s.unwell)/8, 2*time.Second), time.Minute)
}

func (s *site) forget() { s.refreshed = time.Time{} }

// refresh makes the namespace with its walls, and reads what is stored there, unless that was done a moment ago.
func (s *site) refresh(ctx context.Context) error {
	if now := time.Now(); now.Sub(s.refreshed) < s.interval(now) {
		return nil
	}
	b := s.blueprint()
	err := s.apply(ctx, b.namespace())
	if err == nil && s.InCluster {
		err = s.apply(ctx, b.binding())
	}
	if err == nil { // A new binding takes a moment to hold.
		err = retry.OnError(wait.Backoff{Duration: 10 * time.Millisecond, Factor: 2, Steps: 8}, apierrors.IsForbidden, func() error { return s.load(ctx) })
	}
	if err == nil {
		err = errors.Join(s.apply(ctx, b.walls()), s.copyPullSecret(ctx))
	}
	if err == nil {
		s.refreshed, s.placed, s.peers = time.Now(), false, nil
	}
	return err
}

func (s *site) copyPullSecret(ctx context.Context) error {
	if s.PullSecret == "" {
		return nil
	}
	var from corev1.Secret
	if err := s.Client.Get(ctx, client.ObjectKey{Namespace: installation.Namespace, Name: s.PullSecret}, &from); err != nil {
		return fmt.Errorf("read the pull Secret in %s: %w", installation.Namespace, err)
	}
	return s.apply(ctx, &corev1.Secret{ObjectMeta: s.blueprint().meta(pullSecret, "A copy of the installation's pull Secret."), Type: from.Type, Data: from.Data})
}

// address gives each of several members a Service. A lone one needs none.
func (s *site) address(ctx context.Context) error {
	if len(s.roster.Seats) == 1 || len(s.peers) == len(s.roster.Seats) {
		return nil
	}
	peers := map[int]string{}
	for m := range s.roster.Seats {
		service := s.blueprint().service(m)
		if err := s.apply(ctx, service); err != nil {
			return err
		}
		peers[m] = net.JoinHostPort(service.Spec.ClusterIP, strconv.Itoa(installation.ControlPort))
	}
	s.peers = peers
	return nil
}

// place makes the workloads follow the roster. It comes after the orders, which their pods mount.
func (s *site) place(ctx context.Context, pods map[int]*corev1.Pod) (err error) {
	if s.placed {
		return nil
	}
	b, replicas := s.blueprint(), int32(1)
	if s.roster.Mode == stopped {
		replicas = 0
	}
	for m := range s.roster.Seats {
		// A claim is never changed, and a full quota would refuse even the attempt to make it again.
		claim := &corev1.PersistentVolumeClaim{}
		errClaim := s.Client.Get(ctx, client.ObjectKeyFromObject(b.claim(m)), claim)
		if apierrors.IsNotFound(errClaim) {
			claim = b.claim(m)
			errClaim = s.Client.Create(ctx, claim)
		}
		if err = errors.Join(err, errClaim, s.apply(ctx, b.workload(m, replicas))); err != nil {
			return err
		}
		// When a claim gets the default class late, the scheduler may retry its pod before it has seen that, and then not for five minutes.
		gotClass := s.classless[m] && claim.Spec.StorageClassName != nil
		s.classless[m] = claim.Spec.StorageClassName == nil
		if pod := pods[m]; pod != nil && (!runs(pod) && b.outdates(pod) || gotClass && pod.Spec.NodeName == "") {
			err = s.deletePod(ctx, pod)
		}
	}
	err = errors.Join(err, s.apply(ctx, b.budget(len(s.roster.Seats))))
	s.placed = err == nil
	return err
}

func (s *site) deletePod(ctx context.Context, pod *corev1.Pod, options ...client.DeleteOption) error {
	err := s.Client.Delete(ctx, pod.DeepCopy(), append(options, client.Preconditions{UID: &pod.UID})...)
	if apierrors.IsConflict(err) {
		return nil // It has a successor.
	}
	return client.IgnoreNotFound(err)
}

// apply leaves in o what the host cluster now holds.
func (s *site) apply(ctx context.Context, o client.Object) error {
	kind, err := s.Client.GroupVersionKindFor(o)
	if err != nil {
		return err
	}
	u := &unstructured.Unstructured{}
	if u.Object, err = runtime.DefaultUnstructuredConverter.ToUnstructured(o); err != nil {
		return err
	}
	u.SetGroupVersionKind(kind)
	delete(u.Object, "status")
	if err := s.Client.Apply(ctx, client.ApplyConfigurationFromUnstructured(u), client.FieldOwner(installation.Name), client.ForceOwnership); err != nil {
		return err
	}
	return runtime.DefaultUnstructuredConverter.FromUnstructured(u.Object, o)
}
