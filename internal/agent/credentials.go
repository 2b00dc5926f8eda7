package agent

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/wetdock/wetdock/internal/agent/node"
	"github.com/wetdock/wetdock/internal/agent/remote"
	"github.com/wetdock/wetdock/internal/agent/state"
	"github.com/wetdock/wetdock/internal/base/atomicfile"
	"github.com/wetdock/wetdock/internal/base/pki"
	"github.com/wetdock/wetdock/internal/wire/agentapi"
)

func (a *agent) credentialsFile() string { return filepath.Join(a.dir.Config(), "credentials.json") }

// credentials returns the node's certificates. It renews them when they are due, or when the cluster signs with another
// CA. While the renewal fails, certificates that are merely due stay in use.
func (a *agent) credentials(ctx context.Context, clusterCA string, now time.Time) (node.Credentials, error) {
	var have node.Credentials
	_ = atomicfile.ReadJSON(a.credentialsFile(), &have) // Missing or damaged certificates count as due.
	cert := have.KubeletClient.Cert                     // The others were issued with it.
	sameCA := pki.SignedByFirst(cert, clusterCA)
	if sameCA && !pki.Due(cert, now) {
		return have, nil
	}
	renewed, err := a.renewCredentials(ctx)
	if err != nil && sameCA && now.Before(pki.Expiry(cert)) {
		slog.Warn("cannot renew the certificates yet", "expire", pki.Expiry(cert), "error", err)
		return have, nil
	}
	return renewed, err
}

func (a *agent) renewCredentials(ctx context.Context) (creds node.Credentials, err error) {
	var public, signed agentapi.Credentials
	parts := []struct {
		pair           *pki.Pair
		public, signed *string
	}{
		{&creds.KubeletClient, &public.KubeletClient, &signed.KubeletClient},
		{&creds.KubeletServer, &public.KubeletServer, &signed.KubeletServer},
		{&creds.KubeProxy, &public.KubeProxy, &signed.KubeProxy},
	}
	for _, p := range parts {
		p.pair.Key, *p.public, err = pki.NewKey()
		if err != nil {
			return creds, err
		}
	}
	if err := a.service.Do(ctx, remote.Call{Route: agentapi.RouteCertificates, Body: public}, &signed); err != nil {
		return creds, err
	}
	for _, p := range parts {
		p.pair.Cert = *p.signed
	}
	return creds, atomicfile.WriteJSON(a.credentialsFile(), creds)
}

// tokenRefreshTimeout bounds the wait for a pod whose volumes the kubelet no longer updates, such as one that is stuck in deletion.
const tokenRefreshTimeout = time.Minute

// rotation tracks the kubelet's restart for a rotation of the cluster's keys.
type rotation struct {
	applied, done int64
	restarted     time.Time
}

func (r *rotation) apply(id int64, restarted time.Time) {
	if r.applied != id {
		r.applied, r.restarted = id, restarted
	}
}

// reached returns the last rotation after which the kubelet has given every pod a new token.
func (r *rotation) reached(now time.Time) int64 {
	if r.done != r.applied && (now.Sub(r.restarted) > tokenRefreshTimeout || !tokensBefore(state.KubeletDir, r.restarted)) {
		r.done = r.applied
	}
	return r.done
}

func tokensBefore(kubeletDir string, t time.Time) bool {
	paths, _ := filepath.Glob(filepath.Join(kubeletDir, "pods/*/volumes/kubernetes.io~projected/kube-api-access-*/token"))
	return slices.ContainsFunc(paths, func(path string) bool {
		info, err := os.Stat(path)
		return err == nil && info.ModTime().Before(t)
	})
}
