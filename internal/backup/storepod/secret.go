package storepod

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"path/filepath"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/wetdock/wetdock/internal/base/atomicfile"
	"github.com/wetdock/wetdock/internal/base/pki"
	"github.com/wetdock/wetdock/internal/installation"
	"github.com/wetdock/wetdock/internal/wire"
)

const (
	// Secret holds the store's certificate and the CA that it trusts.
	Secret = "wetdock-store" //nolint:gosec // A name.

	// One file holds everything, so that the pod never reads a partial update.
	credentialsFile        = "tls.json"
	credentialsFormat      = 1
	serverName             = installation.Store + "." + wire.Domain
	secretWantedAnnotation = "wetdock.io/secret-wanted"
)

type credentials struct {
	Format int `json:"format"`
	pki.Pair
	CA string `json:"ca"`
}

func serverTLS(secretDir string) (*tls.Config, error) {
	var c credentials
	if err := atomicfile.ReadJSON(filepath.Join(secretDir, credentialsFile), &c); err != nil {
		return nil, fmt.Errorf("the Secret %s has not arrived: %w", Secret, err)
	} else if c.Format > credentialsFormat {
		return nil, fmt.Errorf("the Secret %s is from a newer wetdock; run that one", Secret)
	}
	return installation.ServiceOnlyTLS(c.Pair, c.CA)
}

// ensureSecret issues the store's certificate if it is missing, due for renewal, or from another CA.
func (c *Client) ensureSecret(ctx context.Context, now time.Time) error {
	secret := &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: installation.Namespace, Name: Secret, Labels: installation.Labels(installation.Store)},
	}
	if err := c.api.Get(ctx, client.ObjectKeyFromObject(secret), secret); client.IgnoreNotFound(err) != nil {
		return err
	}
	var have credentials
	leaf := pki.Server(serverName, serverName)
	if json.Unmarshal(secret.Data[credentialsFile], &have) == nil && have.CA == c.ca.Bundle() && c.ca.Current(have.Cert, leaf, now) {
		return nil
	}
	pair, err := c.ca.Issue(leaf, now)
	if err != nil {
		return err
	}
	text, err := json.Marshal(credentials{credentialsFormat, pair, c.ca.Bundle()})
	if err != nil {
		return err
	}
	secret.Data = map[string][]byte{credentialsFile: text}
	if secret.ResourceVersion == "" {
		return c.api.Create(ctx, secret)
	}
	return c.api.Update(ctx, secret)
}

// triggerSecretSync annotates the running pod, which makes its kubelet deliver the Secret at once instead of within a minute or two.
func (c *Client) triggerSecretSync(ctx context.Context, now time.Time) error {
	pod, err := c.pod(ctx)
	if err != nil {
		return err
	}
	patch := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:%q}}}`, secretWantedAnnotation, now.UTC().Format(time.RFC3339Nano))
	return c.api.Patch(ctx, pod, client.RawPatch(types.MergePatchType, patch))
}
