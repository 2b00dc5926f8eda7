package management

import (
	"context"
	"encoding/json"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/plane"
)

const (
	keysType  = "wetdock.io/keys"
	keysField = "keys.json"
)

// StoredKeys are a control plane's keys, with the resource version of their Secret.
type StoredKeys struct {
	plane.Keys
	resourceVersion string
}

// KeysName names the Secret, in the system namespace, that holds a cluster's keys.
func KeysName(clusterID string) string { return "keys-" + clusterID }

// Keys returns a cluster's keys, or ErrNotFound.
func (mc *Client) Keys(ctx context.Context, clusterID string) (StoredKeys, error) {
	secret, err := mc.secret(ctx, v1.SystemNamespace, KeysName(clusterID))
	if err != nil {
		return StoredKeys{}, err
	}
	keys, err := ParseKeys(secret)
	return StoredKeys{keys, secret.ResourceVersion}, err
}

// ParseKeys is the inverse of KeysSecret.
func ParseKeys(secret *corev1.Secret) (k plane.Keys, err error) {
	if err := json.Unmarshal(secret.Data[keysField], &k); err != nil {
		return k, fmt.Errorf("the Secret %s/%s is damaged: %w", secret.Namespace, secret.Name, err)
	}
	return k, k.Check()
}

// KeysSecret returns the Secret that stores a cluster's keys.
func KeysSecret(clusterID string, k plane.Keys) (*corev1.Secret, error) {
	data, err := json.Marshal(k)
	return systemSecret(KeysName(clusterID), clusterID, keysType, map[string][]byte{keysField: data}), err
}

// SaveKeys creates the keys' Secret, or updates it if it has not changed since it was read.
func (mc *Client) SaveKeys(ctx context.Context, clusterID string, k StoredKeys) error {
	secret, err := KeysSecret(clusterID, k.Keys)
	if err != nil {
		return err
	}
	secret.ResourceVersion = k.resourceVersion
	if k.resourceVersion == "" {
		return mc.Create(ctx, secret)
	}
	return mc.Update(ctx, secret)
}

// RemoveSecrets deletes a cluster's kubeconfig, tokens and keys.
func (mc *Client) RemoveSecrets(ctx context.Context, c *v1.Cluster) error {
	for _, namespace := range []string{c.Namespace, v1.SystemNamespace} {
		err := mc.DeleteAllOf(ctx, &corev1.Secret{}, client.InNamespace(namespace), client.MatchingLabels{v1.ClusterIDLabel: c.Status.ID})
		if err != nil {
			return err
		}
	}
	return nil
}

// secret checks the API server before it returns ErrNotFound, because the cache may not have a new Secret yet.
func (mc *Client) secret(ctx context.Context, namespace, name string) (*corev1.Secret, error) {
	secret := &corev1.Secret{}
	for _, from := range []client.Reader{mc.Client, mc.APIReader} {
		if err := from.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, secret); !apierrors.IsNotFound(err) {
			return secret, err
		}
	}
	return nil, ErrNotFound
}

func systemSecret(name, clusterID string, kind corev1.SecretType, data map[string][]byte) *corev1.Secret {
	return &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: v1.SystemNamespace, Name: name, Labels: map[string]string{v1.ClusterIDLabel: clusterID}},
		Type:       kind, Data: data,
	}
}
