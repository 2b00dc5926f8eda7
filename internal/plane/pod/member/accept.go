package member

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"time"

	"github.com/wetdock/wetdock/internal/base/atomicfile"
	"github.com/wetdock/wetdock/internal/base/pause"
	"github.com/wetdock/wetdock/internal/plane"
)

const (
	secretFile = OrderDir + "/" + OrderKey
	// keptOrder outlives the container and not the pod: a mounted Secret lags by a minute or so, except in a new pod.
	keptOrder = plane.FilesDir + "/." + OrderKey
)

// accepted is an order, with what follows from it. It never changes.
type accepted struct {
	Order
	own plane.Description // as this member runs it
	credentials
}

func parse(text []byte) (*accepted, error) {
	var a accepted
	// A later format may not decode, and is the better reason to give.
	if err := json.Unmarshal(text, &a.Order); err != nil && a.Format <= Format {
		return nil, fmt.Errorf("the order is damaged: %w", err)
	}
	err := a.Check()
	if err == nil {
		a.own, err = a.Description.Member(a.Member)
	}
	if err == nil {
		a.credentials, err = credentialsOf(a.Description)
	}
	return &a, err
}

// accept takes an order unless it has a later one.
func (m *member) accept(text []byte) error {
	next, err := parse(text)
	if err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	switch last := m.order.Load(); {
	case last == nil:
	case next.Description.ID != last.Description.ID || next.Member != last.Member:
		return fmt.Errorf("the order is for member %d of plane %s, and this is member %d of plane %s",
			next.Member, next.Description.ID, last.Member, last.Description.ID)
	case next.Serial <= last.Serial:
		return nil
	}
	if err := atomicfile.WriteDerived(keptOrder, text, 0o600); err != nil {
		return err
	}
	m.order.Store(next)
	m.wakeUp()
	slog.Info("took an order", "serial", next.Serial, "role", next.Role)
	return nil
}

// resume takes the later of the orders that are at hand. One is enough.
func (m *member) resume() error {
	var errs []error
	for _, path := range []string{keptOrder, secretFile} {
		text, err := os.ReadFile(path)
		if err == nil {
			err = m.accept(text)
		}
		if err != nil && (path == secretFile || !errors.Is(err, fs.ErrNotExist)) {
			errs = append(errs, fmt.Errorf("take the order in %s: %w", path, err))
		}
	}
	if m.order.Load() == nil {
		return errors.Join(errs...)
	}
	return nil
}

// watchSecret is the only way in for an order once the member's certificate has expired.
func (m *member) watchSecret(ctx context.Context) {
	var seen []byte
	for pause.For(ctx, time.Second) {
		text, err := os.ReadFile(secretFile)
		if err != nil || bytes.Equal(text, seen) {
			continue
		}
		seen = text
		if err := m.accept(text); err != nil {
			slog.Error("cannot take the order in the Secret", "error", err)
		}
	}
}
