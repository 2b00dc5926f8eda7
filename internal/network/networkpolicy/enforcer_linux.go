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
	// repairEvery bounds how long a deleted rule stays missing.
	repairEvery = 2 * time.Second
	// patience is how long a failure lasts before it is a Problem. A new cluster's roles take a moment.
	patience = 15 * time.Second
)

// Options are what an Enforcer needs from the agent.
type Options struct {
	// Table is the name of the nftables table, in the inet family.
	Table    string
	PodRange netip.Prefix
	// Results is CNIResults, but for tests.
	Results string
	// Client reaches the API server at the URL Server.
	Client *http.Client
	Server string
}

// Enforcer keeps one machine's rules in the kernel. They stay there without it.
// There is a table only while the cluster has a policy, or may have one that the machine has not heard of.
type Enforcer struct {
	Options
	changed  chan struct{} // holds at most one wake-up, and is never closed
	policies *mirror.Mirror[Policy]
	problem  atomic.Pointer[string]

	// The rest belongs to Start, and then to Run.
	workloads *workloads // nil while there is no policy
	keeper    nft.Keeper
	wanted    *nft.Table // nil while there is to be none, or an earlier agent's stays
	loaded    bool       // the kernel may hold a table
	inherited bool       // it is an earlier agent's, which knew more than this one does yet
	// vouched are the pods that were there when the policies were last known to be current. It is nil while they are.
	vouched map[string]bool
	failing time.Time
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

// Problem says why policies have not been enforced as they are for a while, or is empty.
func (e *Enforcer) Problem() string { return *cmp.Or(e.problem.Load(), new(string)) }

// Run follows the cluster and repairs the table until ctx ends. It outlasts every failure, and no goroutine outlives it.
func (e *Enforcer) Run(ctx context.Context) error {
	var wg sync.WaitGroup
	defer e.Client.CloseIdleConnections()
	defer wg.Wait()
	defer e.followWorkloads(ctx, false)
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
			stale = nil // An API server that is away is not this machine's problem.
		}
		e.note(cmp.Or(err, stale))
		// However busy the cluster is, this takes at most half of one processor.
		if !pause.For(ctx, min(time.Since(began), repairEvery)) {
			return nil
		}
		select {
		case <-ctx.Done():
			return nil
		case <-e.changed:
			changed = true
		case <-time.After(repairEvery):
			changed = false
		}
	}
}

// decide sets what is wanted. stale tells why that may be out of date.
func (e *Enforcer) decide(ctx context.Context) (stale, err error) {
	v := View{PodRange: e.PodRange}
	v.Policies, stale = e.policies.Snapshot()
	current, complete := v.Policies != nil && stale == nil, v.Policies != nil
	if e.followWorkloads(ctx, len(v.Policies) > 0); e.workloads != nil {
		var errPods, errNamespaces error
		v.Pods, errPods = e.workloads.pods.Snapshot()
		v.Namespaces, errNamespaces = e.workloads.namespaces.Snapshot()
		stale, complete = cmp.Or(stale, errPods, errNamespaces), v.Pods != nil && v.Namespaces != nil
	}
	if e.inherited = e.inherited && (!current || !complete); e.inherited {
		return stale, nil
	}
	if current {
		if e.vouched = nil; len(v.Policies) == 0 {
			e.wanted = nil
			return nil, nil
		}
	}
	if v.Sandboxes, err = readSandboxes(e.Results, e.PodRange); err != nil {
		return stale, fmt.Errorf("list the machine's pods: %w", err)
	}
	if !current {
		v.Sandboxes = e.onlyVouched(v.Sandboxes)
	}
	e.wanted = new(Compile(v).table(e.Table))
	return stale, nil
}

// onlyVouched leaves out, and so closes, the pods that may be younger than a policy that the machine has missed.
func (e *Enforcer) onlyVouched(boxes []Sandbox) []Sandbox {
	if e.vouched == nil {
		e.vouched = map[string]bool{}
		for _, box := range boxes {
			e.vouched[box.UID] = true
		}
	}
	return slices.DeleteFunc(boxes, func(box Sandbox) bool { return !e.vouched[box.UID] })
}

func (e *Enforcer) load(ctx context.Context) (err error) {
	switch {
	case e.wanted != nil:
		e.loaded = true
		_, err = e.keeper.Ensure(ctx, *e.wanted)
	case e.loaded && !e.inherited:
		err = nft.Delete(ctx, "inet "+e.Table)
		e.loaded, e.keeper = err != nil, nft.Keeper{}
	}
	return err
}

func (e *Enforcer) note(err error) {
	switch {
	case err == nil:
		e.failing = time.Time{}
		e.problem.Store(nil)
	case e.failing.IsZero():
		e.failing = time.Now()
	case time.Since(e.failing) > patience:
		if e.problem.Swap(new(fmt.Sprintf("cannot enforce NetworkPolicies, so new pods have no network: %.500v", err))) == nil {
			slog.Error("cannot enforce NetworkPolicies", "error", err)
		}
	}
}
