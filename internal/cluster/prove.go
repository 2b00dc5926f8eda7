package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"regexp"
	"runtime"
	"strings"
	"time"

	"github.com/miekg/dns"
	"k8s.io/apimachinery/pkg/api/meta"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/cluster/addons"
	"github.com/wetdock/wetdock/internal/clusterclient"
	"github.com/wetdock/wetdock/internal/kube/condition"
	"github.com/wetdock/wetdock/internal/linux/supervise"
	"github.com/wetdock/wetdock/internal/network/ipam"
)

// patience gives a proof that holds time to hold on a busy host. One that is still awaited is retried
// sooner, since the pass that waits for it does nothing else.
func (p *pass) patience(kind string) time.Duration {
	if condition.Of(p.cluster.Status.Conditions, kind).LastDone() {
		return 5 * time.Second
	}
	if condition.NextCheck(p.cluster.Status.Conditions, time.Now()) < 500*time.Millisecond {
		return 500 * time.Millisecond
	}
	return 3 * time.Second
}

// provePlane also keeps the add-ons, as soon as there is an API server to keep them in.
func (p *pass) provePlane(ctx context.Context, setUp error) condition.Step {
	const kind = v1.ConditionControlPlaneReady
	programs := p.plane.Programs
	if o := p.plane.Obstacle; o.Reason != "" {
		return condition.Step{Type: kind, Stalled: o.Final, Reason: o.Reason, Message: o.Message}
	}
	if setUp != nil {
		return condition.Pending(kind, "CannotStart", setUp.Error())
	}
	failing := func(reason, message string) condition.Step {
		if fault := supervise.Fault(programs); fault != "" {
			return condition.Pending(kind, "ProgramFails", fault+"; see wetdock cluster logs "+p.cluster.Name+" "+supervise.Culprit(fault))
		}
		return condition.Pending(kind, reason, message)
	}
	if err := p.guest.Probe(ctx, "/readyz", p.patience(kind)); err != nil {
		slog.Debug("API server not ready", "cluster", p.cluster.Name, "error", err)
		if store, _ := p.proveEtcd(ctx, 500*time.Millisecond, false); !store.Done {
			return store
		}
		return failing("APIServerNotReady", whyNotReady(p.cluster, err))
	}
	store, err := p.proveEtcd(ctx, p.patience(kind), true)
	if !store.Done && store.Reason != reasonEtcdFull {
		return store
	}
	if err != nil {
		return failing("EtcdNotReady", "etcd does not answer; see wetdock cluster logs "+p.cluster.Name+" etcd")
	}
	if err := p.guest.Watch(ctx, p.patience(kind)); err != nil {
		return failing("Starting", err.Error())
	}
	// A full etcd needs this too: deleting a namespace waits for every APIService to answer.
	err = p.furnish(ctx)
	if !store.Done {
		return store
	}
	if err != nil {
		return failing("AddonsFail", err.Error())
	}
	for _, program := range programs {
		if !program.Running || program.Suspended || (program.Failures > 1 && p.Clock.Since(program.Since) < 5*time.Second) {
			return failing("Starting", "waiting for "+program.Name)
		}
	}
	if p.plane.Replacing {
		return failing("Replacing", "waiting for the new API server, while the old one serves")
	}
	// Pods are refused until the controllers have made this account. Once is proof enough.
	if !condition.Of(p.cluster.Status.Conditions, kind).Done {
		if err := p.guest.Probe(ctx, "/api/v1/namespaces/default/serviceaccounts/default", p.patience(kind)); err != nil {
			return failing("Starting", "waiting for the controllers")
		}
	}
	return condition.Done(kind, "Serving", "the API server serves")
}

// failedCheck finds what /readyz complains of, such as etcd. Its start-up hooks are no news.
var failedCheck = regexp.MustCompile(`\[-\]([\w-]+) failed`)

// whyNotReady stays short and the same while a new API server starts.
func whyNotReady(c *v1.Cluster, probe error) string {
	const starting = "waiting for the API server"
	if was := meta.FindStatusCondition(c.Status.Conditions, v1.ConditionControlPlaneReady); was == nil ||
		was.Reason == "Applying" || was.Message == starting && time.Since(was.LastTransitionTime.Time) < time.Minute {
		return starting
	}
	why := "the API server does not answer"
	if check := failedCheck.FindStringSubmatch(probe.Error()); check != nil && check[1] == "shutdown" {
		return starting // It has handed over to its successor.
	} else if check != nil {
		why = "the API server fails its check of " + check[1]
	}
	return why + "; see wetdock cluster logs " + c.Name
}

func (p *pass) furnish(ctx context.Context) error {
	c := p.cluster
	// A Node that is stuck says nothing about the cluster, and must not hold up its proofs for long.
	chores, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	if err := p.sweepNodes(chores); err != nil {
		slog.Warn("cannot keep a cluster's Nodes", "cluster", c.Name, "error", err)
	}
	ctx, cancel = context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	_, errImage := p.Supply.Late(ctx, runtime.GOARCH, nil)
	err := addons.Sync(ctx, p.guest, addons.State{
		Addons: c.Status.Accepted.Addons, Taints: c.Status.Accepted.NodeTaints, DNSAddress: p.ranges.DNS(),
		Policies: c.Status.Accepted.Network.CNI != v1.CNINone,
		Nodes:    usable(p.machines), Settled: condition.Of(c.Status.Conditions, v1.ConditionReady).Done && errImage == nil,
	})
	if err != nil && strings.Contains(err.Error(), addressTaken) {
		return cmp.Or(releaseDNSAddress(ctx, p.Runner.Etcd(c.Status.ID), p.ranges.DNS()), err)
	}
	return err
}

func (p *pass) proveDNS(ctx context.Context, controlPlane, tunnel condition.Step) condition.Step {
	const kind = v1.ConditionDNSReady
	spec := p.cluster.Status.Accepted
	switch {
	case !spec.Addons.DNS.On():
		return condition.Done(kind, "Off", "the add-on is off")
	case spec.Network.CNI == v1.CNINone:
		return condition.Done(kind, "NotChecked", "not checked: the pod network is your own plugin's")
	case spec.Nodes+spec.JoinedNodes == 0 && len(p.machines) == 0:
		return condition.Done(kind, "NoNodes", "no node to run on")
	case !controlPlane.Done:
		return condition.Pending(kind, "Waiting", "waiting for the control plane")
	case usable(p.machines) == 0:
		return condition.Pending(kind, "Waiting", "waiting for a node")
	}
	if err := addons.DNSPods(ctx, p.guest, spec.Addons.DNS); err != nil {
		return condition.Pending(kind, "NoPod", "waiting for CoreDNS: "+err.Error())
	}
	if err := lookUp(ctx, p.guest, p.ranges.DNS(), ipam.Nth(p.ranges.Services, 1), p.patience(kind)); err != nil {
		if !tunnel.Done {
			err = errors.New("waiting for the tunnel")
		}
		return condition.Pending(kind, "NoAnswer", "CoreDNS does not answer: "+err.Error())
	}
	return condition.Done(kind, "Answers", "DNS answers")
}

// lookUp asks the cluster's DNS, from a node, for the one name that always exists.
func lookUp(ctx context.Context, g *clusterclient.Guest, server, want netip.Addr, limit time.Duration) error {
	const name = "kubernetes.default.svc.cluster.local."
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	conn, err := g.Gateway.Dial(ctx, netip.AddrPortFrom(server, 53).String())
	if err != nil {
		return err
	}
	defer conn.Close()
	client := dns.Client{Net: "tcp", Timeout: limit}
	answer, _, err := client.ExchangeWithConnContext(ctx, new(dns.Msg).SetQuestion(name, dns.TypeA), &dns.Conn{Conn: conn})
	if err != nil {
		return fmt.Errorf("no reply from %s", server) // The error names ports, which would make each status differ.
	}
	for _, record := range answer.Answer {
		if a, ok := record.(*dns.A); ok && a.A.Equal(want.AsSlice()) {
			return nil
		}
	}
	return fmt.Errorf("it gives %s without %s for %s", dns.RcodeToString[answer.Rcode], want, name)
}
