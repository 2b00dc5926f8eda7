// Package session stores the console's sign-in links and sessions in the management API. It stores only the digest of each secret.
package session

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/base/pause"
	"github.com/wetdock/wetdock/internal/wire/users"
)

// Kind distinguishes a link from a session. A secret of one kind is never valid as the other.
type Kind string

// The kinds.
const (
	Link    Kind = "link"
	Session Kind = "session"
)

const (
	format     = 1
	secretType = "wetdock.io/console"
	kindLabel  = "wetdock.io/console"
	dataKey    = "record.json"
	// maxPerUser limits a user's secrets of each kind. Issuing another revokes the oldest.
	maxPerUser = 20
)

// These errors say why a secret is rejected.
var (
	ErrMalformed = errors.New("not a secret of the console")
	ErrExpired   = errors.New("expired")
	ErrUnknown   = errors.New("used up, ended or never issued")
)

// uncachedLookups limits the load that invalid secrets can put on the management API.
var uncachedLookups = rate.NewLimiter(20, 100)

// Store reads through the client's cache, and falls back to APIReader for entries that may be too new for it.
type Store struct {
	Client    client.Client
	APIReader client.Reader

	scope string
}

// WithScope returns a Store whose secrets are valid only in that scope. The scope is stored in clear text only if it is an address.
func (s *Store) WithScope(scope string) *Store {
	return &Store{Client: s.Client, APIReader: s.APIReader, scope: scope}
}

type entry struct {
	Format  int        `json:"format"`
	User    users.User `json:"person"`
	Expires time.Time  `json:"expires"`
	Address netip.Addr `json:"address,omitzero"`
}

// Issue returns a new secret for a user. The secret starts with its expiry time, so that it can be
// reported as expired after its entry is deleted.
func (s *Store) Issue(ctx context.Context, kind Kind, who users.User, expires time.Time) (string, error) {
	if err := s.evictOldest(ctx, kind, who); err != nil {
		return "", err
	}
	address, _ := netip.ParseAddr(s.scope)
	data, err := json.Marshal(entry{Format: format, User: who, Expires: expires, Address: address})
	if err != nil {
		return "", err
	}
	secret := strconv.FormatInt(expires.Unix(), 36) + "-" + strings.ToLower(rand.Text())
	stored := s.objectFor(kind, secret)
	stored.Labels = map[string]string{kindLabel: string(kind)}
	stored.Type = secretType
	stored.Data = map[string][]byte{dataKey: data}
	return secret, s.Client.Create(ctx, stored)
}

// Find returns the user that a secret belongs to.
func (s *Store) Find(ctx context.Context, kind Kind, secret string, now time.Time) (users.User, error) {
	expiry, random, _ := strings.Cut(secret, "-")
	seconds, err := strconv.ParseInt(expiry, 36, 64)
	if err != nil || len(random) < 26 {
		return users.User{}, ErrMalformed
	}
	if now.Unix() >= seconds {
		return users.User{}, ErrExpired
	}
	stored := s.objectFor(kind, secret)
	key := client.ObjectKeyFromObject(stored)
	err = s.Client.Get(ctx, key, stored)
	if apierrors.IsNotFound(err) && uncachedLookups.Allow() {
		err = s.APIReader.Get(ctx, key, stored)
	}
	if client.IgnoreNotFound(err) != nil {
		return users.User{}, err
	}
	r, ok := decode(stored)
	if !ok {
		return users.User{}, ErrUnknown
	}
	return r.User, nil
}

// Revoke invalidates a secret. If several callers revoke it at once, all but one get ErrUnknown.
func (s *Store) Revoke(ctx context.Context, kind Kind, secret string) error {
	err := s.Client.Delete(ctx, s.objectFor(kind, secret))
	if apierrors.IsNotFound(err) {
		return ErrUnknown
	}
	return err
}

// Start removes expired entries until ctx is canceled.
func (s *Store) Start(ctx context.Context) error {
	for pause.For(ctx, 10*time.Minute) {
		if err := s.Prune(ctx, time.Now()); err != nil && ctx.Err() == nil {
			slog.Warn("cannot remove the console's expired sessions yet", "error", err)
		}
	}
	return nil
}

// Prune removes the entries that have expired.
func (s *Store) Prune(ctx context.Context, now time.Time) error {
	_, err := s.remove(ctx, s.Client, func(r entry) bool { return now.After(r.Expires) })
	return err
}

// RevokeUser revokes a user's links and sessions, and returns their number.
func (s *Store) RevokeUser(ctx context.Context, name string) (int, error) {
	return s.remove(ctx, s.APIReader, func(r entry) bool { return r.User.Name == name })
}

// RevokeAddresses revokes the sessions whose scope is a matching address.
func (s *Store) RevokeAddresses(ctx context.Context, match func(netip.Addr) bool) error {
	_, err := s.remove(ctx, s.APIReader, func(r entry) bool { return r.Address.IsValid() && match(r.Address) })
	return err
}

func (s *Store) remove(ctx context.Context, from client.Reader, match func(entry) bool) (count int, err error) {
	var list corev1.SecretList
	err = from.List(ctx, &list, client.InNamespace(v1.SystemNamespace), client.HasLabels{kindLabel})
	for i := range list.Items {
		if r, ok := decode(&list.Items[i]); ok && match(r) {
			count++
			err = errors.Join(err, client.IgnoreNotFound(s.Client.Delete(ctx, &list.Items[i])))
		}
	}
	return count, err
}

func (s *Store) evictOldest(ctx context.Context, kind Kind, who users.User) error {
	var list corev1.SecretList
	err := s.Client.List(ctx, &list, client.InNamespace(v1.SystemNamespace), client.MatchingLabels{kindLabel: string(kind)})
	own := slices.DeleteFunc(list.Items, func(stored corev1.Secret) bool {
		r, _ := decode(&stored)
		return r.User.Name != who.Name
	})
	slices.SortFunc(own, func(a, b corev1.Secret) int {
		first, _ := decode(&a)
		second, _ := decode(&b)
		return first.Expires.Compare(second.Expires)
	})
	for i := range max(0, len(own)+1-maxPerUser) {
		err = errors.Join(err, client.IgnoreNotFound(s.Client.Delete(ctx, &own[i])))
	}
	return err
}

func (s *Store) objectFor(kind Kind, secret string) *corev1.Secret {
	if s.scope != "" {
		secret += "\n" + s.scope // No cookie can hold that character.
	}
	name := fmt.Sprintf("console-%s-%x", kind, sha256.Sum256([]byte(secret)))
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: v1.SystemNamespace, Name: name}}
}

// decode rejects an entry of another format.
func decode(stored *corev1.Secret) (r entry, ok bool) {
	err := json.Unmarshal(stored.Data[dataKey], &r)
	return r, err == nil && r.Format == format && r.User.Name != ""
}
