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
	secretFile = SecretDir + "/" + SecretKey
	// cachedStateFile outlives the container but not the pod. A mounted Secret lags by about a minute, except in a new pod.
	cachedStateFile = plane.FilesDir + "/." + SecretKey
)

// accepted is a desired state, with the values derived from it. It never changes.
type accepted struct {
	DesiredState
	own plane.Description // as this member runs it
	credentials
}

func parse(text []byte) (*accepted, error) {
	var a accepted
	// A newer format may fail to decode. Check then reports the format, which is the more useful error.
	if err := json.Unmarshal(text, &a.DesiredState); err != nil && a.Format <= Format {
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

// accept adopts a desired state, unless the member already has a later one.
func (m *member) accept(text []byte) error {
	next, err := parse(text)
	if err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	switch last := m.desired.Load(); {
	case last == nil:
	case next.Description.ID != last.Description.ID || next.Member != last.Member:
		return fmt.Errorf("the order is for member %d of plane %s, and this is member %d of plane %s",
			next.Member, next.Description.ID, last.Member, last.Description.ID)
	case next.Serial <= last.Serial:
		return nil
	}
	if err := atomicfile.WriteDerived(cachedStateFile, text, 0o600); err != nil {
		return err
	}
	m.desired.Store(next)
	m.wakeUp()
	slog.Info("accepted a desired state", "serial", next.Serial, "role", next.Role)
	return nil
}

// loadDesiredState accepts the later of the cached and the mounted desired state. One of them is enough.
func (m *member) loadDesiredState() error {
	var errs []error
	for _, path := range []string{cachedStateFile, secretFile} {
		text, err := os.ReadFile(path)
		if err == nil {
			err = m.accept(text)
		}
		if err != nil && (path == secretFile || !errors.Is(err, fs.ErrNotExist)) {
			errs = append(errs, fmt.Errorf("load the desired state from %s: %w", path, err))
		}
	}
	if m.desired.Load() == nil {
		return errors.Join(errs...)
	}
	return nil
}

// watchSecret accepts desired states from the mounted Secret. That is their only source once the member's certificate has expired.
func (m *member) watchSecret(ctx context.Context) {
	var seen []byte
	for pause.For(ctx, time.Second) {
		text, err := os.ReadFile(secretFile)
		if err != nil || bytes.Equal(text, seen) {
			continue
		}
		seen = text
		if err := m.accept(text); err != nil {
			slog.Error("cannot accept the desired state in the Secret", "error", err)
		}
	}
}
