// Package session keeps the console's sign-in links and sessions in the management API. Of a secret it keeps only the digest.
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

// Kind tells a link from a session. The secret of one never passes for the other.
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
	field      = "record.json"
	// perPerson bounds each kind. One more ends the oldest.
	perPerson = 20
)

// Why a secret admits nobody.
var (
	ErrMalformed = errors.New("not a secret of the console")
	ErrExpired   = errors.New("expired")
	ErrUnknown   = errors.New("used up, ended or never issued")
)

// guesses bounds what made-up secrets cost the management API.
var guesses = rate.NewLimiter(20, 100)

// Store reads through the client's cache, and from Fresh what may be a moment old.
type Store struct {
	Client client.Client
	Fresh  client.Reader

	scope string
}

// In returns a Store whose secrets are valid in no other scope. Only a scope that is an address is kept in the clear.
func (s *Store) In(scope string) *Store {
	return &Store{Client: s.Client, Fresh: s.Fresh, scope: scope}
}

type record struct {
	Format  int          `json:"format"`
	Person  users.Person `json:"person"`
	Expires time.Time    `json:"expires"`
	Address netip.Addr   `json:"address,omitzero"`
}

// Issue returns a new secret that stands for who. It begins with its end, so that it can tell of that once its record is gone.
func (s *Store) Issue(ctx context.Context, kind Kind, who users.Person, expires time.Time) (string, error) {
	if err := s.makeRoom(ctx, kind, who); err != nil {
		return "", err
	}
	address, _ := netip.ParseAddr(s.scope)
	data, err := json.Marshal(record{Format: format, Person: who, Expires: expires, Address: address})
	if err != nil {
		return "", err
	}
	secret := strconv.FormatInt(expires.Unix(), 36) + "-" + strings.ToLower(rand.Text())
	stored := s.storedAs(kind, secret)
	stored.Labels, stored.Type, stored.Data = map[string]string{kindLabel: string(kind)}, secretType, map[string][]byte{field: data}
	return secret, s.Client.Create(ctx, stored)
}

// Find returns whom a secret stands for.
func (s *Store) Find(ctx context.Context, kind Kind, secret string, now time.Time) (users.Person, error) {
	end, random, _ := strings.Cut(secret, "-")
	seconds, err := strconv.ParseInt(end, 36, 64)
	if err != nil || len(random) < 26 {
		return users.Person{}, ErrMalformed
	}
	if now.Unix() >= seconds {
		return users.Person{}, ErrExpired
	}
	stored := s.storedAs(kind, secret)
	key := client.ObjectKeyFromObject(stored)
	if err = s.Client.Get(ctx, key, stored); apierrors.IsNotFound(err) && guesses.Allow() {
		err = s.Fresh.Get(ctx, key, stored)
	}
	if client.IgnoreNotFound(err) != nil {
		return users.Person{}, err
	}
	r, ok := read(stored)
	if !ok {
		return users.Person{}, ErrUnknown
	}
	return r.Person, nil
}

// End makes a secret worthless. Of several who end the same one at once, all but one get ErrUnknown.
func (s *Store) End(ctx context.Context, kind Kind, secret string) error {
	err := s.Client.Delete(ctx, s.storedAs(kind, secret))
	if apierrors.IsNotFound(err) {
		return ErrUnknown
	}
	return err
}

// Start removes expired records until ctx ends.
func (s *Store) Start(ctx context.Context) error {
	for pause.For(ctx, 10*time.Minute) {
		if err := s.Prune(ctx, time.Now()); err != nil && ctx.Err() == nil {
			slog.Warn("cannot remove the console's expired sessions yet", "error", err)
		}
	}
	return nil
}

// Prune removes the records that have expired.
func (s *Store) Prune(ctx context.Context, now time.Time) error {
	_, err := s.remove(ctx, s.Client, func(r record) bool { return now.After(r.Expires) })
	return err
}

// EndAll ends a person's links and sessions, and counts them.
func (s *Store) EndAll(ctx context.Context, name string) (int, error) {
	return s.remove(ctx, s.Fresh, func(r record) bool { return r.Person.Name == name })
}

// EndAt ends the sessions whose scope is one of some addresses.
func (s *Store) EndAt(ctx context.Context, match func(netip.Addr) bool) error {
	_, err := s.remove(ctx, s.Fresh, func(r record) bool { return r.Address.IsValid() && match(r.Address) })
	return err
}

func (s *Store) remove(ctx context.Context, from client.Reader, match func(record) bool) (count int, err error) {
	var list corev1.SecretList
	err = from.List(ctx, &list, client.InNamespace(v1.SystemNamespace), client.HasLabels{kindLabel})
	for i := range list.Items {
		if r, ok := read(&list.Items[i]); ok && match(r) {
			count, err = count+1, errors.Join(err, client.IgnoreNotFound(s.Client.Delete(ctx, &list.Items[i])))
		}
	}
	return count, err
}

func (s *Store) makeRoom(ctx context.Context, kind Kind, who users.Person) error {
	var list corev1.SecretList
	err := s.Client.List(ctx, &list, client.InNamespace(v1.SystemNamespace), client.MatchingLabels{kindLabel: string(kind)})
	own := slices.DeleteFunc(list.Items, func(stored corev1.Secret) bool {
		r, _ := read(&stored)
		return r.Person.Name != who.Name
	})
	slices.SortFunc(own, func(a, b corev1.Secret) int {
		first, _ := read(&a)
		second, _ := read(&b)
		return first.Expires.Compare(second.Expires)
	})
	for i := range max(0, len(own)+1-perPerson) {
		err = errors.Join(err, client.IgnoreNotFound(s.Client.Delete(ctx, &own[i])))
	}
	return err
}

func (s *Store) storedAs(kind Kind, secret string) *corev1.Secret {
	if s.scope != "" {
		secret += "\n" + s.scope // No cookie can hold that character.
	}
	name := fmt.Sprintf("console-%s-%x", kind, sha256.Sum256([]byte(secret)))
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: v1.SystemNamespace, Name: name}}
}

// read refuses a record of another format.
func read(stored *corev1.Secret) (r record, ok bool) {
	err := json.Unmarshal(stored.Data[field], &r)
	return r, err == nil && r.Format == format && r.Person.Name != ""
}
