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

// Pass gets a short-lived token for a cluster or, without one, for the management API.
func (c *Client) Pass(ctx context.Context, cluster string) (pass userapi.Pass, err error) {
	route := userapi.RouteClusterPass
	if cluster == "" {
		route = userapi.RoutePass
	}
	err = c.exchange(ctx, route, nil, &pass, c.Project, cluster)
	return pass, err
}

// passes shows the management API a pass with each request.
type passes struct {
	client *Client
	next   http.RoundTripper

	mu      sync.Mutex
	token   string
	renewAt time.Time
}

func (p *passes) RoundTrip(r *http.Request) (*http.Response, error) {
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

func (p *passes) current(ctx context.Context) (string, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if now := time.Now(); now.After(p.renewAt) {
		pass, err := p.client.Pass(ctx, "")
		if err != nil {
			return "", err
		}
		p.token, p.renewAt = pass.Token, pass.RenewAt(now)
	}
	return p.token, nil
}

// PersonalKubeconfig returns a cluster's kubeconfig in the caller's own name.
func (c *Client) PersonalKubeconfig(ctx context.Context, cluster string) ([]byte, error) {
	var personal userapi.PersonalKubeconfig
	err := c.exchange(ctx, userapi.RouteKubeconfig, nil, &personal, c.Project, cluster)
	return []byte(personal.Kubeconfig), err
}

// Invite makes a token with which someone signs in, once.
func (c *Client) Invite(ctx context.Context, user string, request userapi.InvitationRequest) (token userapi.TokenInfo, err error) {
	err = c.exchange(ctx, userapi.RouteInvite, request, &token, user)
	return token, err
}

// CreateRobot makes a token for CI, in place of any other of the name.
func (c *Client) CreateRobot(ctx context.Context, name string, request userapi.RobotRequest) (token userapi.TokenInfo, err error) {
	err = c.exchange(ctx, userapi.RouteCreateRobot, request, &token, c.Project, name)
	return token, err
}

// SignOut ends this client's sign-in.
func (c *Client) SignOut(ctx context.Context) error {
	return c.exchange(ctx, userapi.RouteSignOut, nil, nil)
}

// SignOutUser ends all sign-ins and invitations of a person, and counts them.
func (c *Client) SignOutUser(ctx context.Context, user string) (ended int, err error) {
	err = c.exchange(ctx, userapi.RouteSignOutUser, nil, &ended, user)
	return ended, err
}

// SetProvider names the OpenID Connect provider.
func (c *Client) SetProvider(ctx context.Context, p userapi.Provider) (info userapi.ProviderInfo, err error) {
	err = c.exchange(ctx, userapi.RouteSetProvider, p, &info)
	return info, err
}

// Provider describes it.
func (c *Client) Provider(ctx context.Context) (info userapi.ProviderInfo, err error) {
	err = c.exchange(ctx, userapi.RouteProvider, nil, &info)
	return info, err
}

// RemoveProvider forgets it.
func (c *Client) RemoveProvider(ctx context.Context) error {
	return c.exchange(ctx, userapi.RouteRemoveProvider, nil, nil)
}

// AuditQuery chooses a log and its entries. With neither Cluster nor All, the log is the project's part of the service's.
type AuditQuery struct {
	Cluster string
	All     bool
	Routine bool
	User    string
	Lines   int
}

// Audit reads the last entries of an audit log.
func (c *Client) Audit(ctx context.Context, q AuditQuery) ([]userapi.AuditEntry, error) {
	route := userapi.RouteAudit
	if q.All {
		route = userapi.RouteWholeAudit
	} else if q.Cluster != "" {
		route = userapi.RouteClusterAudit
	}
	body, err := c.open(ctx, route, url.Values{"lines": {strconv.Itoa(q.Lines)}, "user": {q.User}, "routine": {strconv.FormatBool(q.Routine)}}, nil, c.Project, q.Cluster)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	var log userapi.AuditLog
	err = json.NewDecoder(body).Decode(&log)
	return log.Items, c.explain(ctx, err)
}
