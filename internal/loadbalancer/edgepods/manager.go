//go:build linux

package edgepods

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"net/http"
	"net/netip"
	"sync"
	"time"

	"go4.org/netipx"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/base/pki"
	"github.com/wetdock/wetdock/internal/installation"
	"github.com/wetdock/wetdock/internal/network/edge"
)

// resyncInterval bounds how long a manual change to a Secret lasts.
const resyncInterval = 30 * time.Second

// Config is what a Manager needs from the service.
type Config struct {
	// Client bypasses any cache, and Pods reads from a cache.
	Client client.Client
	Pods   client.Reader
	Dial   installation.Dial
	// Identity authenticates the service to the edges.
	Identity *tls.Config

	ServiceID string
	ServiceCA pki.Authority
	Network   netip.Prefix
	// FrontDoorAddress is the front door, as routers reach it.
	FrontDoorAddress string
}

// Manager is the service's side of the edge pods.
type Manager struct {
	Config
	http        *http.Client
	holders     sync.Map // by cluster, the node that last answered for it
	surveyCache surveyCache

	mu         sync.Mutex                // held while Secrets are written
	secrets    map[string]*corev1.Secret // by name
	lastResync time.Time
	// applied holds, by cluster, the version of its Secret that an edge last applied.
	applied map[string]string
}

// New creates a Manager. It makes no calls.
func New(config Config) *Manager {
	m := &Manager{Config: config, applied: map[string]string{}}
	identity := config.Identity.Clone()
	identity.ServerName = ServerName
	m.http = &http.Client{
		Transport: &http.Transport{
			DialContext: m.connect, TLSClientConfig: identity, TLSHandshakeTimeout: callTimeout, IdleConnTimeout: time.Minute,
		},
	}
	return m
}

// Sync returns once the edges have opened exactly these services. The map is keyed by cluster, and must include every
// cluster that exists.
func (m *Manager) Sync(ctx context.Context, services map[string][]edge.Service, ranges []netipx.IPRange) error {
	pending, err := m.writeServices(ctx, services, ranges)
	var g errgroup.Group
	g.SetLimit(32)
	ctx, cancel := context.WithTimeout(ctx, applyTimeout)
	defer cancel()
	for id, version := range pending {
		g.Go(func() error {
			if err := m.waitApplied(ctx, id, RouteAwaitEdge, version); err != nil {
				return err
			}
			m.mu.Lock()
			defer m.mu.Unlock()
			if m.secrets[ClusterPrefix+id] != nil {
				m.applied[id] = version
			}
			return nil
		})
	}
	return errors.Join(err, g.Wait())
}

// writeServices writes the services into the Secrets, and returns the versions that no edge is known to have applied.
func (m *Manager) writeServices(
	ctx context.Context, services map[string][]edge.Service, ranges []netipx.IPRange,
) (pending map[string]string, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if err := m.resync(ctx); err != nil {
		return nil, err
	}
	if err := m.ensureSetup(ctx, ranges); err != nil {
		return nil, err
	}
	ids := map[string]bool{}
	for name := range m.secrets {
		if id, ok := ClusterOf(name); ok {
			ids[id] = true
		}
	}
	for id, own := range services {
		if len(own) > 0 {
			ids[id] = true
		}
	}
	pending = map[string]string{}
	for id := range ids {
		own, exists := services[id]
		version, failure := m.updateLocked(ctx, id, func(o *ClusterConfig) {
			o.Services = own
			if !exists {
				o.Router = nil
			}
		})
		err = errors.Join(err, failure)
		if version != "" && version != m.applied[id] {
			pending[id] = version
		}
	}
	return pending, err
}

func (m *Manager) resync(ctx context.Context) error {
	if time.Since(m.lastResync) < resyncInterval {
		return nil
	}
	var list corev1.SecretList
	if err := m.Client.List(ctx, &list, client.InNamespace(installation.EdgeNamespace),
		client.MatchingLabels(installation.Labels(installation.Edge))); err != nil {
		return err
	}
	m.secrets = map[string]*corev1.Secret{}
	m.lastResync = time.Now()
	for i := range list.Items {
		m.secrets[list.Items[i].Name] = &list.Items[i]
	}
	return nil
}

func (m *Manager) ensureSetup(ctx context.Context, ranges []netipx.IPRange) (err error) {
	want := Setup{Format: format, ServiceID: m.ServiceID, Network: m.Network, Ranges: ranges, ServiceCA: m.ServiceCA.Bundle()}
	leaf := pki.Server(ServerName, ServerName)
	if secret := m.secrets[SetupSecret]; secret != nil {
		have, _ := Read[Setup](secret) // A damaged Secret is rewritten.
		want.Identity = have.Identity
	}
	if !m.ServiceCA.Current(want.Identity.Cert, leaf, time.Now()) {
		want.Identity, err = m.ServiceCA.Issue(leaf, time.Now())
		if err != nil {
			return err
		}
	}
	return m.write(ctx, SetupSecret, "What every edge is told, with its certificate.", want)
}

// clusterConfig returns a cluster's configuration, which is empty if there is none. The caller holds mu.
func (m *Manager) clusterConfig(id string) (o ClusterConfig) {
	if secret := m.secrets[ClusterPrefix+id]; secret != nil {
		o, _ = Read[ClusterConfig](secret) // A damaged Secret is rewritten.
	}
	return o
}

// updateLocked edits a cluster's configuration, and returns its version if one remains. The caller holds mu. A
// configuration that has become empty is kept until the next call, so that its edge can confirm that it has closed
// everything.
func (m *Manager) updateLocked(ctx context.Context, id string, edit func(*ClusterConfig)) (version string, err error) {
	name := ClusterPrefix + id
	o := m.clusterConfig(id)
	wasEmpty := o.Router == nil && len(o.Services) == 0
	o.Format = format
	edit(&o)
	if wasEmpty && o.Router == nil && len(o.Services) == 0 {
		if secret := m.secrets[name]; secret != nil {
			if err = client.IgnoreNotFound(m.Client.Delete(ctx, secret)); err == nil {
				delete(m.secrets, name)
				delete(m.applied, id)
				m.holders.Delete(id)
			}
		}
		return "", err
	}
	if err := m.write(ctx, name, "The load balancers of the cluster with this id, and its router's key. The Lease of this name tells which node holds them.", o); err != nil {
		return "", err
	}
	return m.secrets[name].ResourceVersion, nil
}

func (m *Manager) write(ctx context.Context, name, description string, content any) error {
	text, err := json.Marshal(content)
	have := m.secrets[name]
	if err != nil || have != nil && string(have.Data[secretKey]) == string(text) {
		return err
	}
	secret := &corev1.Secret{Data: map[string][]byte{secretKey: text}, ObjectMeta: metav1.ObjectMeta{
		Namespace: installation.EdgeNamespace, Name: name, Labels: installation.Labels(installation.Edge),
		Annotations: map[string]string{v1.DescriptionAnnotation: description},
	}}
	if have == nil {
		err = m.Client.Create(ctx, secret)
	} else {
		secret.ResourceVersion = have.ResourceVersion
		err = m.Client.Update(ctx, secret)
	}
	if err != nil {
		m.lastResync = time.Time{}
		return err
	}
	m.secrets[name] = secret
	return nil
}
