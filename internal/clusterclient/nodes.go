package clusterclient

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// PodsOn lists a node's pods.
func (g *Guest) PodsOn(ctx context.Context, node string) ([]corev1.Pod, error) {
	var list corev1.PodList
	err := g.Fresh.List(ctx, &list, client.MatchingFields{"spec.nodeName": node})
	return list.Items, err
}

// RemoveNode also drops the pods that are left, which a later node of this name would otherwise inherit.
func (g *Guest) RemoveNode(ctx context.Context, name string) error {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	if err := client.IgnoreNotFound(g.Delete(ctx, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}})); err != nil {
		return err
	}
	pods, err := g.PodsOn(ctx, name)
	for i := range pods {
		err = errors.Join(err, client.IgnoreNotFound(g.Delete(ctx, &pods[i], client.GracePeriodSeconds(0))))
	}
	return err
}
