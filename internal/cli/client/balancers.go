package client

import (
	"context"
	"encoding/json"
	"fmt"
	"net/url"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	kube "sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/wire/userapi"
)

// Pools lists the service's address pools by name. Users other than the operator get only the project's pools.
func (c *Client) Pools(ctx context.Context) ([]v1.AddressPool, error) {
	var list v1.AddressPoolList
	err := c.call(ctx, func(ctx context.Context) error { return c.api.List(ctx, &list) })
	if apierrors.IsForbidden(err) {
		err = c.callEndpoint(ctx, userapi.RoutePools, nil, &list, c.Project)
	}
	return list.Items, err
}

// Pool returns a pool, or a *NotFoundError.
func (c *Client) Pool(ctx context.Context, name string) (*v1.AddressPool, error) {
	pools, err := c.Pools(ctx)
	if err != nil {
		return nil, err
	}
	var names []string
	for i := range pools {
		if pools[i].Name == name {
			return &pools[i], nil
		}
		names = append(names, pools[i].Name)
	}
	return nil, notFound(fmt.Sprintf("the service has no pool %q", name), names)
}

// CreatePool creates pool, and updates it with the API's response.
func (c *Client) CreatePool(ctx context.Context, pool *v1.AddressPool) error {
	err := c.call(ctx, func(ctx context.Context) error { return c.api.Create(ctx, pool, strict) })
	if apierrors.IsAlreadyExists(err) {
		return fmt.Errorf("pool %q already exists; choose another name, or delete that one first", pool.Name)
	}
	return err
}

// ChangePool applies change to the current pool, and retries on conflict.
func (c *Client) ChangePool(ctx context.Context, name string, change func(*v1.AddressPool) error) (pool *v1.AddressPool, err error) {
	err = retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		pool, err = c.Pool(ctx, name)
		if err != nil {
			return err
		}
		if err := change(pool); err != nil {
			return err
		}
		return c.call(ctx, func(ctx context.Context) error { return c.api.Update(ctx, pool, strict) })
	})
	return pool, err
}

// WatchPool is WatchCluster for a pool.
func (c *Client) WatchPool(ctx context.Context, pool *v1.AddressPool, w Watcher[*v1.AddressPool]) error {
	return watchObject(ctx, c, &v1.AddressPoolList{}, pool, w)
}

// BalancersInPool lists the load balancers of every project that have an address from the pool.
func (c *Client) BalancersInPool(ctx context.Context, pool string) ([]v1.LoadBalancer, error) {
	var list v1.LoadBalancerList
	err := c.call(ctx, func(ctx context.Context) error { return c.api.List(ctx, &list) })
	return slices.DeleteFunc(list.Items, func(lb v1.LoadBalancer) bool { return lb.Spec.Pool != pool || lb.Spec.Address == "" }), err
}

// Balancers lists the load balancers of a cluster, or of the project if cluster is empty, with their live state in the kernel.
// When it returns, every earlier change to the firewall is in effect.
func (c *Client) Balancers(ctx context.Context, cluster string) ([]v1.LoadBalancer, error) {
	var list v1.LoadBalancerList
	err := c.call(ctx, func(ctx context.Context) error {
		body, err := c.open(ctx, userapi.RouteBalancers, url.Values{"cluster": {cluster}}, nil, c.Project)
		if err != nil {
			return err
		}
		defer body.Close()
		return json.NewDecoder(body).Decode(&list)
	})
	return list.Items, err
}

// Rules lists the firewall rules in a namespace, which is either the project's or the operator's.
func (c *Client) Rules(ctx context.Context, namespace string) ([]v1.FirewallRule, error) {
	var list v1.FirewallRuleList
	err := c.call(ctx, func(ctx context.Context) error { return c.api.List(ctx, &list, kube.InNamespace(namespace)) })
	if namespace == v1.SystemNamespace && apierrors.IsForbidden(err) {
		return nil, nil // Other users see only the effect of the operator's rules on their load balancers.
	}
	return list.Items, err
}

// CreateRule creates rule, and updates it with the API's response.
func (c *Client) CreateRule(ctx context.Context, rule *v1.FirewallRule) error {
	return c.call(ctx, func(ctx context.Context) error { return c.api.Create(ctx, rule, strict) })
}

// ProjectAnnotations returns the annotations of the project.
func (c *Client) ProjectAnnotations(ctx context.Context) (map[string]string, error) {
	var project corev1.Namespace
	err := c.call(ctx, func(ctx context.Context) error { return c.api.Get(ctx, kube.ObjectKey{Name: c.Project}, &project) })
	return project.Annotations, err
}

// AnnotateProject sets one annotation of the project.
func (c *Client) AnnotateProject(ctx context.Context, key, value string) error {
	bare := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: c.Project}}
	annotated := bare.DeepCopy()
	annotated.Annotations = map[string]string{key: value}
	return c.call(ctx, func(ctx context.Context) error { return c.api.Patch(ctx, annotated, kube.MergeFrom(bare)) })
}
