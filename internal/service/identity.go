package service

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
)

// The fields of installation.IdentitySecret.
const (
	recordField = "service.json"
	keysField   = "keys.json"
)

var identityKey = client.ObjectKey{Namespace: installation.Namespace, Name: installation.IdentitySecret}

// identity is what makes an installation the service that its machines and people know.
type identity struct {
	Record
	keys keyring
	// secret is as it was read, so that a save cannot undo someone else's.
	secret *corev1.Secret
}

func parseIdentity(secret *corev1.Secret) (identity, error) {
	id := identity{secret: secret}
	err := errors.Join(json.Unmarshal(secret.Data[recordField], &id.Record), json.Unmarshal(secret.Data[keysField], &id.keys))
	switch {
	case id.Format > recordFormat || id.keys.Format > keyringFormat:
		return id, fmt.Errorf("the Secret %s is from a newer wetdock; run that one", identityKey)
	case err != nil || !randomid.Valid(id.ID) || !id.Network.IsValid() || len(id.keys.ServiceCA) == 0 || id.keys.Management.Check() != nil:
		return id, fmt.Errorf("the Secret %s is damaged; put back a copy of it", identityKey) // The error might quote a key.
	}
	return id, nil
}

// openIdentity reads the identity, or makes up a new one, and applies the flags. It saves nothing.
func openIdentity(ctx context.Context, c client.Reader, o Options) (id identity, err error) {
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
	// These name files, which a former host or pod had.
	id.Record = Record{Format: id.Format, ID: id.ID, Advertise: id.Advertise, Domain: id.Domain, Network: id.Network, DNSPort: firstDNSPort, CertificateLife: id.CertificateLife}
	if o.Network = ""; o.Hosted.InCluster {
		o.Listen = defaultListen
	}
	if id.Record, err = id.with(o); err != nil {
		return id, err
	}
	id.keys.ServiceCA, _, err = id.keys.ServiceCA.Extend(time.Now())
	return id, err
}

func newIdentity(ctx context.Context, c client.Reader, o Options) (id identity, err error) {
	var clusters v1.ClusterList
	if err := c.List(ctx, &clusters); err != nil {
		return id, err
	}
	for i := range clusters.Items {
		if clusters.Items[i].Status.ID != "" {
			return id, fmt.Errorf("the Secret %s is missing, and no machine of cluster %s would know a new service; put back a copy of it", identityKey, clusters.Items[i].Name)
		}
	}
	if id.Record, err = (Record{Format: recordFormat, ID: randomid.New()}).with(Options{Network: o.Network}); err != nil {
		return id, err
	}
	if !id.Network.IsValid() {
		taken, err := hostcluster.Taken(ctx, c)
		if err != nil {
			return id, err
		}
		if id.Network, err = ipam.PickNetwork(taken); err != nil {
			return id, err
		}
	}
	id.secret = &corev1.Secret{Type: "wetdock.io/keys", ObjectMeta: metav1.ObjectMeta{
		Namespace: identityKey.Namespace, Name: identityKey.Name,
		Annotations: map[string]string{v1.DescriptionAnnotation: "The service's id and keys. Without them no machine or person can connect."},
	}}
	id.keys, err = newKeyring(id.ID)
	return id, err
}

// files are the identity as a single host keeps it.
func (id identity) files() (record, keys []byte, err error) {
	record, errRecord := json.Marshal(id.Record)
	keys, errKeys := json.Marshal(id.keys)
	return record, keys, errors.Join(errRecord, errKeys)
}

// saved writes the identity if it has changed.
func (id identity) saved(ctx context.Context, c client.Writer) (identity, error) {
	record, keys, err := id.files()
	if err != nil || string(record) == string(id.secret.Data[recordField]) && string(keys) == string(id.secret.Data[keysField]) {
		return id, err
	}
	id.secret = id.secret.DeepCopy()
	if id.secret.Data == nil {
		id.secret.Data = map[string][]byte{}
	}
	id.secret.Data[recordField], id.secret.Data[keysField] = record, keys
	if id.secret.ResourceVersion == "" {
		return id, c.Create(ctx, id.secret)
	}
	return id, c.Update(ctx, id.secret)
}
