package hosted

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	expiring "k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/wetdock/wetdock/internal/installation"
)

// cacheOptions limits the cache to wetdock's objects, since a host cluster may hold much else.
func cacheOptions() cache.Options {
	return cache.Options{ByObject: map[client.Object]cache.ByObject{
		&corev1.Pod{}: {
			Label:     labels.SelectorFromSet(labels.Set{installation.NameLabel: installation.Name}),
			Transform: cache.TransformStripManagedFields(),
		},
		&corev1.Secret{}: {Namespaces: map[string]cache.Config{installation.Namespace: {}}},
	}}
}

// secretTTL is how long the service may take to see someone else's change to a project's Secret.
const secretTTL = 10 * time.Second

// projectSecrets reads Secrets in projects one by one and caches them briefly, since the service may not watch
// the Secrets of the whole host cluster.
type projectSecrets struct {
	client.Client
	direct client.Reader
	known  *expiring.Expiring
}

func (s *hosted) newCachedClient(config *rest.Config, options client.Options) (client.Client, error) {
	cached, err := client.New(config, options)
	return projectSecrets{cached, s.direct, expiring.NewExpiring()}, err
}

func (c projectSecrets) Get(ctx context.Context, key client.ObjectKey, o client.Object, options ...client.GetOption) error {
	secret, ok := o.(*corev1.Secret)
	if !ok || key.Namespace == installation.Namespace {
		return c.Client.Get(ctx, key, o, options...)
	}
	if known, ok := c.known.Get(key); ok {
		known.(*corev1.Secret).DeepCopyInto(secret)
		return nil
	}
	err := c.direct.Get(ctx, key, secret, options...)
	if err == nil {
		c.known.Set(key, secret.DeepCopy(), secretTTL)
	}
	return err
}

func (c projectSecrets) Update(ctx context.Context, o client.Object, options ...client.UpdateOption) error {
	defer c.known.Delete(client.ObjectKeyFromObject(o))
	return c.Client.Update(ctx, o, options...)
}

// DeleteAllOf also evicts the Secrets from the cache, so that a new cluster of the same name does not seem to have them.
func (c projectSecrets) DeleteAllOf(ctx context.Context, o client.Object, options ...client.DeleteAllOfOption) error {
	if _, ok := o.(*corev1.Secret); ok {
		where := (&client.DeleteAllOfOptions{}).ApplyOptions(options)
		var deleted corev1.SecretList
		if err := c.direct.List(ctx, &deleted, &where.ListOptions); err != nil {
			return err
		}
		for i := range deleted.Items {
			defer c.known.Delete(client.ObjectKeyFromObject(&deleted.Items[i]))
		}
	}
	return c.Client.DeleteAllOf(ctx, o, options...)
}
