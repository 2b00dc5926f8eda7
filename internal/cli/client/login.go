package client

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/wetdock/wetdock/internal/wire"
	"github.com/wetdock/wetdock/internal/wire/jointoken"
	"github.com/wetdock/wetdock/internal/wire/rpc"
	"github.com/wetdock/wetdock/internal/wire/userapi"
)

const (
	loginExtension = "wetdock.io/login"
	loginFormat    = 1
)

// Login is the part of a Config that identifies a signed-in user.
type Login struct {
	Format int    `json:"format"`
	User   string `json:"user"`
	Token  string `json:"token"`
}

// LoginServer is a service that this computer is not signed in to yet. The client trusts it by the pin of its CA.
type LoginServer struct {
	Address string // host:port
	Pin     jointoken.Pin
}

var errUnpinned = errors.New("it is not signed by the pinned CA; check that the address leads to wetdock's front door, and that no proxy on the way opens TLS")

// SignIn exchanges an invitation for a sign-in, or verifies a CI token.
func (d LoginServer) SignIn(ctx context.Context, t jointoken.Token) (in userapi.SignIn, err error) {
	err = d.call(ctx, userapi.RouteSignIn, t.Reveal(), nil, &in)
	return in, err
}

// Begin starts an OpenID Connect flow, and returns the URL of the provider's page.
func (d LoginServer) Begin(ctx context.Context, flow userapi.Flow) (string, error) {
	var to userapi.Redirect
	err := d.call(ctx, userapi.RouteBeginOIDC, "", flow, &to)
	return to.URL, err
}

// Finish exchanges the flow's authorization code for a sign-in.
func (d LoginServer) Finish(ctx context.Context, flow userapi.Flow) (in userapi.SignIn, err error) {
	err = d.call(ctx, userapi.RouteFinishOIDC, "", flow, &in)
	return in, err
}

func (d LoginServer) call(ctx context.Context, route, bearer string, body, result any) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	req, err := rpc.NewRequest(ctx, "https://"+d.Address, route, body)
	if err != nil {
		return err
	}
	if bearer != "" {
		req.Header.Set("Authorization", "Bearer "+bearer)
	}
	// The root CAs are not known in advance, so VerifyConnection does the whole certificate verification.
	config := &tls.Config{ServerName: wire.ServiceName, MinVersion: tls.VersionTLS13,
		InsecureSkipVerify: true, VerifyConnection: func(s tls.ConnectionState) error {
			if !d.Pin.Verifies(s.PeerCertificates) {
				return errUnpinned
			}
			return nil
		}}
	err = rpc.Call(&http.Client{Transport: &http.Transport{
		Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true, TLSClientConfig: config,
	}}, req, result)
	if _, refused := errors.AsType[*rpc.Error](err); err != nil && !refused {
		return fmt.Errorf("cannot sign in at %s: %w", d.Address, rpc.Cause(err))
	}
	return err
}

// ConfigFile returns the content of the Config for a sign-in. Commands without --project work in the given project.
func (d LoginServer) ConfigFile(in userapi.SignIn, project string) ([]byte, error) {
	const name = "wetdock"
	login, err := json.Marshal(Login{Format: loginFormat, User: in.User, Token: in.Token})
	if err != nil {
		return nil, err
	}
	return clientcmd.Write(clientcmdapi.Config{
		Clusters: map[string]*clientcmdapi.Cluster{name: {
			Server: "https://" + d.Address, TLSServerName: wire.DoorAPI.Name(in.ServiceID, wire.Domain),
			CertificateAuthorityData: []byte(in.CA),
		}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: {Exec: userapi.Plugin(in.ServiceID, in.User, "", "")}},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name, Namespace: project}},
		CurrentContext: name,
		Extensions:     map[string]runtime.Object{loginExtension: &runtime.Unknown{Raw: login}},
	})
}

// takeLogin moves the sign-in from Data to Login, because Data may be printed.
func (c *Config) takeLogin(file *clientcmdapi.Config) (err error) {
	stored, ok := file.Extensions[loginExtension].(*runtime.Unknown)
	if !ok {
		return nil
	}
	if json.Unmarshal(stored.Raw, &c.Login) != nil || c.Login == nil || c.Login.Format != loginFormat {
		return errors.New("its sign-in cannot be read, or is from a newer wetdock; sign in again with wetdock login")
	}
	delete(file.Extensions, loginExtension)
	if current := file.Contexts[file.CurrentContext]; current != nil {
		c.Project = current.Namespace
	}
	c.rest.ExecProvider = nil // Only kubectl uses the exec plugin.
	c.Data, err = clientcmd.Write(*file)
	return err
}
