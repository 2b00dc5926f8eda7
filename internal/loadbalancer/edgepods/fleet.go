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

// rereadEvery bounds how long a Secret that someone has changed by hand stays so.
const rereadEvery = 30 * time.Second

// Config is what a Fleet needs of the service.
type Config struct {
	// Client reads past any cache, and Pods from one.
	Client client.Client
	Pods   client.Reader
	Dial   installation.Dial
	// Identity is how edges know the service.
	Identity *tls.Config

	ServiceID string
	ServiceCA pki.Authority
	Network   netip.Prefix
	// Door is the front door, as routers reach it.
	Door string
}

// Fleet is the service's side of the edges.
type Fleet struct {
	Config
	http    *http.Client
	holders sync.Map // by cluster, the node that last answered for it
	survey  survey

	mu      sync.Mutex                // held while Secrets are written
	secrets map[string]*corev1.Secret // by name
	read    time.Time
	// followed holds, by cluster, the version of its Secret that an edge last carried out.
	followed map[string]string
}

// New calls nothing yet.
func New(config Config) *Fleet {
	f := &Fleet{Config: config, followed: map[string]string{}}
	identity := config.Identity.Clone()
	identity.ServerName = ServerName
	f.http = &http.Client{Transport: &http.Transport{DialContext: f.connect, TLSClientConfig: identity, TLSHandshakeTimeout: callTime, IdleConnTimeout: time.Minute}}
	return f
}

// Sync returns once the edges open just these services. They are by cluster, and every cluster that exists is there.
func (f *Fleet) Sync(ctx context.Context, services map[string][]edge.Service, ranges []netipx.IPRange) error {
	pending, err := f.open(ctx, services, ranges)
	var g errgroup.Group
	g.SetLimit(32)
	ctx, cancel := context.WithTimeout(ctx, awaitTime)
	defer cancel()
	for id, version := range pending {
		g.Go(func() error {
			if err := f.await(ctx, id, RouteAwaitEdge, version); err != nil {
				return err
			}
			f.mu.Lock()
			defer f.mu.Unlock()
			if f.secrets[ClusterPrefix+id] != nil {
				f.followed[id] = version
			}
			return nil
		})
	}
	return errors.Join(err, g.Wait())
}

// open returns the versions that no edge is known to follow.
func (f *Fleet) open(ctx context.Context, services map[string][]edge.Service, ranges []netipx.IPRange) (pending map[string]string, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if err := f.reread(ctx); err != nil {
		return nil, err
	}
	if err := f.setUp(ctx, ranges); err != nil {
		return nil, err
	}
	ids := map[string]bool{}
	for name := range f.secrets {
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
		version, failure := f.change(ctx, id, func(o *Order) {
			if o.Services = own; !exists {
				o.Router = nil
			}
		})
		if err = errors.Join(err, failure); version != "" && version != f.followed[id] {
			pending[id] = version
		}
	}
	return pending, err
}

func (f *Fleet) reread(ctx context.Context) error {
	if time.Since(f.read) < rereadEvery {
		return nil
	}
	var list corev1.SecretList
	if err := f.Client.List(ctx, &list, client.InNamespace(installation.EdgeNamespace), client.MatchingLabels(installation.Labels(installation.Edge))); err != nil {
		return err
	}
	f.secrets, f.read = map[string]*corev1.Secret{}, time.Now()
	for i := range list.Items {
		f.secrets[list.Items[i].Name] = &list.Items[i]
	}
	return nil
}

func (f *Fleet) setUp(ctx context.Context, ranges []netipx.IPRange) (err error) {
	want, leaf := Setup{Format: format, ServiceID: f.ServiceID, Network: f.Network, Ranges: ranges, ServiceCA: f.ServiceCA.Bundle()}, pki.Server(ServerName, ServerName)
	if secret := f.secrets[SetupSecret]; secret != nil {
		have, _ := Read[Setup](secret) // A damaged one is written anew.
		want.Identity = have.Identity
	}
	if !f.ServiceCA.Current(want.Identity.Cert, leaf, time.Now()) {
		if want.Identity, err = f.ServiceCA.Issue(leaf, time.Now()); err != nil {
			return err
		}
	}
	return f.write(ctx, SetupSecret, "What every edge is told, with its certificate.", want)
}

// order is empty for a cluster that has none. The caller holds mu.
func (f *Fleet) order(id string) (o Order) {
	if secret := f.secrets[ClusterPrefix+id]; secret != nil {
		o, _ = Read[Order](secret) // A damaged one is written anew.
	}
	return o
}

// change edits a cluster's order, and returns its version if there is one. The caller holds mu.
// An order that has become empty is kept until the next call, so that its edge can tell when it has closed all.
func (f *Fleet) change(ctx context.Context, id string, edit func(*Order)) (version string, err error) {
	name, o := ClusterPrefix+id, f.order(id)
	wasEmpty := o.Router == nil && len(o.Services) == 0
	o.Format = format
	if edit(&o); wasEmpty && o.Router == nil && len(o.Services) == 0 {
		if secret := f.secrets[name]; secret != nil {
			if err = client.IgnoreNotFound(f.Client.Delete(ctx, secret)); err == nil {
				delete(f.secrets, name)
				delete(f.followed, id)
				f.holders.Delete(id)
			}
		}
		return "", err
	}
	if err := f.write(ctx, name, "The load balancers of the cluster with this id, and its router's key. The Lease of this name tells which node holds them.", o); err != nil {
		return "", err
	}
	return f.secrets[name].ResourceVersion, nil
}

func (f *Fleet) write(ctx context.Context, name, description string, content any) error {
	text, err := json.Marshal(content)
	have := f.secrets[name]
	if err != nil || have != nil && string(have.Data[secretKey]) == string(text) {
		return err
	}
	secret := &corev1.Secret{Data: map[string][]byte{secretKey: text}, ObjectMeta: metav1.ObjectMeta{
		Namespace: installation.EdgeNamespace, Name: name, Labels: installation.Labels(installation.Edge),
		Annotations: map[string]string{v1.DescriptionAnnotation: description},
	}}
	if have == nil {
		err = f.Client.Create(ctx, secret)
	} else {
		secret.ResourceVersion = have.ResourceVersion
		err = f.Client.Update(ctx, secret)
	}
	if err != nil {
		f.read = time.Time{}
		return err
	}
	f.secrets[name] = secret
	return nil
}
