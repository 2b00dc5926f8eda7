// Package cluster runs a Cluster's life as named steps.
package cluster

import (
	"context"
	"io"
	"log/slog"
	"net/netip"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/artifacts"
	"github.com/wetdock/wetdock/internal/backup"
	"github.com/wetdock/wetdock/internal/base/crashpoint"
	"github.com/wetdock/wetdock/internal/base/pki"
	"github.com/wetdock/wetdock/internal/base/randomid"
	"github.com/wetdock/wetdock/internal/clusterclient"
	"github.com/wetdock/wetdock/internal/kube/condition"
	"github.com/wetdock/wetdock/internal/management"
	"github.com/wetdock/wetdock/internal/plane"
	"github.com/wetdock/wetdock/internal/plane/capacity"
	"github.com/wetdock/wetdock/internal/volume"
)

var (
	finalizerStep  = crashpoint.Declare("create", "finalizer")
	acceptStep     = crashpoint.Declare("create", "accept")
	keysStep       = crashpoint.Declare("create", "keys")
	planeStep      = crashpoint.Declare("create", "plane")
	kubeconfigStep = crashpoint.Declare("create", "kubeconfig")
	routerStep     = crashpoint.Declare("create", "router")
	readyStep      = crashpoint.Declare("create", "ready")
)

// Host is what a cluster has on the service's host, besides its plane.
type Host interface {
	// Routed lists the ranges that the host already reaches.
	Routed() ([]netip.Prefix, error)
	// Check tells why the host cannot take this many more local machines, as described.
	Check(ctx context.Context, machines v1.LocalMachines, more int) (warnings []string, err error)
	// EnsureRouter makes what local machines plug into.
	EnsureRouter(ctx context.Context, clusterID string, nodes netip.Prefix) error
	// StopRouter ends the router, and keeps its configuration.
	StopRouter(ctx context.Context, clusterID string, nodes netip.Prefix) error
	// Remove deletes the cluster's router and loaded images.
	Remove(ctx context.Context, clusterID string, nodes netip.Prefix) error
}

// Reconciler makes clusters what their records say, and proves it.
type Reconciler struct {
	Records *management.Records
	Runner  plane.Runner
	Host    Host
	Supply  *artifacts.Supply
	Guests  *clusterclient.Pool
	Backups *backup.Keeper
	Volumes *volume.Gate
	Clock   clock.PassiveClock
	// CloseBalancers closes a cluster's load balancers, and releases their addresses.
	CloseBalancers func(context.Context, *v1.Cluster) error
	// CheckCapacity refuses what would eat into the host's reserve. It is nil where a host cluster schedules the planes.
	CheckCapacity func(wanted, starting capacity.Demand) error

	// MaxReplicas is the most that the Runner can run of a plane, if that is more than one.
	MaxReplicas int32
	// ManagementAudit writes the audit log of the management API, if the Runner does not run that.
	ManagementAudit func(context.Context, io.Writer) error

	// ServiceID is also the management API's plane's.
	ServiceID       string
	ServiceCA       pki.Authority
	CertificateLife time.Duration
	Network         netip.Prefix // holds every cluster's node range
	Advertise       string       // the front door, as users reach it
	Domain          string

	rests
	ranges  sync.Mutex // held from choosing a node range until it is recorded
	staging sync.Map   // holds the id of each cluster whose data is being staged
}

// pass is one reconciliation of one cluster. Each step fills in what later ones need.
type pass struct {
	*Reconciler
	cluster *v1.Cluster
	saved   v1.ClusterStatus

	ranges   management.Ranges
	machines []v1.Machine
	guest    *clusterclient.Guest
	// version is the control plane's, if that is to differ from the status.
	version string
	// plane is what the Runner has found.
	plane plane.Report
	// rotation is where an operation wants the keys. They are as the plane was last described with them.
	rotation plane.Rotation
	keys     plane.Keys
}

// Reconcile implements reconcile.Reconciler.
func (r *Reconciler) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	c := &v1.Cluster{}
	if err := r.Records.Get(ctx, req.NamespacedName, c); err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	p := &pass{Reconciler: r, cluster: c, saved: *c.Status.DeepCopy()}
	run := p.converge
	if c.DeletionTimestamp != nil {
		run = p.remove
	}
	if err := run(ctx); err != nil && !management.Overtaken(err) {
		return reconcile.Result{}, err
	}
	next := condition.NextCheck(c.Status.Conditions, time.Now())
	if op := c.Status.Operation(); op != nil && op.Outcome == v1.OutcomeRunning {
		next = min(next, max(r.Clock.Since(op.StepStarted.Time)/60, 100*time.Millisecond))
	}
	return reconcile.Result{RequeueAfter: next}, nil
}

func (p *pass) converge(ctx context.Context) error {
	c := p.cluster
	if controllerutil.AddFinalizer(c, v1.Finalizer) {
		if err := finalizerStep.Run(func() error { return p.Records.Update(ctx, c) }); err != nil {
			return err
		}
	}
	if err := p.expireConsent(ctx); err != nil {
		return err
	}
	if c.Status.ID == "" {
		c.Status.ID = randomid.New() // Saved with the accepted spec, before anything is made.
	}
	ctx, done := p.Records.Work(ctx, c.Status.ID)
	defer done()
	accepted, err := p.accept(ctx)
	if err != nil {
		return err
	}
	steps := []condition.Step{accepted}
	if c.Status.Accepted != nil {
		proofs, err := p.operate(ctx)
		if err != nil {
			return err
		}
		steps = append(steps, proofs...)
	}
	if err := p.report(ctx, steps...); err != nil || c.Status.ComingUpgrade == nil {
		return err
	}
	p.tell(ctx, &c.Status)
	return nil
}

// run acts on the accepted spec, and returns what it could prove.
func (p *pass) run(ctx context.Context) (steps []condition.Step, err error) {
	c := p.cluster
	if p.ranges, err = management.RangesOf(c); err != nil {
		return nil, err
	}
	if p.machines, err = p.Records.Machines(ctx, c.Status.ID); err != nil {
		return nil, err
	}
	if _, err := p.Records.Revoke(ctx, c.Status.ID, func(g management.Grant) bool { return p.Clock.Now().After(g.Expires) }); err != nil {
		return nil, err
	}
	planeErr := p.ensurePlane(ctx)
	// Machines start while the API server does.
	withheld, scaleErr := p.scale(ctx)
	controlPlane := p.provePlane(ctx, planeErr)
	p.syncVolumes(ctx, controlPlane)
	nodes, tunnel := judgeMachines(c, p.machines)
	if held, stalled := judgeHeld(c, p.machines, withheld); stalled {
		nodes = held
	} else if scaleErr != nil && !nodes.Stalled {
		nodes = condition.Pending(v1.ConditionNodesReady, "CannotScale", scaleErr.Error())
	}
	c.Status.Nodes, c.Status.ReadyNodes, c.Status.LocalNodes = count(p.machines)
	c.Status.Images = settleImages(c.Status.Images, p.machines)
	steps = []condition.Step{controlPlane, nodes, tunnel, p.proveDNS(ctx, controlPlane, tunnel)}
	return append(steps, noteReplicas(&c.Status, p.plane, controlPlane)...), nil
}

func (p *pass) report(ctx context.Context, steps ...condition.Step) error {
	c := p.cluster
	before := condition.Of(c.Status.Conditions, v1.ConditionReady)
	condition.Set(&c.Status.Conditions, c.Generation, readyMessage(c), steps...)
	c.Status.ObservedGeneration = c.Generation
	now := condition.Of(c.Status.Conditions, v1.ConditionReady)
	if now != before && ctx.Err() == nil {
		slog.Info("cluster", "project", c.Namespace, "name", c.Name, "ready", now.Done, "message", now.Message)
	}
	return readyStep.RunIf(now.Done && !before.Done, func() error { return p.save(ctx) })
}

func (p *pass) save(ctx context.Context) error {
	if equality.Semantic.DeepEqual(p.saved, p.cluster.Status) {
		return nil
	}
	// The answer goes into a copy, so that pointers into the status stay good.
	sent := p.cluster.DeepCopy()
	if err := p.Records.Status().Update(ctx, sent); err != nil {
		return err
	}
	p.cluster.ResourceVersion = sent.ResourceVersion
	p.tell(ctx, &p.saved)
	p.saved = *p.cluster.Status.DeepCopy()
	return nil
}
