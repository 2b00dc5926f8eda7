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

// Login is what a Config holds of someone who has signed in.
type Login struct {
	Format int    `json:"format"`
	User   string `json:"user"`
	Token  string `json:"token"`
}

// Door is a service that this computer is not signed in to yet. It is trusted by its CA's pin.
type Door struct {
	Address string // host:port
	Pin     jointoken.Pin
}

var errUnpinned = errors.New("it is not signed by the pinned CA; check that the address leads to wetdock's front door, and that no proxy on the way opens TLS")

// SignIn trades an invitation, or checks a token for CI.
func (d Door) SignIn(ctx context.Context, t jointoken.Token) (in userapi.SignIn, err error) {
	err = d.call(ctx, userapi.RouteSignIn, t.Reveal(), nil, &in)
	return in, err
}

// Begin returns the provider's page for a flow.
func (d Door) Begin(ctx context.Context, flow userapi.Flow) (string, error) {
	var to userapi.Redirect
	err := d.call(ctx, userapi.RouteBeginOIDC, "", flow, &to)
	return to.URL, err
}

// Finish trades the flow's code.
func (d Door) Finish(ctx context.Context, flow userapi.Flow) (in userapi.SignIn, err error) {
	err = d.call(ctx, userapi.RouteFinishOIDC, "", flow, &in)
	return in, err
}

func (d Door) call(ctx context.Context, route, bearer string, body, result any) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	req, err := rpc.NewRequest(ctx, "https://"+d.Address, route, body)
	if err != nil {
		return err
	}
	if bearer != "" {
		req.Header.Set("Authorization", "Bearer "+bearer)
	}
	// The roots are not known beforehand, so VerifyConnection does all of the usual check.
	config := &tls.Config{ServerName: wire.ServiceName, MinVersion: tls.VersionTLS13, InsecureSkipVerify: true, VerifyConnection: func(s tls.ConnectionState) error {
		if !d.Pin.Vouches(s.PeerCertificates) {
			return errUnpinned
		}
		return nil
	}}
	err = rpc.Call(&http.Client{Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true, TLSClientConfig: config}}, req, result)
	if _, refused := errors.AsType[*rpc.Error](err); err != nil && !refused {
		return fmt.Errorf("cannot sign in at %s: %w", d.Address, rpc.Cause(err))
	}
	return err
}

// ConfigFile is the content of a Config for a sign-in. Commands that name no project work in the given one.
func (d Door) ConfigFile(in userapi.SignIn, project string) ([]byte, error) {
	const name = "wetdock"
	login, err := json.Marshal(Login{Format: loginFormat, User: in.User, Token: in.Token})
	if err != nil {
		return nil, err
	}
	return clientcmd.Write(clientcmdapi.Config{
		Clusters: map[string]*clientcmdapi.Cluster{name: {
			Server: "https://" + d.Address, TLSServerName: wire.DoorAPI.Name(in.ServiceID, wire.Domain), CertificateAuthorityData: []byte(in.CA),
		}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: {Exec: userapi.Plugin(in.ServiceID, in.User, "", "")}},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name, Namespace: project}},
		CurrentContext: name,
		Extensions:     map[string]runtime.Object{loginExtension: &runtime.Unknown{Raw: login}},
	})
}

// takeLogin moves a sign-in out of Data, which may be printed.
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
	c.rest.ExecProvider = nil // That is for kubectl.
	c.Data, err = clientcmd.Write(*file)
	return err
}
