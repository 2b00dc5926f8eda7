package userapi

import (
	"crypto/sha256"
	"encoding/base64"
	"time"

	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/wetdock/wetdock/internal/wire/users"
)

// Routes by which users sign in. Afterwards, a user sends the SignIn's token as a bearer token to the service's
// endpoint, and an AccessToken to API servers.
const (
	// RouteSignIn takes an invitation or a CI token as its bearer token, and answers with a SignIn.
	RouteSignIn = "POST /v1/signin"
	// RouteBeginOIDC takes a Flow, and answers with a Redirect to the provider.
	RouteBeginOIDC = "POST /v1/signin/oidc/begin"
	// RouteFinishOIDC takes the same Flow with the provider's code, and answers with a SignIn.
	RouteFinishOIDC = "POST /v1/signin/oidc/finish"
	// RouteSignOut revokes the sign-in whose token it is called with.
	RouteSignOut = "DELETE /v1/signin"
	// RouteAccessToken answers with an AccessToken for the management API.
	RouteAccessToken = "POST /v1/pass"
	// RouteClusterAccessToken answers with an AccessToken for a cluster.
	RouteClusterAccessToken = "POST /v1/projects/{project}/clusters/{cluster}/pass"
	// RouteKubeconfig answers with the caller's PersonalKubeconfig.
	RouteKubeconfig = "GET /v1/projects/{project}/clusters/{cluster}/kubeconfig"
	// RouteCreateRobot takes a RobotRequest, and answers with a TokenInfo.
	RouteCreateRobot = "PUT /v1/projects/{project}/tokens/{name}"
	// RouteInvite takes an InvitationRequest, and answers with a TokenInfo.
	RouteInvite = "POST /v1/people/{user}/invitations"
	// RouteSignOutUser revokes all sign-ins and invitations of a user, and answers with their number.
	RouteSignOutUser = "DELETE /v1/people/{user}/signins"
	// RouteSetProvider takes a Provider, and RouteProvider nothing. Both answer with a ProviderInfo.
	RouteSetProvider = "PUT /v1/oidc"
	RouteProvider    = "GET /v1/oidc"
	// RouteRemoveProvider answers with no body.
	RouteRemoveProvider = "DELETE /v1/oidc"
)

// The lifetimes of invitations, sign-ins and CI tokens.
const (
	DefaultInvitationTTL = 3 * 24 * time.Hour
	DefaultSignInTTL     = 90 * 24 * time.Hour
	DefaultRobotTTL      = 30 * 24 * time.Hour
	MaxSignInTTL         = 366 * 24 * time.Hour
	// ProviderSignInTTL is short, since the provider is not consulted again until the sign-in expires.
	ProviderSignInTTL = 12 * time.Hour
)

// InvitationRequest says how long an invitation can be used, and how long the resulting sign-in lasts.
type InvitationRequest struct {
	TTL   time.Duration `json:"ttl"`
	Lasts time.Duration `json:"lasts"`
}

// RobotRequest asks for a token for CI.
type RobotRequest struct {
	Role users.Role    `json:"role"`
	TTL  time.Duration `json:"ttl"`
}

// SignIn is everything that a client stores.
type SignIn struct {
	Token     string    `json:"token"`
	User      string    `json:"user"`
	Expires   time.Time `json:"expires"`
	ServiceID string    `json:"serviceID"`
	CA        string    `json:"ca"` // of the endpoint and the management API
}

// AccessToken is a short-lived token for one API server.
type AccessToken struct {
	Token string `json:"token"`
	User  string `json:"user"`
	// Life counts from the request, so the client's clock need not be right.
	Life time.Duration `json:"life"`
}

// RenewAt returns when to stop using a token that was requested at the given time. It leaves a margin for a slow request.
func (t AccessToken) RenewAt(requested time.Time) time.Time {
	return requested.Add(t.Life * 2 / 3).Round(0)
}

// PersonalKubeconfig holds no secret: kubectl gets its access tokens from wetdock, on a computer that is signed in.
type PersonalKubeconfig struct {
	Kubeconfig string `json:"kubeconfig"`
	// Needs says in a sentence or two what the user must do before the kubeconfig works.
	Needs string `json:"needs"`
}

// Plugin returns the credential plugin through which kubectl gets a user's access tokens from wetdock. The tokens are
// for a cluster or, if cluster is empty, for the management API.
func Plugin(serviceID, user, project, cluster string) *clientcmdapi.ExecConfig {
	args := []string{"credential", "--service=" + serviceID, "--user=" + user}
	if cluster != "" {
		args = append(args, "--project="+project, cluster)
	}
	return &clientcmdapi.ExecConfig{
		APIVersion: "client.authentication.k8s.io/v1", Command: "wetdock", Args: args, InteractiveMode: clientcmdapi.NeverExecInteractiveMode,
		InstallHint: "Put wetdock on your PATH, and sign in with wetdock login.",
	}
}

// Provider is the operator's OpenID Connect provider.
type Provider struct {
	Issuer       string `json:"issuer"`
	ClientID     string `json:"clientID"`
	ClientSecret string `json:"clientSecret,omitempty"`
	// CA holds PEM certificates to trust for the provider, in place of the host's.
	CA string `json:"ca,omitempty"`
	// Claim names the claim that holds the user name.
	Claim string `json:"claim"`
}

// ProviderInfo is a Provider without its secret, and the command with which users sign in.
type ProviderInfo struct {
	Provider
	Login string `json:"login"`
}

// LoginRedirect is where the provider sends the browser of wetdock login.
const LoginRedirect = "http://127.0.0.1:17443/callback"

// ConsoleRedirect, after the console's address, is where the provider sends the console's visitors.
const ConsoleRedirect = "/sign-in/callback"

// Flow is one attempt to sign in through the provider. The client that began it keeps it, and the service stores nothing.
type Flow struct {
	// Secret is random, and is the PKCE verifier. The state and the nonce are derived from it.
	Secret string `json:"secret"`
	Code   string `json:"code,omitempty"`
}

// State returns the value that the provider's response must carry.
func (f Flow) State() string { return f.derive("state") }

// Nonce returns the value that the provider's ID token must carry.
func (f Flow) Nonce() string { return f.derive("nonce") }

func (f Flow) derive(purpose string) string {
	sum := sha256.Sum256([]byte(purpose + " " + f.Secret))
	return base64.RawURLEncoding.EncodeToString(sum[:])
}

// Redirect is where to send a browser.
type Redirect struct {
	URL string `json:"url"`
}
