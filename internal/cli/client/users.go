package client

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"strconv"
	"sync"
	"time"

	"github.com/wetdock/wetdock/internal/wire/userapi"
)

// AccessToken gets a short-lived token for a cluster or, if cluster is empty, for the management API.
func (c *Client) AccessToken(ctx context.Context, cluster string) (token userapi.AccessToken, err error) {
	route := userapi.RouteClusterAccessToken
	if cluster == "" {
		route = userapi.RouteAccessToken
	}
	err = c.callEndpoint(ctx, route, nil, &token, c.Project, cluster)
	return token, err
}

// accessTokenTransport adds an access token to each request to the management API.
type accessTokenTransport struct {
	client *Client
	next   http.RoundTripper

	mu      sync.Mutex
	token   string
	renewAt time.Time
}

func (p *accessTokenTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	token, err := p.current(r.Context())
	if err != nil {
		if r.Body != nil {
			r.Body.Close()
		}
		return nil, err
	}
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+token)
	return p.next.RoundTrip(r)
}

func (p *accessTokenTransport) current(ctx context.Context) (string, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if now := time.Now(); now.After(p.renewAt) {
		token, err := p.client.AccessToken(ctx, "")
		if err != nil {
			return "", err
		}
		p.token = token.Token
		p.renewAt = token.RenewAt(now)
	}
	return p.token, nil
}

// PersonalKubeconfig returns a cluster's kubeconfig in the caller's own name.
func (c *Client) PersonalKubeconfig(ctx context.Context, cluster string) ([]byte, error) {
	var personal userapi.PersonalKubeconfig
	err := c.callEndpoint(ctx, userapi.RouteKubeconfig, nil, &personal, c.Project, cluster)
	return []byte(personal.Kubeconfig), err
}

// Invite creates a token with which a user can sign in once.
func (c *Client) Invite(ctx context.Context, user string, request userapi.InvitationRequest) (token userapi.TokenInfo, err error) {
	err = c.callEndpoint(ctx, userapi.RouteInvite, request, &token, user)
	return token, err
}

// CreateCIToken creates a token for CI, replacing any other token of that name.
func (c *Client) CreateCIToken(ctx context.Context, name string, request userapi.RobotRequest) (token userapi.TokenInfo, err error) {
	err = c.callEndpoint(ctx, userapi.RouteCreateRobot, request, &token, c.Project, name)
	return token, err
}

// SignOut ends this client's sign-in.
func (c *Client) SignOut(ctx context.Context) error {
	return c.callEndpoint(ctx, userapi.RouteSignOut, nil, nil)
}

// SignOutUser revokes all sign-ins and invitations of a user, and returns their number.
func (c *Client) SignOutUser(ctx context.Context, user string) (ended int, err error) {
	err = c.callEndpoint(ctx, userapi.RouteSignOutUser, nil, &ended, user)
	return ended, err
}

// SetProvider configures the OpenID Connect provider.
func (c *Client) SetProvider(ctx context.Context, p userapi.Provider) (info userapi.ProviderInfo, err error) {
	err = c.callEndpoint(ctx, userapi.RouteSetProvider, p, &info)
	return info, err
}

// Provider describes the OpenID Connect provider.
func (c *Client) Provider(ctx context.Context) (info userapi.ProviderInfo, err error) {
	err = c.callEndpoint(ctx, userapi.RouteProvider, nil, &info)
	return info, err
}

// RemoveProvider removes the OpenID Connect provider.
func (c *Client) RemoveProvider(ctx context.Context) error {
	return c.callEndpoint(ctx, userapi.RouteRemoveProvider, nil, nil)
}

// AuditQuery selects a log and its entries. With neither Cluster nor All, it selects the project's part of the service's log.
type AuditQuery struct {
	Cluster       string
	All           bool
	IncludeSystem bool
	User          string
	Lines         int
}

// Audit reads the last entries of an audit log.
func (c *Client) Audit(ctx context.Context, q AuditQuery) ([]userapi.AuditEntry, error) {
	route := userapi.RouteAudit
	if q.All {
		route = userapi.RouteWholeAudit
	} else if q.Cluster != "" {
		route = userapi.RouteClusterAudit
	}
	body, err := c.open(ctx, route, url.Values{
		"lines": {strconv.Itoa(q.Lines)}, "user": {q.User}, "routine": {strconv.FormatBool(q.IncludeSystem)},
	}, nil, c.Project, q.Cluster)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	var log userapi.AuditLog
	err = json.NewDecoder(body).Decode(&log)
	return log.Items, c.explain(ctx, err)
}
