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

// pullSecret names the copy of the operator's pull Secret in a plane's namespace.
const pullSecret = "pull"

func (s *planeState) manifests() manifests { return manifests{s.Options, s.ServiceID, s.id} }

// resyncInterval returns how long to wait between queries to the host cluster. It is shorter while a problem is new.
func (s *planeState) resyncInterval(now time.Time) time.Duration {
	if s.degradedSince.IsZero() {
		return time.Minute
	}
	return min(max(now.Sub(s.degradedSince)/8, 2*time.Second), time.Minute)
}

func (s *planeState) invalidate() { s.syncedAt = time.Time{} }

// ensureNamespace applies the namespace and its NetworkPolicy, and loads the stored state, unless that was done recently.
func (s *planeState) ensureNamespace(ctx context.Context) error {
	if now := time.Now(); now.Sub(s.syncedAt) < s.resyncInterval(now) {
		return nil
	}
	b := s.manifests()
	err := s.apply(ctx, b.namespace())
	if err == nil && s.InCluster {
		err = s.apply(ctx, b.roleBinding())
	}
	if err == nil { // A new RoleBinding takes a moment to take effect.
		backoff := wait.Backoff{Duration: 10 * time.Millisecond, Factor: 2, Steps: 8}
		err = retry.OnError(backoff, apierrors.IsForbidden, func() error { return s.load(ctx) })
	}
	if err == nil {
		err = errors.Join(s.apply(ctx, b.networkPolicy()), s.copyPullSecret(ctx))
	}
	if err == nil {
		s.syncedAt = time.Now()
		s.workloadsSynced = false
		s.peers = nil
	}
	return err
}

func (s *planeState) copyPullSecret(ctx context.Context) error {
	if s.PullSecret == "" {
		return nil
	}
	var from corev1.Secret
	if err := s.Client.Get(ctx, client.ObjectKey{Namespace: installation.Namespace, Name: s.PullSecret}, &from); err != nil {
		return fmt.Errorf("read the pull Secret in %s: %w", installation.Namespace, err)
	}
	return s.apply(ctx, &corev1.Secret{
		ObjectMeta: s.manifests().meta(pullSecret, "A copy of the installation's pull Secret."), Type: from.Type, Data: from.Data,
	})
}

// ensureServices gives each of several members a Service. A single member needs none.
func (s *planeState) ensureServices(ctx context.Context) error {
	if len(s.membership.Members) == 1 || len(s.peers) == len(s.membership.Members) {
		return nil
	}
	peers := map[int]string{}
	for m := range s.membership.Members {
		service := s.manifests().service(m)
		if err := s.apply(ctx, service); err != nil {
			return err
		}
		peers[m] = net.JoinHostPort(service.Spec.ClusterIP, strconv.Itoa(installation.ControlPort))
	}
	s.peers = peers
	return nil
}

// ensureWorkloads applies the claims and StatefulSets for the membership. Call it after the
// members' Secrets are stored, since the pods mount them.
func (s *planeState) ensureWorkloads(ctx context.Context, pods map[int]*corev1.Pod) (err error) {
	if s.workloadsSynced {
		return nil
	}
	b := s.manifests()
	replicas := int32(1)
	if s.membership.Mode == stopped {
		replicas = 0
	}
	for m := range s.membership.Members {
		// A claim is never changed, and a full quota would refuse even the attempt to create it again.
		claim := &corev1.PersistentVolumeClaim{}
		errClaim := s.Client.Get(ctx, client.ObjectKeyFromObject(b.claim(m)), claim)
		if apierrors.IsNotFound(errClaim) {
			claim = b.claim(m)
			errClaim = s.Client.Create(ctx, claim)
		}
		err = errors.Join(err, errClaim, s.apply(ctx, b.statefulSet(m, replicas)))
		if err != nil {
			return err
		}
		// When a claim gets the default class late, the scheduler may retry the pod before it sees
		// the class, and then not again for five minutes.
		gotClass := s.classless[m] && claim.Spec.StorageClassName != nil
		s.classless[m] = claim.Spec.StorageClassName == nil
		if pod := pods[m]; pod != nil && (!isRunning(pod) && b.imageChanged(pod) || gotClass && pod.Spec.NodeName == "") {
			err = s.deletePod(ctx, pod)
		}
	}
	err = errors.Join(err, s.apply(ctx, b.disruptionBudget(len(s.membership.Members))))
	s.workloadsSynced = err == nil
	return err
}

func (s *planeState) deletePod(ctx context.Context, pod *corev1.Pod, options ...client.DeleteOption) error {
	err := s.Client.Delete(ctx, pod.DeepCopy(), append(options, client.Preconditions{UID: &pod.UID})...)
	if apierrors.IsConflict(err) {
		return nil // The pod has already been replaced.
	}
	return client.IgnoreNotFound(err)
}

// apply server-side applies o, and updates o to the object that the host cluster now holds.
func (s *planeState) apply(ctx context.Context, o client.Object) error {
	kind, err := s.Client.GroupVersionKindFor(o)
	if err != nil {
		return err
	}
	u := &unstructured.Unstructured{}
	u.Object, err = runtime.DefaultUnstructuredConverter.ToUnstructured(o)
	if err != nil {
		return err
	}
	u.SetGroupVersionKind(kind)
	delete(u.Object, "status")
	err = s.Client.Apply(ctx, client.ApplyConfigurationFromUnstructured(u), client.FieldOwner(installation.Name), client.ForceOwnership)
	if err != nil {
		return err
	}
	return runtime.DefaultUnstructuredConverter.FromUnstructured(u.Object, o)
}
