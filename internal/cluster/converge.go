package cluster

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"runtime"
	"time"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/cluster/addons"
	"github.com/wetdock/wetdock/internal/cluster/controlplane"
	"github.com/wetdock/wetdock/internal/cluster/health"
	"github.com/wetdock/wetdock/internal/cluster/imageload"
	"github.com/wetdock/wetdock/internal/cluster/operation"
	"github.com/wetdock/wetdock/internal/kube/condition"
	"github.com/wetdock/wetdock/internal/machine/pool"
	"github.com/wetdock/wetdock/internal/management"
)

// cleanupTimeout bounds work that says nothing about a cluster's health, so that a stuck Node or claim does not delay the checks.
const cleanupTimeout = 5 * time.Second

// Converge implements operation.Reconciliation.
func (r *reconciliation) Converge(ctx context.Context, target controlplane.Target) (operation.Observed, error) {
	c := r.cluster
	ranges, err := management.RangesOf(c)
	if err != nil {
		return operation.Observed{}, err
	}
	machines, err := r.Management.Machines(ctx, c.Status.ID)
	if err != nil {
		return operation.Observed{}, err
	}
	expired := func(g management.Grant) bool { return r.Clock.Now().After(g.Expires) }
	if _, err := r.Management.Revoke(ctx, c.Status.ID, expired); err != nil {
		return operation.Observed{}, err
	}
	plane, planeErr := r.Planes.Ensure(ctx, c, machines, target)
	r.inside = plane.Client
	// Machines start while the API server does.
	scaled, err := r.Machines.EnsureBuiltIn(ctx, c, machines)
	if err := errors.Join(err, r.Machines.KeepWaiting(ctx, c, machines)); err != nil {
		scaled = condition.Pending(v1.ConditionScaled, v1.ReasonCannotScale, err.Error())
	}

	check := &health.Check{Cluster: c, Ranges: ranges, Machines: machines, Plane: plane, Etcd: r.Etcd, Clock: r.Clock}
	controlPlane := check.ControlPlane(ctx, planeErr, func(ctx context.Context) error {
		r.removeOrphanedNodes(ctx, machines)
		return r.syncAddons(ctx, ranges, machines)
	})
	r.syncVolumes(ctx, controlPlane, machines)
	nodes, tunnel := health.OfMachines(c, machines)
	nodes = health.WithPool(nodes, scaled, machines)
	c.Status.Nodes = int32(len(machines))
	c.Status.ReadyNodes = health.CountReady(machines)
	c.Status.LocalNodes = pool.CountLocal(machines)
	c.Status.Images = imageload.Settle(c.Status.Images, machines)
	steps := []condition.Step{controlPlane, nodes, tunnel, check.DNS(ctx, controlPlane, tunnel)}
	steps = append(steps, health.OfReplicas(&c.Status, plane.Report, controlPlane)...)
	return operation.Observed{Health: steps, Machines: machines, Plane: plane}, nil
}

func (r *reconciliation) removeOrphanedNodes(ctx context.Context, machines []v1.Machine) {
	ctx, cancel := context.WithTimeout(ctx, cleanupTimeout)
	defer cancel()
	if err := r.Machines.RemoveOrphanedNodes(ctx, r.cluster, r.inside, machines); err != nil {
		slog.Warn("cannot remove a cluster's orphaned Nodes", "cluster", r.cluster.Name, "error", err)
	}
}

func (r *reconciliation) syncAddons(ctx context.Context, ranges management.Ranges, machines []v1.Machine) error {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	status := &r.cluster.Status
	_, errImage := r.Artifacts.Late(ctx, runtime.GOARCH, nil)
	err := addons.Sync(ctx, r.inside, addons.State{
		Addons: status.Accepted.Addons, Taints: status.Accepted.NodeTaints, DNSAddress: ranges.DNS(),
		Policies: status.Accepted.Network.CNI != v1.CNINone,
		Nodes:    health.CountUsable(machines),
		Settled:  condition.Of(status.Conditions, v1.ConditionReady).Done && errImage == nil,
	})
	if isAddressRefused(err) {
		return cmp.Or(releaseDNSAddress(ctx, r.Planes.Runner.Etcd(status.ID), ranges.DNS()), err)
	}
	return err
}

// syncVolumes also runs while the disk or etcd is full, since deleting a claim is a remedy for that.
func (r *reconciliation) syncVolumes(ctx context.Context, controlPlane condition.Step, machines []v1.Machine) {
	full := controlPlane.Reason == v1.ReasonDiskFull || controlPlane.Reason == v1.ReasonEtcdFull
	if r.inside == nil || !r.inside.Synced() || !controlPlane.Done && !full {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, cleanupTimeout)
	defer cancel()
	if err := r.Volumes.Sync(ctx, r.cluster, r.inside, machines); err != nil && !management.IsStale(err) {
		slog.Warn("cannot sync a cluster's volumes", "cluster", r.cluster.Name, "error", err)
	}
}
