package userapi

import (
	"crypto/sha256"
	"encoding/base64"
	"time"

	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/wetdock/wetdock/internal/wire/users"
)

// Routes by which people sign in. Afterwards they show the endpoint their SignIn's token as a bearer, and API servers a Pass.
const (
	// RouteSignIn takes an invitation or a token for CI as its bearer, and answers with a SignIn.
	RouteSignIn = "POST /v1/signin"
	// RouteBeginOIDC takes a Flow, and answers with a Redirect to the provider.
	RouteBeginOIDC = "POST /v1/signin/oidc/begin"
	// RouteFinishOIDC takes the same Flow with the provider's code, and answers with a SignIn.
	RouteFinishOIDC = "POST /v1/signin/oidc/finish"
	// RouteSignOut ends the sign-in that is its bearer.
	RouteSignOut = "DELETE /v1/signin"
	// RoutePass answers with a Pass for the management API.
	RoutePass = "POST /v1/pass"
	// RouteClusterPass answers with a Pass for a cluster.
	RouteClusterPass = "POST /v1/projects/{project}/clusters/{cluster}/pass"
	// RouteKubeconfig answers with the caller's PersonalKubeconfig.
	RouteKubeconfig = "GET /v1/projects/{project}/clusters/{cluster}/kubeconfig"
	// RouteCreateRobot takes a RobotRequest, and answers with a TokenInfo.
	RouteCreateRobot = "PUT /v1/projects/{project}/tokens/{name}"
	// RouteInvite takes an InvitationRequest, and answers with a TokenInfo.
	RouteInvite = "POST /v1/people/{user}/invitations"
	// RouteSignOutUser ends all sign-ins and invitations of a person, and answers with their number.
	RouteSignOutUser = "DELETE /v1/people/{user}/signins"
	// RouteSetProvider takes a Provider, and RouteProvider nothing. Both answer with a ProviderInfo.
	RouteSetProvider = "PUT /v1/oidc"
	RouteProvider    = "GET /v1/oidc"
	// RouteRemoveProvider answers with no body.
	RouteRemoveProvider = "DELETE /v1/oidc"
)

// The lives of what lets people in.
const (
	DefaultInvitationTTL = 3 * 24 * time.Hour
	DefaultSignInTTL     = 90 * 24 * time.Hour
	DefaultRobotTTL      = 30 * 24 * time.Hour
	MaxSignInTTL         = 366 * 24 * time.Hour
	// ProviderSignInTTL is short, since the provider is not asked again before it ends.
	ProviderSignInTTL = 12 * time.Hour
)

// InvitationRequest says how long an invitation can be used, and how long the sign-in that it gives lasts.
type InvitationRequest struct {
	TTL   time.Duration `json:"ttl"`
	Lasts time.Duration `json:"lasts"`
}

// RobotRequest asks for a token for CI.
type RobotRequest struct {
	Role users.Role    `json:"role"`
	TTL  time.Duration `json:"ttl"`
}

// SignIn is all that a client keeps.
type SignIn struct {
	Token     string    `json:"token"`
	User      string    `json:"user"`
	Expires   time.Time `json:"expires"`
	ServiceID string    `json:"serviceID"`
	CA        string    `json:"ca"` // of the endpoint and the management API
}

// Pass is a short-lived token for one API server.
type Pass struct {
	Token string `json:"token"`
	User  string `json:"user"`
	// Life counts from the request, so the client's clock need not be right.
	Life time.Duration `json:"life"`
}

// RenewAt is when a pass that was asked for at some time should be used no longer. It leaves room for a slow request.
func (p Pass) RenewAt(asked time.Time) time.Time { return asked.Add(p.Life * 2 / 3).Round(0) }

// PersonalKubeconfig holds no secret: kubectl gets its passes from wetdock, on a computer that is signed in.
type PersonalKubeconfig struct {
	Kubeconfig string `json:"kubeconfig"`
	// Needs says in a sentence or two what to do before it works.
	Needs string `json:"needs"`
}

// Plugin has kubectl get a user's passes from wetdock: for a cluster or, without one, the management API.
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
	// Claim holds a person's name.
	Claim string `json:"claim"`
}

// ProviderInfo is a Provider without its secret, and the command with which people sign in.
type ProviderInfo struct {
	Provider
	Login string `json:"login"`
}

// LoginRedirect is where the provider sends the browser of wetdock login.
const LoginRedirect = "http://127.0.0.1:17443/callback"

// ConsoleRedirect, after the console's address, is where the provider sends the console's visitors.
const ConsoleRedirect = "/sign-in/callback"

// Flow is one attempt to sign in through the provider. Whoever began it keeps it, and the service keeps nothing.
type Flow struct {
	// Secret is random, and is PKCE's verifier. The state and the nonce follow from it.
	Secret string `json:"secret"`
	Code   string `json:"code,omitempty"`
}

// State is what the provider's answer must carry.
func (f Flow) State() string { return f.derive("state") }

// Nonce is what the provider's ID token must carry.
func (f Flow) Nonce() string { return f.derive("nonce") }

func (f Flow) derive(purpose string) string {
	sum := sha256.Sum256([]byte(purpose + " " + f.Secret))
	return base64.RawURLEncoding.EncodeToString(sum[:])
}

// Redirect is where to send a browser.
type Redirect struct {
	URL string `json:"url"`
}
