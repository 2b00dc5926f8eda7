// Package signin keeps people's invitations and sign-ins, and asks the operator's OpenID Connect provider.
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
	format     = 1
	loginType  = "wetdock.io/login"
	loginName  = "login-"
	loginField = "login.json"
	// maxPerUser bounds one person's logins of a kind. One more ends the one that would have ended first.
	maxPerUser = 20
)

// guesses bounds what made-up tokens cost the management API.
var guesses = rate.NewLimiter(20, 100)

// ErrUnknown is the answer for a token that was used up, withdrawn, or never made.
var ErrUnknown = errors.New("no such login")

// ExpiredError is the answer for a token whose time has passed.
type ExpiredError struct{ At time.Time }

func (e ExpiredError) Error() string { return "expired at " + e.At.UTC().Format(time.DateTime+" MST") }

// Kind says what a token is good for.
type Kind string

// The kinds.
const (
	// Invitation is traded for a Session, once.
	Invitation Kind = "invitation"
	Session    Kind = "session"
	// Robot is a project's token for CI.
	Robot Kind = "robot"
)

// Login is the record of a token. It holds only a digest of the secret.
type Login struct {
	ID      string    `json:"-"`
	Format  int       `json:"format"`
	Kind    Kind      `json:"kind"`
	User    string    `json:"user"`
	Digest  string    `json:"digest"`
	Expires time.Time `json:"expires"`
	// Lasts is the life of the session that an invitation gives.
	Lasts time.Duration `json:"lasts,omitempty"`
	// Project is a robot's.
	Project string `json:"project,omitempty"`
}

// Logins are kept as Secrets in the system namespace.
type Logins struct {
	Records  *management.Records
	NewToken func(expires time.Time) jointoken.Token
}

// Issue records a login, and returns its token.
func (l *Logins) Issue(ctx context.Context, login Login) (jointoken.Token, error) {
	t := l.NewToken(login.Expires)
	login.Format, login.Digest, login.Expires = format, t.Digest(), t.Expires
	data, err := json.Marshal(login)
	if err != nil {
		return t, err
	}
	secret := secretOf(t.ID)
	secret.Type, secret.Data = loginType, map[string][]byte{loginField: data}
	if login.Project != "" {
		secret.Labels = map[string]string{project.Label: login.Project}
	}
	earlier, err := l.list(ctx, l.Records, func(other Login) bool { return other.User == login.User && other.Kind == login.Kind })
	if err != nil {
		return t, err
	}
	slices.SortFunc(earlier, func(a, b Login) int { return a.Expires.Compare(b.Expires) })
	if err := l.remove(ctx, earlier[:max(0, len(earlier)+1-maxPerUser)]); err != nil {
		return t, err
	}
	return t, l.Records.Create(ctx, secret)
}

// Check returns a token's login, or ErrUnknown or an ExpiredError.
func (l *Logins) Check(ctx context.Context, t jointoken.Token, now time.Time) (Login, error) {
	// An expired token's record is soon deleted, so only the token itself can tell.
	if !now.Before(t.Expires) {
		return Login{}, ExpiredError{t.Expires}
	}
	secret := secretOf(t.ID)
	err := l.Records.Get(ctx, client.ObjectKeyFromObject(secret), secret)
	if apierrors.IsNotFound(err) && guesses.Allow() {
		err = l.Records.Fresh.Get(ctx, client.ObjectKeyFromObject(secret), secret) // It may be a moment old.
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

// Use ends a login. Of several callers, all but one get ErrUnknown.
func (l *Logins) Use(ctx context.Context, login Login) error {
	err := l.Records.Delete(ctx, secretOf(login.ID))
	if apierrors.IsNotFound(err) {
		return ErrUnknown
	}
	return err
}

// End ends the logins that match, and returns them.
func (l *Logins) End(ctx context.Context, match func(Login) bool) ([]Login, error) {
	found, err := l.list(ctx, l.Records.Fresh, match)
	if err != nil {
		return nil, err
	}
	return found, l.remove(ctx, found)
}

// Expired lists the logins whose time has passed.
func (l *Logins) Expired(ctx context.Context, now time.Time) ([]Login, error) {
	return l.list(ctx, l.Records, func(login Login) bool { return !now.Before(login.Expires) })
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
		err = errors.Join(err, client.IgnoreNotFound(l.Records.Delete(ctx, secretOf(login.ID))))
	}
	return err
}

func secretOf(id string) *corev1.Secret {
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: v1.SystemNamespace, Name: loginName + id}}
}

func loginIn(secret *corev1.Secret) (login Login, ok bool) {
	login.ID = strings.TrimPrefix(secret.Name, loginName)
	ok = secret.Type == loginType && json.Unmarshal(secret.Data[loginField], &login) == nil
	return login, ok
}
