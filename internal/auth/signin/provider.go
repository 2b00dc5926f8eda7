package signin

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/base/pki"
	"github.com/wetdock/wetdock/internal/management"
	"github.com/wetdock/wetdock/internal/wire/userapi"
)

const providerField = "provider.json"

// ErrNoProvider means that the operator has not configured a provider.
var ErrNoProvider = errors.New("the service has no OpenID Connect provider; ask the operator for an invitation, or to run wetdock oidc set")

// OIDC signs users in through the operator's provider. Its errors are safe to show to users.
type OIDC struct {
	Management *management.Client

	mu     sync.Mutex
	cached *discoveredProvider // the result of the last discovery
}

// discoveredProvider is a provider whose discovery document has been fetched.
type discoveredProvider struct {
	settings userapi.Provider
	provider *oidc.Provider
	http     *http.Client
	at       time.Time
}

type storedProvider struct {
	Format int `json:"format"`
	userapi.Provider
}

func providerSecret() *corev1.Secret {
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: v1.SystemNamespace, Name: "oidc"}, Type: "wetdock.io/oidc"}
}

// Settings returns the provider, or ErrNoProvider.
func (o *OIDC) Settings(ctx context.Context) (userapi.Provider, error) {
	secret := providerSecret()
	if err := o.Management.Get(ctx, client.ObjectKeyFromObject(secret), secret); apierrors.IsNotFound(err) {
		return userapi.Provider{}, ErrNoProvider
	} else if err != nil {
		return userapi.Provider{}, err
	}
	var stored storedProvider
	if json.Unmarshal(secret.Data[providerField], &stored) != nil || stored.Format != format {
		return userapi.Provider{}, errors.New("the provider's settings are damaged, or from a newer wetdock; the operator must run wetdock oidc set again")
	}
	return stored.Provider, nil
}

// Set stores a provider's settings if discovery succeeds, and returns them as stored.
func (o *OIDC) Set(ctx context.Context, p userapi.Provider) (userapi.Provider, error) {
	p.Claim = cmp.Or(p.Claim, "email")
	p.CA = pki.Clean(p.CA)
	p.ClientSecret = strings.TrimSpace(pki.Clean(p.ClientSecret))
	if err := checkProvider(p); err != nil {
		return p, err
	}
	if _, err := discover(ctx, p); err != nil {
		return p, err
	}
	data, err := json.Marshal(storedProvider{format, p})
	if err != nil {
		return p, err
	}
	secret := providerSecret()
	secret.Data = map[string][]byte{providerField: data}
	err = o.Management.Update(ctx, secret)
	if apierrors.IsNotFound(err) {
		err = o.Management.Create(ctx, secret)
	}
	return p, err
}

// Remove deletes the provider's settings. Users who have signed in stay signed in.
func (o *OIDC) Remove(ctx context.Context) error {
	return client.IgnoreNotFound(o.Management.Delete(ctx, providerSecret()))
}

func checkProvider(p userapi.Provider) error {
	u, err := url.Parse(p.Issuer)
	if err != nil || u.Host == "" || u.User != nil || u.Scheme != "https" && u.Scheme != "http" {
		return errors.New("the issuer is not a URL; write it like https://login.example.com")
	}
	if host := u.Hostname(); u.Scheme == "http" && host != "localhost" && !net.ParseIP(host).IsLoopback() {
		return errors.New("the issuer must use https, unless it is on the service's own host")
	}
	if p.ClientID == "" {
		return errors.New("the client's id is missing; the provider gives one when you register wetdock there")
	}
	if _, err := pki.ParseCert(p.CA); p.CA != "" && err != nil {
		return fmt.Errorf("the CA holds no certificate (%w); give its PEM text", err)
	}
	return nil
}

func discover(ctx context.Context, p userapi.Provider) (*discoveredProvider, error) {
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true}
	if p.CA != "" {
		transport.TLSClientConfig = &tls.Config{RootCAs: pki.Pool(p.CA)}
	}
	d := &discoveredProvider{settings: p, http: &http.Client{Transport: transport, Timeout: 15 * time.Second}, at: time.Now()}
	var err error
	d.provider, err = oidc.NewProvider(oidc.ClientContext(ctx, d.http), p.Issuer)
	if err != nil {
		return nil, fmt.Errorf("the provider at %s cannot be used: %.300s", p.Issuer, err.Error())
	}
	return d, nil
}

// current returns the provider, and repeats discovery at most once an hour.
func (o *OIDC) current(ctx context.Context) (*discoveredProvider, error) {
	settings, err := o.Settings(ctx)
	if err != nil {
		return nil, err
	}
	o.mu.Lock()
	d := o.cached
	o.mu.Unlock()
	if d != nil && d.settings == settings && time.Since(d.at) < time.Hour {
		return d, nil
	}
	d, err = discover(ctx, settings)
	if err != nil {
		return nil, err
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.cached = d
	return d, nil
}
