package signin

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"github.com/wetdock/wetdock/internal/auth/project"
	"github.com/wetdock/wetdock/internal/wire/rpc"
	"github.com/wetdock/wetdock/internal/wire/userapi"
	"github.com/wetdock/wetdock/internal/wire/users"
)

// minSecretLength is the shortest verifier that PKCE allows.
const minSecretLength = 43

func (d *discoveredProvider) config(redirect string) *oauth2.Config {
	return &oauth2.Config{
		ClientID: d.settings.ClientID, ClientSecret: d.settings.ClientSecret, Endpoint: d.provider.Endpoint(),
		RedirectURL: redirect, Scopes: []string{oidc.ScopeOpenID, "email", "profile"},
	}
}

// Begin returns the URL of the provider's sign-in page, which then sends the browser to redirect.
func (o *OIDC) Begin(ctx context.Context, flow userapi.Flow, redirect string) (string, error) {
	if len(flow.Secret) < minSecretLength {
		return "", errors.New("the sign-in's secret is too short; start again")
	}
	d, err := o.current(ctx)
	if err != nil {
		return "", err
	}
	return d.config(redirect).AuthCodeURL(flow.State(), oidc.Nonce(flow.Nonce()), oauth2.S256ChallengeOption(flow.Secret)), nil
}

// Finish exchanges the flow's code for a user. The caller must have checked the state. A user without a
// role is refused, since a provider may authenticate anyone in the world.
func (o *OIDC) Finish(ctx context.Context, flow userapi.Flow, redirect string) (who users.User, err error) {
	d, err := o.current(ctx)
	if err != nil {
		return who, err
	}
	claims, err := d.claims(oidc.ClientContext(ctx, d.http), flow, redirect)
	if err != nil {
		return who, err
	}
	who.Name, err = userName(claims, d.settings.Claim)
	if err != nil {
		return who, err
	}
	projects, err := project.ForUser(ctx, o.Management, who)
	if err == nil && len(projects.Items) == 0 {
		err = fmt.Errorf("the provider knows you as %q, who has no role in any project; ask one of its admins for wetdock project grant", who.Name)
	}
	return who, err
}

func (d *discoveredProvider) claims(ctx context.Context, flow userapi.Flow, redirect string) (claims map[string]any, err error) {
	tokens, err := d.config(redirect).Exchange(ctx, flow.Code, oauth2.VerifierOption(flow.Secret))
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		if refusal.ErrorCode == "invalid_grant" {
			return nil, errors.New("this sign-in has expired, or was used already; start again")
		}
		return nil, fmt.Errorf("the provider refuses wetdock (%s %.80s); the operator must check the client's id and secret",
			refusal.Response.Status, refusal.ErrorCode)
	} else if err != nil {
		return nil, fmt.Errorf("the provider does not answer: %w", rpc.Cause(err))
	}
	raw, _ := tokens.Extra("id_token").(string)
	id, err := d.provider.Verifier(&oidc.Config{ClientID: d.settings.ClientID}).Verify(ctx, raw)
	if err != nil {
		return nil, fmt.Errorf("the provider's ID token is invalid: %w", err)
	}
	if id.Nonce != flow.Nonce() {
		return nil, errors.New("the provider's answer belongs to another sign-in; start again")
	}
	if err := id.Claims(&claims); err != nil || hasNameClaims(claims, d.settings.Claim) {
		return claims, err
	}
	// A provider may omit everything but the subject from the ID token. Okta omits only whether the address is verified.
	info, err := d.provider.UserInfo(ctx, oauth2.StaticTokenSource(tokens))
	if err != nil || info.Subject != id.Subject {
		return claims, nil //nolint:nilerr // The missing claim is the better message.
	}
	claims = nil
	err = info.Claims(&claims)
	return claims, err
}

// hasNameClaims reports whether the claims hold everything that userName reads.
func hasNameClaims(claims map[string]any, claim string) bool {
	return claims[claim] != nil && (claim != "email" || emailVerified(claims) != nil)
}

// emailVerified returns nil if the provider does not say. Entra ID has a claim of its own for it.
func emailVerified(claims map[string]any) any {
	if verified := claims["email_verified"]; verified != nil {
		return verified
	}
	return claims["xms_edov"]
}

// userName accepts an email address only if the provider has verified it, since otherwise anyone could
// pose as anyone. Some providers send that flag as a string.
func userName(claims map[string]any, claim string) (string, error) {
	name, _ := claims[claim].(string)
	if name == "" {
		return "", fmt.Errorf("the provider gives no claim %q; the operator must choose another with wetdock oidc set --claim", claim)
	}
	// Some providers omit the claim for an unverified address.
	if verified, _ := strconv.ParseBool(fmt.Sprint(emailVerified(claims))); claim == "email" && !verified {
		return "", fmt.Errorf("the provider has not verified the address %.200q; verify it there, "+
			"or have the operator choose another claim or, with Entra ID, add the optional claim xms_edov", name)
	}
	return name, users.CheckName(name)
}
