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
		// Its link may be a moment away. A lasting failure ends the agent, whose last words the service then shows.
		pace, deadline := pacer{what: "enrol"}, time.Now().Add(15*time.Second)
		for id, err = enrol(ctx, dir, frontDoor); err != nil && time.Now().Before(deadline) && pause.For(ctx, pace.after(err, 0)); {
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

// keepIdentity renews the machine's identity when it is due, however long ago that was.
func (a *agent) keepIdentity(ctx context.Context) error {
	pace := pacer{what: "renew the machine's identity"}
	for {
		err := a.renewIdentity(ctx, time.Now())
		// A sleep counts no time for which the machine is suspended, so none is long.
		rest := pace.after(err, pki.Rest(a.identity.Load().Pair.Cert, time.Now(), time.Minute))
		switch order := remote.Ordered(err, a.who.MachineID); {
		case order != nil:
			return a.takeOrder(ctx, order)
		case remote.Gone(err):
			rest = time.Minute
			if !a.removed.Swap(true) {
				wake(a.configChanged)
			}
		}
		if !pause.For(ctx, rest) {
			return nil
		}
	}
}

func (a *agent) renewIdentity(ctx context.Context, now time.Time) error {
	if !pki.Due(a.identity.Load().Pair.Cert, now) {
		if _, err := a.dir.ReadIdentity(); err != nil {
			return a.dir.SaveIdentity(*a.identity.Load()) // The file was lost under the running agent.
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
