package upcmd

import (
	"context"
	"errors"
	"slices"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/cli/app"
	"github.com/wetdock/wetdock/internal/cli/client"
	"github.com/wetdock/wetdock/internal/cli/clusterops"
	"github.com/wetdock/wetdock/internal/cli/clusterspec"
	"github.com/wetdock/wetdock/internal/wire/clusterfile"
)

// maxConflictRetries bounds how often up starts over because someone else wrote the cluster first.
const maxConflictRetries = 10

// ensureCluster creates the cluster or applies the file. If a concurrent up writes first, ensureCluster continues from that result.
func ensureCluster(ctx context.Context, a *app.App, c *client.Client, o *upOptions, file *clusterfile.File) (*v1.Cluster, error) {
	find := func() (*v1.Cluster, error) {
		cluster, err := c.Cluster(ctx, file.Cluster.Name)
		if _, absent := errors.AsType[*client.NotFoundError](err); absent {
			return nil, nil //nolint:nilnil // The cluster does not exist yet.
		}
		return cluster, err
	}
	old, err := find()
	if err != nil {
		return nil, err
	}
	for races := 0; ; races++ {
		cluster, err := updateCluster(ctx, a, c, o, file, old)
		if err == nil {
			if old != nil && cluster.Generation == old.Generation && !cluster.Spec.Stopped {
				a.Report.Linef("Checking cluster %s", old.Name)
			}
			return cluster, nil
		}
		changed := errors.Is(err, client.ErrChanged)
		if races == maxConflictRetries || !changed && old != nil {
			return nil, err
		}
		// Losing the race to create the cluster can also cause other errors, such as a quota that is now used up.
		now, findErr := find()
		if findErr != nil || now == nil && !changed {
			return nil, err
		}
		old = now
	}
}

func updateCluster(
	ctx context.Context, a *app.App, c *client.Client, o *upOptions, file *clusterfile.File, old *v1.Cluster,
) (*v1.Cluster, error) {
	switch {
	case o.file != "":
		manifest := manifestOf(file, old)
		return clusterops.Commit(ctx, a, c, clusterops.Change{
			Old: old, Secrets: file.Secrets, FromFile: true, SetsNodes: slices.Contains(file.Given, "spec.nodes"), Yes: o.wait.Yes,
			DryRun: func(ctx context.Context) (*v1.Cluster, error) { return c.DryRunApplyCluster(ctx, old, manifest) },
			Save:   func(ctx context.Context) (*v1.Cluster, error) { return c.ApplyCluster(ctx, old, manifest) },
		})
	case old == nil:
		return clusterops.Commit(ctx, a, c, clusterops.PatchChange(c, nil, file.Cluster))
	}
	for _, note := range clusterspec.Differences(a, &o.spec, old) {
		a.Report.Warn(note)
	}
	return old, clusterops.CheckNotDeleting(a, old)
}

// manifestOf returns what the file declares for the cluster old, which may be nil.
func manifestOf(file *clusterfile.File, old *v1.Cluster) client.Manifest {
	m := client.Manifest{Cluster: file.Cluster.DeepCopy(), Given: file.Given}
	if old == nil {
		return m
	}
	if spec := file.Cluster.Spec; spec.Channel != "" {
		m.Excluded = []string{"spec.version"}
	} else if spec.Version != "" {
		m.Excluded = []string{"spec.channel"}
	}
	m.Cluster.Spec = clusterspec.ForExisting(old, m.Cluster.Spec)
	if !slices.Contains(file.Given, "spec.nodes") {
		m.Cluster.Spec.Nodes = old.Spec.Nodes // Omitting the field must not delete machines and their volumes.
	}
	return m
}

// ensureStarted starts a stopped cluster, unless someone else has just started it.
func ensureStarted(ctx context.Context, a *app.App, c *client.Client, cluster *v1.Cluster) (*v1.Cluster, error) {
	started, err := clusterops.Start(ctx, a, c, cluster)
	if err == nil {
		return started, nil
	}
	if now, _ := c.Cluster(ctx, cluster.Name); now != nil {
		if op := now.Status.Operation(); !now.Spec.Stopped || op != nil && op.Type == v1.OperationStart && op.Outcome == v1.OutcomeRunning {
			return now, nil
		}
	}
	return nil, err
}
