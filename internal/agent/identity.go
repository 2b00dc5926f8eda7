package agent

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/wetdock/wetdock/internal/agent/node"
	"github.com/wetdock/wetdock/internal/agent/remote"
	"github.com/wetdock/wetdock/internal/agent/state"
	"github.com/wetdock/wetdock/internal/atomicfile"
	"github.com/wetdock/wetdock/internal/pause"
	"github.com/wetdock/wetdock/internal/pki"
	"github.com/wetdock/wetdock/internal/token"
	"github.com/wetdock/wetdock/internal/wire"
)

// identityOf reads the machine's identity. A new local machine first enrols, as a joined one did.
func identityOf(ctx context.Context, dir state.Dir) (state.Identity, error) {
	frontDoor := os.Getenv(state.FrontDoorVariable)
	id, err := dir.ReadIdentity()
	if errors.Is(err, fs.ErrNotExist) {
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
	t, err := token.Parse(string(text))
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

func (a *agent) credentialsFile() string { return filepath.Join(a.dir.Config(), "credentials.json") }

// credentials renews all four certificates when one is due. If that fails, those that are still valid serve on.
func (a *agent) credentials(ctx context.Context, now time.Time) (node.Credentials, error) {
	var have node.Credentials
	_ = atomicfile.ReadJSON(a.credentialsFile(), &have) // Missing or damaged ones are due.
	certs := []string{a.identity.Load().Pair.Cert, have.KubeletClient.Cert, have.KubeletServer.Cert, have.KubeProxy.Cert}
	if !slices.ContainsFunc(certs, func(cert string) bool { return pki.Due(cert, now) }) {
		return have, nil
	}
	renewed, err := a.renew(ctx)
	if cert, unreadable := pki.ParseCert(have.KubeletClient.Cert); err != nil && unreadable == nil && now.Before(cert.NotAfter) {
		slog.Warn("cannot renew the certificates yet", "expire", cert.NotAfter, "error", err)
		return have, nil
	}
	return renewed, err
}

func (a *agent) renew(ctx context.Context) (creds node.Credentials, err error) {
	id := *a.identity.Load()
	var public, signed wire.Credentials
	parts := []struct {
		pair           *pki.Pair
		public, signed *string
	}{
		{&id.Pair, &public.Machine, &signed.Machine},
		{&creds.KubeletClient, &public.KubeletClient, &signed.KubeletClient},
		{&creds.KubeletServer, &public.KubeletServer, &signed.KubeletServer},
		{&creds.KubeProxy, &public.KubeProxy, &signed.KubeProxy},
	}
	for _, p := range parts {
		if p.pair.Key, *p.public, err = pki.NewKey(); err != nil {
			return creds, err
		}
	}
	if err := a.service.Do(ctx, remote.Call{Route: wire.RouteCertificates, Body: public}, &signed); err != nil {
		return creds, err
	}
	for _, p := range parts {
		p.pair.Cert = *p.signed
	}
	if err := errors.Join(a.dir.SaveIdentity(id), atomicfile.WriteJSON(a.credentialsFile(), creds)); err != nil {
		return creds, err
	}
	a.identity.Store(&id)
	return creds, nil
}
