package agent

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"time"

	"github.com/wetdock/wetdock/internal/agent/remote"
	"github.com/wetdock/wetdock/internal/agent/state"
	"github.com/wetdock/wetdock/internal/base/pause"
	"github.com/wetdock/wetdock/internal/base/pki"
	"github.com/wetdock/wetdock/internal/wire/jointoken"
)

// identityOf reads the machine's identity. A local machine that has none first enrols, as a joined one did.
func identityOf(ctx context.Context, dir state.Dir) (state.Identity, error) {
	frontDoor := os.Getenv(state.FrontDoorVariable)
	id, err := dir.ReadIdentity()
	if errors.Is(err, fs.ErrNotExist) || err != nil && exists(dir.Token()) {
		// The machine's link may come up a moment later. A lasting failure stops the agent, and the service shows its last output.
		retry, deadline := backoff{action: "enrol", errorFile: dir.ConnectError()}, time.Now().Add(15*time.Second)
		for id, err = enrol(ctx, dir, frontDoor); err != nil && time.Now().Before(deadline) && pause.For(ctx, retry.next(err, 0)); {
			id, err = enrol(ctx, dir, frontDoor)
		}
	}
	id.FrontDoor = cmp.Or(frontDoor, id.FrontDoor)
	return id, err
}

func enrol(ctx context.Context, dir state.Dir, frontDoor string) (state.Identity, error) {
	text, err := os.ReadFile(dir.Token())
	if err != nil {
		return state.Identity{}, err
	}
	t, err := jointoken.Parse(string(text))
	if err != nil {
		return state.Identity{}, err
	}
	t.FrontDoor = cmp.Or(frontDoor, t.FrontDoor)
	service := remote.WithToken(t)
	defer service.Close()
	id, err := service.Enrol(ctx, t.FrontDoor, "")
	if err != nil {
		return id, err
	}
	return id, dir.SaveIdentity(id)
}

// maintainIdentity renews the machine's identity when it is due, even if it expired long ago.
func (a *agent) maintainIdentity(ctx context.Context) error {
	retry := backoff{action: "renew the machine's identity"}
	for {
		err := a.renewIdentity(ctx, time.Now())
		// Timers do not advance while the machine is suspended, so every sleep is short.
		delay := retry.next(err, pki.NextCheckIn(a.identity.Load().Pair.Cert, time.Now(), time.Minute))
		switch cleanup := remote.CleanupRequest(err, a.id.MachineID); {
		case cleanup != nil:
			return a.acceptCleanupRequest(ctx, cleanup)
		case remote.IsGone(err):
			delay = time.Minute
			if !a.removed.Swap(true) {
				wake(a.configChanged)
			}
		}
		if !pause.For(ctx, delay) {
			return nil
		}
	}
}

func (a *agent) renewIdentity(ctx context.Context, now time.Time) error {
	if !pki.Due(a.identity.Load().Pair.Cert, now) {
		if _, err := a.dir.ReadIdentity(); err != nil {
			return a.dir.SaveIdentity(*a.identity.Load()) // The file was lost while the agent was running.
		}
		return nil
	}
	id, err := remote.Renew(ctx, *a.identity.Load())
	if err != nil {
		return err
	}
	if err := a.dir.SaveIdentity(id); err != nil {
		return err
	}
	a.identity.Store(&id)
	a.service.Reconnect()
	wake(a.configChanged) // The node's certificates are about as old.
	slog.Info("renewed the machine's identity", "expires", pki.Expiry(id.Pair.Cert))
	return nil
}
