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

// ErrNoProvider is the answer while the operator has named none.
var ErrNoProvider = errors.New("the service has no OpenID Connect provider; ask the operator for an invitation, or to run wetdock oidc set")

// OIDC signs people in through the operator's provider. Its errors are fit to show to them.
type OIDC struct {
	Records *management.Records

	mu    sync.Mutex
	found *discovered // the last that was
}

// discovered is a provider that has described itself.
type discovered struct {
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
	if err := o.Records.Get(ctx, client.ObjectKeyFromObject(secret), secret); apierrors.IsNotFound(err) {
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

// Set records a provider once it has described itself, and returns it as recorded.
func (o *OIDC) Set(ctx context.Context, p userapi.Provider) (userapi.Provider, error) {
	p.Claim, p.CA, p.ClientSecret = cmp.Or(p.Claim, "email"), pki.Clean(p.CA), strings.TrimSpace(pki.Clean(p.ClientSecret))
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
	if err = o.Records.Update(ctx, secret); apierrors.IsNotFound(err) {
		err = o.Records.Create(ctx, secret)
	}
	return p, err
}

// Remove forgets the provider. Those who have signed in stay so.
func (o *OIDC) Remove(ctx context.Context) error {
	return client.IgnoreNotFound(o.Records.Delete(ctx, providerSecret()))
}

func checkProvider(p userapi.Provider) error {
	u, err := url.Parse(p.Issuer)
	if err != nil || u.Host == "" || u.User != nil || u.Scheme != "https" && u.Scheme != "http" {
		return errors.New("the issuer is no URL; write it like https://login.example.com")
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

func discover(ctx context.Context, p userapi.Provider) (*discovered, error) {
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true}
	if p.CA != "" {
		transport.TLSClientConfig = &tls.Config{RootCAs: pki.Pool(p.CA)}
	}
	d := &discovered{settings: p, http: &http.Client{Transport: transport, Timeout: 15 * time.Second}, at: time.Now()}
	var err error
	if d.provider, err = oidc.NewProvider(oidc.ClientContext(ctx, d.http), p.Issuer); err != nil {
		return nil, fmt.Errorf("the provider at %s cannot be used: %.300s", p.Issuer, err.Error())
	}
	return d, nil
}

// current asks the provider about itself once an hour at most.
func (o *OIDC) current(ctx context.Context) (*discovered, error) {
	settings, err := o.Settings(ctx)
	if err != nil {
		return nil, err
	}
	o.mu.Lock()
	d := o.found
	o.mu.Unlock()
	if d != nil && d.settings == settings && time.Since(d.at) < time.Hour {
		return d, nil
	}
	if d, err = discover(ctx, settings); err != nil {
		return nil, err
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.found = d
	return d, nil
}
