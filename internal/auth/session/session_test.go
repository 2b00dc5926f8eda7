package session

import (
	"errors"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/wetdock/wetdock/internal/wire/users"
)

func TestRecordsStayBounded(t *testing.T) {
	api := fake.NewFakeClient()
	s, ctx, now := &Store{Client: api, APIReader: api}, t.Context(), time.Now()
	issue := func(name string, life time.Duration) string {
		secret, err := s.Issue(ctx, Session, users.User{Name: name}, now.Add(life))
		if err != nil {
			t.Fatal(err)
		}
		return secret
	}
	other, oldest, second := issue("other", time.Minute), issue("ada", time.Hour), issue("ada", 2*time.Hour)
	for range maxPerUser - 1 {
		issue("ada", 3*time.Hour)
	}
	for secret, want := range map[string]error{other: nil, oldest: ErrUnknown, second: nil, "x": ErrMalformed} {
		if _, err := s.Find(ctx, Session, secret, now); !errors.Is(err, want) {
			t.Errorf("%s: got %v, want %v", secret, err, want)
		}
	}

	later := now.Add(150 * time.Minute)
	var left corev1.SecretList
	if err := errors.Join(s.Prune(ctx, later), api.List(ctx, &left)); err != nil || len(left.Items) != maxPerUser-1 {
		t.Errorf("%d entries are left (%v)", len(left.Items), err)
	}
	if _, err := s.Find(ctx, Session, second, later); !errors.Is(err, ErrExpired) {
		t.Errorf("a secret whose entry was deleted: got %v, want that it expired", err)
	}
}
