package hosted

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/base/randomid"
	"github.com/wetdock/wetdock/internal/installation"
	"github.com/wetdock/wetdock/internal/installation/hostcluster"
	"github.com/wetdock/wetdock/internal/network/ipam"
	"github.com/wetdock/wetdock/internal/service/keyring"
	"github.com/wetdock/wetdock/internal/service/settings"
)

// The fields of installation.IdentitySecret.
const (
	settingsField = "service.json"
	keysField     = "keys.json"
)

var identityKey = client.ObjectKey{Namespace: installation.Namespace, Name: installation.IdentitySecret}

// identity holds the settings and keys by which machines and users recognise an installation.
type identity struct {
	settings.Settings
	keys keyring.Keyring
	// secret is the Secret as it was read, so that a save cannot overwrite a concurrent change.
	secret *corev1.Secret
}

func parseIdentity(secret *corev1.Secret) (identity, error) {
	id := identity{secret: secret}
	err := errors.Join(json.Unmarshal(secret.Data[settingsField], &id.Settings), json.Unmarshal(secret.Data[keysField], &id.keys))
	switch {
	case id.Format > settings.Format || id.keys.Format > keyring.Format:
		return id, fmt.Errorf("the Secret %s is from a newer wetdock; run that one", identityKey)
	case err != nil || !randomid.Valid(id.ID) || !id.Network.IsValid() || len(id.keys.ServiceCA) == 0 || id.keys.Management.Check() != nil:
		return id, fmt.Errorf("the Secret %s is damaged; put back a copy of it", identityKey) // The error might quote a key.
	}
	return id, nil
}

// openIdentity reads the identity, or creates a new one, and applies the flags. It saves nothing.
func openIdentity(ctx context.Context, c client.Reader, o settings.Options) (id identity, err error) {
	secret := &corev1.Secret{}
	switch err = c.Get(ctx, identityKey, secret); {
	case apierrors.IsNotFound(err):
		id, err = newIdentity(ctx, c, o)
	case err == nil:
		id, err = parseIdentity(secret)
	}
	if err != nil {
		return id, err
	}
	if o.Network != "" && o.Network != id.Network.String() {
		slog.Warn("--network is ignored, since the clusters' node addresses are in another", "network", id.Network)
	}
	// The settings that are dropped here name files on a former host or pod.
	id.Settings = settings.Settings{
		Format: id.Format, ID: id.ID, Advertise: id.Advertise, Domain: id.Domain, Network: id.Network,
		DNSPort: settings.FirstDNSPort, CertificateLife: id.CertificateLife,
	}
	o.Network = ""
	if o.Hosted.InCluster {
		o.Listen = settings.DefaultListen
	}
	id.Settings, err = id.With(o)
	if err != nil {
		return id, err
	}
	id.keys.ServiceCA, _, err = id.keys.ServiceCA.Extend(time.Now())
	return id, err
}

func newIdentity(ctx context.Context, c client.Reader, o settings.Options) (id identity, err error) {
	var clusters v1.ClusterList
	if err := c.List(ctx, &clusters); err != nil {
		return id, err
	}
	for i := range clusters.Items {
		if clusters.Items[i].Status.ID != "" {
			return id, fmt.Errorf("the Secret %s is missing, and no machine of cluster %s would know a new service; put back a copy of it",
				identityKey, clusters.Items[i].Name)
		}
	}
	id.Settings, err = (settings.Settings{Format: settings.Format, ID: randomid.New()}).With(settings.Options{Network: o.Network})
	if err != nil {
		return id, err
	}
	if !id.Network.IsValid() {
		taken, err := hostcluster.RangesInUse(ctx, c)
		if err != nil {
			return id, err
		}
		id.Network, err = ipam.PickNetwork(taken)
		if err != nil {
			return id, err
		}
	}
	id.secret = &corev1.Secret{Type: "wetdock.io/keys", ObjectMeta: metav1.ObjectMeta{
		Namespace: identityKey.Namespace, Name: identityKey.Name,
		Annotations: map[string]string{v1.DescriptionAnnotation: "The service's id and keys. Without them no machine or user can connect."},
	}}
	id.keys, err = keyring.New(id.ID)
	return id, err
}

// files returns the identity in the form that a single host stores.
func (id identity) files() (state, keys []byte, err error) {
	state, errState := json.Marshal(id.Settings)
	keys, errKeys := json.Marshal(id.keys)
	return state, keys, errors.Join(errState, errKeys)
}

// save writes the identity if it has changed, and returns it with the updated Secret.
func (id identity) save(ctx context.Context, c client.Writer) (identity, error) {
	state, keys, err := id.files()
	if err != nil || string(state) == string(id.secret.Data[settingsField]) && string(keys) == string(id.secret.Data[keysField]) {
		return id, err
	}
	id.secret = id.secret.DeepCopy()
	if id.secret.Data == nil {
		id.secret.Data = map[string][]byte{}
	}
	id.secret.Data[settingsField] = state
	id.secret.Data[keysField] = keys
	if id.secret.ResourceVersion == "" {
		return id, c.Create(ctx, id.secret)
	}
	return id, c.Update(ctx, id.secret)
}
