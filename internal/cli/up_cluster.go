package cli

import (
	"context"
	"errors"
	"slices"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/cli/client"
	"github.com/wetdock/wetdock/internal/wire/clusterfile"
)

// maxRaces bounds how often up starts over because someone else wrote the cluster first.
const maxRaces = 10

// ensureCluster creates the cluster or applies the file. If another up gets there first, it goes on with that one's result.
func (a *App) ensureCluster(ctx context.Context, c *client.Client, o *upOptions, file *clusterfile.File) (*v1.Cluster, error) {
	find := func() (*v1.Cluster, error) {
		cluster, err := c.Cluster(ctx, file.Cluster.Name)
		if _, absent := errors.AsType[*client.NotFoundError](err); absent {
			return nil, nil //nolint:nilnil // There is none yet.
		}
		return cluster, err
	}
	old, err := find()
	if err != nil {
		return nil, err
	}
	for races := 0; ; races++ {
		cluster, err := a.updateCluster(ctx, c, o, file, old)
		if err == nil {
			if old != nil && cluster.Generation == old.Generation && !cluster.Spec.Stopped {
				a.report.linef("Checking cluster %s", old.Name)
			}
			return cluster, nil
		}
		changed := errors.Is(err, client.ErrChanged)
		if races == maxRaces || !changed && old != nil {
			return nil, err
		}
		// Losing the race to create it also shows as other refusals, such as a quota that is now used up.
		now, findErr := find()
		if findErr != nil || now == nil && !changed {
			return nil, err
		}
		old = now
	}
}

func (a *App) updateCluster(ctx context.Context, c *client.Client, o *upOptions, file *clusterfile.File, old *v1.Cluster) (*v1.Cluster, error) {
	switch {
	case o.file != "":
		manifest := manifestOf(file, old)
		return a.commit(ctx, c, clusterChange{
			old: old, secrets: file.Secrets, fromFile: true, setsNodes: slices.Contains(file.Given, "spec.nodes"), yes: o.wait.yes,
			try:  func(ctx context.Context) (*v1.Cluster, error) { return c.TryApplyCluster(ctx, old, manifest) },
			save: func(ctx context.Context) (*v1.Cluster, error) { return c.ApplyCluster(ctx, old, manifest) },
		})
	case old == nil:
		return a.commit(ctx, c, patchChange(c, nil, file.Cluster))
	}
	for _, note := range a.differences(&o.spec, old) {
		a.report.warn(note)
	}
	return old, a.refuseDeleted(old)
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
	m.Cluster.Spec = respec(old, m.Cluster.Spec)
	if !slices.Contains(file.Given, "spec.nodes") {
		m.Cluster.Spec.Nodes = old.Spec.Nodes // Silence must not delete machines and their volumes.
	}
	return m
}

// ensureStarted begins the start of a stopped cluster, unless someone else just has.
func (a *App) ensureStarted(ctx context.Context, c *client.Client, cluster *v1.Cluster) (*v1.Cluster, error) {
	started, err := a.startCluster(ctx, c, cluster)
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
