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

// Pools lists the service's address pools by name or, for anyone but the operator, those of the project.
func (c *Client) Pools(ctx context.Context) ([]v1.AddressPool, error) {
	var list v1.AddressPoolList
	err := c.call(ctx, func(ctx context.Context) error { return c.api.List(ctx, &list) })
	if apierrors.IsForbidden(err) {
		err = c.exchange(ctx, userapi.RoutePools, nil, &list, c.Project)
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

// CreatePool fills pool in with the result.
func (c *Client) CreatePool(ctx context.Context, pool *v1.AddressPool) error {
	err := c.call(ctx, func(ctx context.Context) error { return c.api.Create(ctx, pool, strict) })
	if apierrors.IsAlreadyExists(err) {
		return fmt.Errorf("pool %q already exists; choose another name, or delete that one first", pool.Name)
	}
	return err
}

// ChangePool has change edit the pool as it is now, as often as someone else comes between.
func (c *Client) ChangePool(ctx context.Context, name string, change func(*v1.AddressPool) error) (pool *v1.AddressPool, err error) {
	err = retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		if pool, err = c.Pool(ctx, name); err != nil {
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
	return followOne(ctx, c, &v1.AddressPoolList{}, pool, w)
}

// UsersOf lists the load balancers of every project that have an address from the pool.
func (c *Client) UsersOf(ctx context.Context, pool string) ([]v1.LoadBalancer, error) {
	var list v1.LoadBalancerList
	err := c.call(ctx, func(ctx context.Context) error { return c.api.List(ctx, &list) })
	return slices.DeleteFunc(list.Items, func(lb v1.LoadBalancer) bool { return lb.Spec.Pool != pool || lb.Spec.Address == "" }), err
}

// Balancers lists the load balancers of a cluster or, with no name, of the project, as the kernel has them.
// When it returns, every earlier change to the firewall is in force.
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

// Rules lists the firewall rules of a namespace: the project, or the operator's.
func (c *Client) Rules(ctx context.Context, namespace string) ([]v1.FirewallRule, error) {
	var list v1.FirewallRuleList
	err := c.call(ctx, func(ctx context.Context) error { return c.api.List(ctx, &list, kube.InNamespace(namespace)) })
	if namespace == v1.SystemNamespace && apierrors.IsForbidden(err) {
		return nil, nil // Others see only what the operator's rules do to their load balancers.
	}
	return list.Items, err
}

// CreateRule fills rule in with the result.
func (c *Client) CreateRule(ctx context.Context, rule *v1.FirewallRule) error {
	return c.call(ctx, func(ctx context.Context) error { return c.api.Create(ctx, rule, strict) })
}

// ProjectNotes returns the annotations of the project.
func (c *Client) ProjectNotes(ctx context.Context) (map[string]string, error) {
	var project corev1.Namespace
	err := c.call(ctx, func(ctx context.Context) error { return c.api.Get(ctx, kube.ObjectKey{Name: c.Project}, &project) })
	return project.Annotations, err
}

// NoteOnProject sets one of them.
func (c *Client) NoteOnProject(ctx context.Context, key, value string) error {
	bare := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: c.Project}}
	noted := bare.DeepCopy()
	noted.Annotations = map[string]string{key: value}
	return c.call(ctx, func(ctx context.Context) error { return c.api.Patch(ctx, noted, kube.MergeFrom(bare)) })
}
