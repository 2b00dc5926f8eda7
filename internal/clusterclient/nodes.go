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
func (c *Client) PodsOn(ctx context.Context, node string) ([]corev1.Pod, error) {
	var list corev1.PodList
	err := c.APIReader.List(ctx, &list, client.MatchingFields{"spec.nodeName": node})
	return list.Items, err
}

// RemoveNode deletes a Node and its remaining pods, which a later node with the same name would otherwise inherit.
func (c *Client) RemoveNode(ctx context.Context, name string) error {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	if err := client.IgnoreNotFound(c.Delete(ctx, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}})); err != nil {
		return err
	}
	pods, err := c.PodsOn(ctx, name)
	for i := range pods {
		err = errors.Join(err, client.IgnoreNotFound(c.Delete(ctx, &pods[i], client.GracePeriodSeconds(0))))
	}
	return err
}
