package networkpolicy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/netip"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/wetdock/wetdock/internal/base/pause"
	"github.com/wetdock/wetdock/internal/kube/mirror"
	"github.com/wetdock/wetdock/internal/linux/nft"
)

const (
	// resyncInterval bounds how long a deleted rule stays missing.
	resyncInterval = 2 * time.Second
	// problemDelay is how long a failure lasts before it is a Problem. A new cluster's roles take a moment to appear.
	problemDelay = 15 * time.Second
)

// Options are what an Enforcer needs from the agent.
type Options struct {
	// Table is the name of the nftables table, in the inet family.
	Table    string
	PodRange netip.Prefix
	// Results is CNIResults, except in tests.
	Results string
	// Client reaches the API server at the URL Server.
	Client *http.Client
	Server string
}

// Enforcer maintains one machine's rules in the kernel, where they stay when it stops. There is a table only while the
// cluster has a policy, or may have one that the machine has not seen yet.
type Enforcer struct {
	Options
	changed  chan struct{} // holds at most one wake-up, and is never closed
	policies *mirror.Mirror[Policy]
	problem  atomic.Pointer[string]

	// The rest belongs to Start, and then to Run.
	workloads   *workloads // nil while there is no policy
	tableKeeper nft.Syncer
	wanted      *nft.Table // nil while there should be no table, or an earlier agent's table stays
	loaded      bool       // the kernel may hold a table
	inherited   bool       // the table is from an earlier agent, which knew more than this one does so far
	// knownPods are the pods that existed when the policies were last known to be current. It is nil while the policies are current.
	knownPods    map[string]bool
	failingSince time.Time
}

// Start closes the machine to new pods until the policies are known. Call it before the kubelet starts, and then Run.
func Start(ctx context.Context, o Options) (*Enforcer, error) {
	e := &Enforcer{Options: o, changed: make(chan struct{}, 1)}
	e.policies = newMirror(e, "/apis/networking.k8s.io/v1/networkpolicies", readPolicy)
	rules, err := nft.Rules(o.Table)
	// If the table was flushed, its failsafe keeps the pods closed until the policies are known again.
	armed, errArmed := nft.Armed(o.Table)
	if err := errors.Join(err, errArmed, os.MkdirAll(o.Results, 0o700)); err != nil {
		return nil, err
	}
	e.inherited = len(rules) > 0 || armed
	e.loaded = e.inherited
	if _, err := e.decide(ctx); err != nil {
		return nil, err
	}
	return e, e.load(ctx)
}

// Problem returns why the current policies have not been enforced for a while, or "".
func (e *Enforcer) Problem() string { return *cmp.Or(e.problem.Load(), new(string)) }

// Run watches the cluster and repairs the table until ctx is canceled. It survives every failure, and no goroutine outlives it.
func (e *Enforcer) Run(ctx context.Context) error {
	var wg sync.WaitGroup
	defer e.Client.CloseIdleConnections()
	defer wg.Wait()
	defer e.watchWorkloads(ctx, false)
	wg.Go(func() { e.policies.Run(ctx) })
	wg.Go(func() { e.watchSandboxes(ctx) })
	wg.Go(func() { nft.WatchDeletions(ctx, e.wake) })
	var stale, err error
	for changed := true; ; {
		began := time.Now()
		if changed || err != nil {
			stale, err = e.decide(ctx)
		}
		if err == nil {
			err = e.load(ctx)
		}
		if !errors.Is(stale, mirror.ErrRefused) {
			stale = nil // An unreachable API server is not this machine's problem.
		}
		e.updateProblem(cmp.Or(err, stale))
		// However busy the cluster is, this uses at most half a CPU.
		if !pause.For(ctx, min(time.Since(began), resyncInterval)) {
			return nil
		}
		select {
		case <-ctx.Done():
			return nil
		case <-e.changed:
			changed = true
		case <-time.After(resyncInterval):
			changed = false
		}
	}
}

// decide computes the wanted table. stale is the reason why that table may be out of date.
func (e *Enforcer) decide(ctx context.Context) (stale, err error) {
	v := View{PodRange: e.PodRange}
	v.Policies, stale = e.policies.Snapshot()
	current := v.Policies != nil && stale == nil
	complete := v.Policies != nil
	e.watchWorkloads(ctx, len(v.Policies) > 0)
	if e.workloads != nil {
		var errPods, errNamespaces error
		v.Pods, errPods = e.workloads.pods.Snapshot()
		v.Namespaces, errNamespaces = e.workloads.namespaces.Snapshot()
		stale = cmp.Or(stale, errPods, errNamespaces)
		complete = v.Pods != nil && v.Namespaces != nil
	}
	e.inherited = e.inherited && (!current || !complete)
	if e.inherited {
		return stale, nil
	}
	if current {
		e.knownPods = nil
		if len(v.Policies) == 0 {
			e.wanted = nil
			return nil, nil
		}
	}
	v.Sandboxes, err = readSandboxes(e.Results, e.PodRange)
	if err != nil {
		return stale, fmt.Errorf("list the machine's pods: %w", err)
	}
	if !current {
		v.Sandboxes = e.onlyKnownPods(v.Sandboxes)
	}
	e.wanted = new(Compile(v).table(e.Table))
	return stale, nil
}

// onlyKnownPods leaves out, and so closes, the pods that may be newer than a policy that the machine has missed.
func (e *Enforcer) onlyKnownPods(sandboxes []Sandbox) []Sandbox {
	if e.knownPods == nil {
		e.knownPods = map[string]bool{}
		for _, sandbox := range sandboxes {
			e.knownPods[sandbox.UID] = true
		}
	}
	return slices.DeleteFunc(sandboxes, func(sandbox Sandbox) bool { return !e.knownPods[sandbox.UID] })
}

func (e *Enforcer) load(ctx context.Context) (err error) {
	switch {
	case e.wanted != nil:
		e.loaded = true
		_, err = e.tableKeeper.Ensure(ctx, *e.wanted)
	case e.loaded && !e.inherited:
		err = nft.Delete(ctx, "inet "+e.Table)
		e.loaded = err != nil
		e.tableKeeper = nft.Syncer{}
	}
	return err
}

func (e *Enforcer) updateProblem(err error) {
	switch {
	case err == nil:
		e.failingSince = time.Time{}
		e.problem.Store(nil)
	case e.failingSince.IsZero():
		e.failingSince = time.Now()
	case time.Since(e.failingSince) > problemDelay:
		if e.problem.Swap(new(fmt.Sprintf("cannot enforce NetworkPolicies, so new pods have no network: %.500v", err))) == nil {
			slog.Error("cannot enforce NetworkPolicies", "error", err)
		}
	}
}
