// Package signin stores users' invitations and logins, and signs users in through the operator's OpenID Connect provider.
package signin

import (
	"context"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/auth/project"
	"github.com/wetdock/wetdock/internal/management"
	"github.com/wetdock/wetdock/internal/wire/jointoken"
)

const (
	format      = 1
	loginType   = "wetdock.io/login"
	loginPrefix = "login-"
	loginField  = "login.json"
	// maxPerUser limits a user's logins of each kind. Issuing another revokes the one that expires first.
	maxPerUser = 20
)

// uncachedLookups limits the load that invalid tokens can put on the management API.
var uncachedLookups = rate.NewLimiter(20, 100)

// ErrUnknown means that a token was already used, was revoked, or was never issued.
var ErrUnknown = errors.New("no such login")

// ExpiredError means that a token has expired.
type ExpiredError struct{ At time.Time }

func (e ExpiredError) Error() string { return "expired at " + e.At.UTC().Format(time.DateTime+" MST") }

// Kind is the purpose of a token.
type Kind string

// The kinds.
const (
	// Invitation can be exchanged for a Session once.
	Invitation Kind = "invitation"
	Session    Kind = "session"
	// Robot is a project's token for CI.
	Robot Kind = "robot"
)

// Login is the stored form of a token. It holds only a digest of the secret.
type Login struct {
	ID      string    `json:"-"`
	Format  int       `json:"format"`
	Kind    Kind      `json:"kind"`
	User    string    `json:"user"`
	Digest  string    `json:"digest"`
	Expires time.Time `json:"expires"`
	// SessionLifetime is the lifetime of the session that an invitation is exchanged for.
	SessionLifetime time.Duration `json:"lasts,omitempty"`
	// Project is set only for a Robot token.
	Project string `json:"project,omitempty"`
}

// Logins stores logins as Secrets in the system namespace.
type Logins struct {
	Management *management.Client
	NewToken   func(expires time.Time) jointoken.Token
}

// Issue stores a login and returns its token.
func (l *Logins) Issue(ctx context.Context, login Login) (jointoken.Token, error) {
	t := l.NewToken(login.Expires)
	login.Format = format
	login.Digest = t.Digest()
	login.Expires = t.Expires
	data, err := json.Marshal(login)
	if err != nil {
		return t, err
	}
	secret := secretOf(t.ID)
	secret.Type = loginType
	secret.Data = map[string][]byte{loginField: data}
	if login.Project != "" {
		secret.Labels = map[string]string{project.Label: login.Project}
	}
	earlier, err := l.list(ctx, l.Management, func(other Login) bool { return other.User == login.User && other.Kind == login.Kind })
	if err != nil {
		return t, err
	}
	slices.SortFunc(earlier, func(a, b Login) int { return a.Expires.Compare(b.Expires) })
	if err := l.remove(ctx, earlier[:max(0, len(earlier)+1-maxPerUser)]); err != nil {
		return t, err
	}
	return t, l.Management.Create(ctx, secret)
}

// Check returns a token's login, or ErrUnknown or an ExpiredError.
func (l *Logins) Check(ctx context.Context, t jointoken.Token, now time.Time) (Login, error) {
	// An expired token's Secret is soon deleted, so only the token itself shows that it has expired.
	if !now.Before(t.Expires) {
		return Login{}, ExpiredError{t.Expires}
	}
	secret := secretOf(t.ID)
	err := l.Management.Get(ctx, client.ObjectKeyFromObject(secret), secret)
	if apierrors.IsNotFound(err) && uncachedLookups.Allow() {
		err = l.Management.APIReader.Get(ctx, client.ObjectKeyFromObject(secret), secret) // The cache may not have a new login yet.
	}
	login, ok := loginIn(secret)
	switch {
	case client.IgnoreNotFound(err) != nil:
		return Login{}, err
	case !ok || subtle.ConstantTimeCompare([]byte(login.Digest), []byte(t.Digest())) != 1:
		return Login{}, ErrUnknown
	case login.Format > format:
		return Login{}, fmt.Errorf("this sign-in has format %d, and this wetdock knows only %d; sign in again", login.Format, format)
	case !now.Before(login.Expires):
		return Login{}, ExpiredError{login.Expires}
	}
	return login, nil
}

// Consume deletes a login. If several callers consume it at once, all but one get ErrUnknown.
func (l *Logins) Consume(ctx context.Context, login Login) error {
	err := l.Management.Delete(ctx, secretOf(login.ID))
	if apierrors.IsNotFound(err) {
		return ErrUnknown
	}
	return err
}

// Revoke deletes the matching logins and returns them.
func (l *Logins) Revoke(ctx context.Context, match func(Login) bool) ([]Login, error) {
	found, err := l.list(ctx, l.Management.APIReader, match)
	if err != nil {
		return nil, err
	}
	return found, l.remove(ctx, found)
}

// Expired lists the logins that have expired.
func (l *Logins) Expired(ctx context.Context, now time.Time) ([]Login, error) {
	return l.list(ctx, l.Management, func(login Login) bool { return !now.Before(login.Expires) })
}

func (l *Logins) list(ctx context.Context, from client.Reader, match func(Login) bool) (found []Login, err error) {
	var secrets corev1.SecretList
	err = from.List(ctx, &secrets, client.InNamespace(v1.SystemNamespace))
	for i := range secrets.Items {
		if login, ok := loginIn(&secrets.Items[i]); ok && match(login) {
			found = append(found, login)
		}
	}
	return found, err
}

func (l *Logins) remove(ctx context.Context, logins []Login) (err error) {
	for _, login := range logins {
		err = errors.Join(err, client.IgnoreNotFound(l.Management.Delete(ctx, secretOf(login.ID))))
	}
	return err
}

func secretOf(id string) *corev1.Secret {
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: v1.SystemNamespace, Name: loginPrefix + id}}
}

func loginIn(secret *corev1.Secret) (login Login, ok bool) {
	login.ID = strings.TrimPrefix(secret.Name, loginPrefix)
	ok = secret.Type == loginType && json.Unmarshal(secret.Data[loginField], &login) == nil
	return login, ok
}
