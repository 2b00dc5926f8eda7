package management

import (
	"context"
	"crypto/subtle"
	"slices"
	"strings"
	"time"

	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/wire/jointoken"
)

const (
	tokenType   = "wetdock.io/token"
	tokenPrefix = "token-"
)

// uncachedLookups limits the load that invalid tokens can put on the management API.
var uncachedLookups = rate.NewLimiter(20, 100)

// Grant is what a token allows.
type Grant struct {
	TokenID   string
	ClusterID string
	MachineID string // set for a local machine's token, which admits only that machine
	Expires   time.Time
}

// SaveToken stores a token. Only a digest of its secret is stored.
func (mc *Client) SaveToken(ctx context.Context, t jointoken.Token, clusterID, machineID string) error {
	return mc.Create(ctx, systemSecret(tokenPrefix+t.ID, clusterID, tokenType, map[string][]byte{
		"digest": []byte(t.Digest()), "machine": []byte(machineID), "expires": []byte(t.Expires.UTC().Format(time.RFC3339)),
	}))
}

// Grant returns what a token allows, or ErrNotFound. The caller checks the expiry.
func (mc *Client) Grant(ctx context.Context, t jointoken.Token) (Grant, error) {
	secret, key := &corev1.Secret{}, client.ObjectKey{Namespace: v1.SystemNamespace, Name: tokenPrefix + t.ID}
	err := mc.Get(ctx, key, secret)
	if apierrors.IsNotFound(err) && uncachedLookups.Allow() {
		err = mc.APIReader.Get(ctx, key, secret) // The cache may not have a new token yet.
	}
	if apierrors.IsNotFound(err) {
		return Grant{}, ErrNotFound
	}
	if err != nil {
		return Grant{}, err
	}
	if subtle.ConstantTimeCompare(secret.Data["digest"], []byte(t.Digest())) != 1 {
		return Grant{}, ErrNotFound
	}
	return grantOf(secret), nil
}

// Grants lists a cluster's tokens.
func (mc *Client) Grants(ctx context.Context, clusterID string) ([]Grant, error) {
	var list corev1.SecretList
	err := mc.List(ctx, &list, client.InNamespace(v1.SystemNamespace), client.MatchingLabels{v1.ClusterIDLabel: clusterID})
	var grants []Grant
	for i := range list.Items {
		if list.Items[i].Type == tokenType {
			grants = append(grants, grantOf(&list.Items[i]))
		}
	}
	return grants, err
}

// AnyToken reports whether any cluster has a token.
func (mc *Client) AnyToken(ctx context.Context) (bool, error) {
	var list corev1.SecretList
	err := mc.List(ctx, &list, client.InNamespace(v1.SystemNamespace))
	return slices.ContainsFunc(list.Items, func(s corev1.Secret) bool { return s.Type == tokenType }), err
}

// Revoke deletes a cluster's matching tokens and returns how many it deleted.
func (mc *Client) Revoke(ctx context.Context, clusterID string, match func(Grant) bool) (int, error) {
	grants, err := mc.Grants(ctx, clusterID)
	if err != nil {
		return 0, err
	}
	count := 0
	for _, g := range grants {
		if !match(g) {
			continue
		}
		secret := systemSecret(tokenPrefix+g.TokenID, clusterID, tokenType, nil)
		if err := revokeStep.Run(func() error { return client.IgnoreNotFound(mc.Delete(ctx, secret)) }); err != nil {
			return count, err
		}
		count++
	}
	return count, nil
}

// MachineOf returns the ID of the machine that a token's Secret is restricted to. It returns "" for any other Secret.
func MachineOf(secret *corev1.Secret) string {
	if secret.Type != tokenType {
		return ""
	}
	return grantOf(secret).MachineID
}

func grantOf(secret *corev1.Secret) Grant {
	expires, _ := time.Parse(time.RFC3339, string(secret.Data["expires"])) // An unreadable time counts as expired.
	return Grant{
		TokenID: strings.TrimPrefix(secret.Name, tokenPrefix), ClusterID: secret.Labels[v1.ClusterIDLabel],
		MachineID: string(secret.Data["machine"]), Expires: expires,
	}
}
