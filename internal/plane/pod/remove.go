//go:build linux

package pod

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/wetdock/wetdock/internal/base/poll"
	"github.com/wetdock/wetdock/internal/base/randomid"
	"github.com/wetdock/wetdock/internal/installation"
)

const (
	// stuckAfter is how long after its deletion time a pod that still exists counts as stuck on a lost node.
	stuckAfter = 10 * time.Second
	// reclaimTimeout is how long a deletion waits for the host cluster to delete the volumes.
	reclaimTimeout = time.Minute
)

func stuck(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp != nil && time.Since(pod.DeletionTimestamp.Time) > stuckAfter
}

// Stop implements plane.Runner. It does not wait for a pod on a lost node.
func (r *Runner) Stop(ctx context.Context, id string) error {
	s, release := r.lockPlane(id)
	defer release()
	s.degradedSince = time.Time{}
	clear(s.downSince)
	if err := s.ensureNamespace(ctx); err != nil || len(s.membership.Members) == 0 {
		return err
	}
	next := s.membership
	next.Mode = stopped
	if err := cmp.Or(s.saveMembership(ctx, next), s.ensureWorkloads(ctx, nil)); err != nil {
		return err
	}
	return poll.Until(ctx, 100*time.Millisecond, time.Minute, func() error {
		pods, err := s.pods(ctx, id)
		if err != nil {
			return poll.Final(err)
		}
		for _, pod := range pods {
			if !stuck(pod) {
				return fmt.Errorf("the host cluster has not stopped the pod %s/%s", s.namespace, pod.Name)
			}
		}
		return nil
	})
}

// IDs lists the planes that have a namespace.
func (r *Runner) IDs(ctx context.Context) (ids []string, err error) {
	var namespaces corev1.NamespaceList
	err = r.Client.List(ctx, &namespaces, client.MatchingLabels{installation.OwnerLabel: r.ServiceID})
	for i := range namespaces.Items {
		if id, ok := strings.CutPrefix(namespaces.Items[i].Name, installation.PlanePrefix); ok && randomid.Valid(id) {
			ids = append(ids, id)
		}
	}
	return ids, err
}

// Remove implements plane.Runner.
func (r *Runner) Remove(ctx context.Context, id string) error {
	s, release := r.lockPlane(id)
	defer release()
	s.invalidate()
	namespace := s.manifests().namespace()
	switch err := s.Client.Get(ctx, client.ObjectKeyFromObject(namespace), namespace); {
	case apierrors.IsNotFound(err):
		err = s.awaitVolumes(ctx)
		if err == nil {
			r.planes.Delete(id)
		}
		return err
	case err != nil:
		return err
	case namespace.DeletionTimestamp == nil:
		if err := s.deletePods(ctx); err != nil {
			return err
		}
		if err := client.IgnoreNotFound(s.Client.Delete(ctx, namespace)); err != nil {
			return err
		}
	}
	return fmt.Errorf("waiting for the host cluster to delete the namespace %s", s.namespace)
}

// deletePods runs before the namespace is deleted. A pod on a lost node would block that deletion, and the
// service loses its permissions in the namespace once the deletion starts.
func (s *planeState) deletePods(ctx context.Context) error {
	pods, err := s.pods(ctx, s.id)
	if err != nil || len(pods) == 0 {
		return err
	}
	for m, pod := range pods {
		switch {
		case stuck(pod):
			err = errors.Join(err, s.deletePod(ctx, pod, client.GracePeriodSeconds(0)))
		case pod.DeletionTimestamp == nil:
			err = errors.Join(err, client.IgnoreNotFound(s.Client.Delete(ctx, s.manifests().statefulSet(m, 0))),
				s.deletePod(ctx, pod, client.GracePeriodSeconds(1)))
		}
	}
	if apierrors.IsForbidden(err) {
		return nil // Deleting the namespace also deletes the pods, unless a node is lost.
	}
	return cmp.Or(err, errors.New("waiting for its pods to stop"))
}

// awaitVolumes gives up after a while, since a volume on a lost node must not block a cluster's deletion forever.
func (s *planeState) awaitVolumes(ctx context.Context) error {
	var volumes corev1.PersistentVolumeList
	if err := s.Client.List(ctx, &volumes); err != nil {
		return err
	}
	i := slices.IndexFunc(volumes.Items, func(v corev1.PersistentVolume) bool {
		return v.Spec.ClaimRef != nil && v.Spec.ClaimRef.Namespace == s.namespace &&
			v.Spec.PersistentVolumeReclaimPolicy == corev1.PersistentVolumeReclaimDelete
	})
	s.namespaceDeletedAt = cmp.Or(s.namespaceDeletedAt, time.Now())
	if i < 0 {
		return nil
	}
	if time.Since(s.namespaceDeletedAt) < reclaimTimeout {
		return fmt.Errorf("waiting for the host cluster to delete the volume %s", volumes.Items[i].Name)
	}
	slog.Warn("leaving a deleted cluster's volume to the host cluster", "volume", volumes.Items[i].Name)
	return nil
}
