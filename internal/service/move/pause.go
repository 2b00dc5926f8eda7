//go:build linux

package move

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/cluster/operation"
	"github.com/wetdock/wetdock/internal/installation"
)

// pausedAnnotation is on the service's Deployment during a move, and holds how many replicas it had.
const pausedAnnotation = "wetdock.io/moving"

func deployment(ctx context.Context, c client.Reader) (*appsv1.Deployment, error) {
	d := &appsv1.Deployment{}
	err := c.Get(ctx, client.ObjectKey{Namespace: installation.Namespace, Name: installation.ServiceAccount}, d)
	if apierrors.IsNotFound(err) {
		err = fmt.Errorf("wetdock is not installed in that cluster (%w); install it first, with wetdock install", err)
	}
	return d, err
}

// Check refuses an installation that has clusters, unless they come from an unfinished move.
func Check(ctx context.Context, c client.Reader) (resuming bool, err error) {
	d, err := deployment(ctx, c)
	if err != nil || metav1.HasAnnotation(d.ObjectMeta, pausedAnnotation) {
		return err == nil, err
	}
	var clusters v1.ClusterList
	if err := c.List(ctx, &clusters, client.Limit(1)); err != nil || len(clusters.Items) == 0 {
		return false, err
	}
	return false, fmt.Errorf("the installation has the cluster %s, whose machines would not know the keys that a move brings; "+
		"move to a new installation, or restore single backups here with wetdock backup import", clusters.Items[0].Name)
}

// CheckPlanes refuses to restore a cluster whose control plane is still in the host cluster, because
// that data is newer than any backup.
func CheckPlanes(ctx context.Context, c client.Reader, incoming []client.Object) error {
	for _, o := range incoming {
		if each, ok := o.(*v1.Cluster); ok && each.Status.ID != "" {
			name := installation.PlaneNamespace(each.Status.ID)
			if err := c.Get(ctx, client.ObjectKey{Name: name}, &corev1.Namespace{}); err == nil {
				return fmt.Errorf("the namespace %s still holds the data of cluster %s, which a move would replace with an older backup; "+
					"save what you need of its volumes, delete that namespace, and run this again", name, each.Name)
			} else if !apierrors.IsNotFound(err) {
				return err
			}
		}
	}
	return nil
}

// Pause scales the service to zero, and returns once no replica runs.
func Pause(ctx context.Context, c client.Client) error {
	d, err := deployment(ctx, c)
	if err != nil {
		return err
	}
	before := d.DeepCopy()
	if !metav1.HasAnnotation(d.ObjectMeta, pausedAnnotation) {
		metav1.SetMetaDataAnnotation(&d.ObjectMeta, pausedAnnotation, strconv.Itoa(int(*d.Spec.Replicas)))
	}
	d.Spec.Replicas = new(int32(0))
	if err := c.Patch(ctx, d, client.MergeFrom(before)); err != nil {
		return err
	}
	err = wait.PollUntilContextTimeout(ctx, 200*time.Millisecond, 2*time.Minute, true, func(ctx context.Context) (bool, error) {
		var pods corev1.PodList
		err := c.List(ctx, &pods, client.InNamespace(installation.Namespace),
			client.MatchingLabels(installation.Labels(installation.Service)))
		return len(pods.Items) == 0, err
	})
	if err != nil {
		return fmt.Errorf("wait for the service's pods in %s to end: %w", installation.Namespace, err)
	}
	return nil
}

// Resume undoes Pause.
func Resume(ctx context.Context, c client.Client) error {
	d, err := deployment(ctx, c)
	if err != nil {
		return err
	}
	before := d.DeepCopy()
	replicas, _ := strconv.ParseInt(d.Annotations[pausedAnnotation], 10, 32) // An invalid count falls back to one.
	d.Spec.Replicas = new(int32(max(replicas, 1)))
	delete(d.Annotations, pausedAnnotation)
	return c.Patch(ctx, d, client.MergeFrom(before))
}

// Await returns once every cluster's control plane serves its restored data. Machines connect only once the service's name is changed.
func Await(ctx context.Context, c client.Reader, progress func(string)) error {
	lastLine := ""
	return wait.PollUntilContextCancel(ctx, time.Second/2, true, func(ctx context.Context) (bool, error) {
		var clusters v1.ClusterList
		if err := c.List(ctx, &clusters); err != nil {
			return false, err
		}
		var halted error
		for i := range clusters.Items {
			switch each := &clusters.Items[i]; {
			case !operation.AwaitsData(each):
			case each.Status.Operation().Outcome == v1.OutcomeHalted:
				halted = errors.Join(halted, fmt.Errorf("cluster %s of project %s has moved without its data: %s",
					each.Name, each.Namespace, each.Status.Operation().Message))
			default:
				if line := fmt.Sprintf("Restoring cluster %s of project %s", each.Name, each.Namespace); line != lastLine {
					lastLine = line
					progress(line)
				}
				return false, nil
			}
		}
		return true, halted
	})
}
