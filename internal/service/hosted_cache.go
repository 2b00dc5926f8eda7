package service

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	expiring "k8s.io/apimachinery/pkg/util/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/wetdock/wetdock/internal/installation"
)

// hostedCache keeps to what is wetdock's, since a host cluster may hold much else.
func hostedCache() cache.Options {
	return cache.Options{ByObject: map[client.Object]cache.ByObject{
		&corev1.Pod{}:    {Label: labels.SelectorFromSet(labels.Set{installation.NameLabel: installation.Name}), Transform: cache.TransformStripManagedFields()},
		&corev1.Secret{}: {Namespaces: map[string]cache.Config{installation.Namespace: {}}},
	}}
}

// secretLife is how late the service may be to see another's change to a project's Secret.
const secretLife = 10 * time.Second

// projectSecrets reads Secrets in projects one by one: the service may not watch those of the whole host cluster.
type projectSecrets struct {
	client.Client
	direct client.Reader
	known  *expiring.Expiring
}

func withProjectSecrets(cached client.Client, direct client.Reader) client.Client {
	return projectSecrets{cached, direct, expiring.NewExpiring()}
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
		c.known.Set(key, secret.DeepCopy(), secretLife)
	}
	return err
}

func (c projectSecrets) Update(ctx context.Context, o client.Object, options ...client.UpdateOption) error {
	defer c.known.Delete(client.ObjectKeyFromObject(o))
	return c.Client.Update(ctx, o, options...)
}

// DeleteAllOf is how a cluster's Secrets go. A successor of its name must not be taken to have them.
func (c projectSecrets) DeleteAllOf(ctx context.Context, o client.Object, options ...client.DeleteAllOfOption) error {
	if _, ok := o.(*corev1.Secret); ok {
		where := (&client.DeleteAllOfOptions{}).ApplyOptions(options)
		var doomed corev1.SecretList
		if err := c.direct.List(ctx, &doomed, &where.ListOptions); err != nil {
			return err
		}
		for i := range doomed.Items {
			defer c.known.Delete(client.ObjectKeyFromObject(&doomed.Items[i]))
		}
	}
	return c.Client.DeleteAllOf(ctx, o, options...)
}
