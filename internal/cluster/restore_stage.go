package cluster

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/backup"
	"github.com/wetdock/wetdock/internal/management"
	"github.com/wetdock/wetdock/internal/plane"
	"github.com/wetdock/wetdock/internal/plane/etcd"
)

const stageTime = 6 * time.Hour

// stage makes a backup's data fit for this cluster as it is now, beside the data that it runs on.
func (p *pass) stage(ctx context.Context, r *v1.Restore) error {
	c := p.cluster
	ctx, cancel := context.WithTimeout(ctx, stageTime)
	defer cancel()
	b, err := p.Backups.Find(ctx, c.Namespace, r.Backup)
	if err != nil {
		return err
	}
	from, err := p.Backups.Open(ctx, b)
	if err != nil {
		return err
	}
	defer from.Close()
	if err := fits(from.Manifest, c); err != nil {
		return err
	}
	r.Version = from.Version
	programs, err := p.Supply.Plane(ctx, r.Version, nil)
	if err != nil {
		return err
	}
	now, err := p.present(ctx)
	if err != nil {
		return err
	}
	now.then, now.foreign = *from.Keys, from.ID != c.Status.ID
	rules, err := p.carryOver(ctx, from.Manifest, &now)
	if err != nil {
		return err
	}
	return p.stageAlone(ctx, c.Status.ID, plane.Snapshot{
		Reader: named{from, b}, Size: from.Size, Programs: programs, Bump: backup.Bump(from.Revision, p.revision(ctx), p.Clock.Now()),
		Adapt: func(ctx context.Context, store etcd.Client) (err error) {
			if r.SuspendedCronJobs, err = now.adapt(ctx, store); err != nil {
				return fmt.Errorf("adapt the backup's objects: %w", err)
			}
			if err := checkQuota(ctx, store, resource.NewQuantity(c.Status.Accepted.Etcd.QuotaBytes(), resource.BinarySI)); err != nil {
				return err
			}
			// No Service of the backup is seen before its rules are in force.
			return p.createRules(ctx, rules)
		},
		Describe: p.describeForStaging,
	})
}

// named says, in a failure to read, which backup it is.
type named struct {
	io.Reader
	backup *v1.Backup
}

func (n named) Read(p []byte) (int, error) {
	count, err := n.Reader.Read(p)
	if !errors.Is(err, io.EOF) {
		err = backup.Unreadable(n.backup, err)
	}
	return count, err
}

// revision is zero if etcd does not answer, which may be why the cluster is restored.
func (p *pass) revision(ctx context.Context) int64 {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	status, _ := p.Runner.Etcd(p.cluster.Status.ID).Status(ctx)
	return status.Header.Revision
}

// present reads what the cluster has now. A new one gets its keys here.
func (p *pass) present(ctx context.Context) (a adaptation, err error) {
	c := p.cluster
	stored, err := p.Records.Keys(ctx, c.Status.ID)
	if errors.Is(err, management.ErrGone) && c.Status.Endpoint == "" {
		if stored.Keys, err = plane.NewKeys(c.Status.ID, p.Clock.Now()); err == nil {
			err = keysStep.Run(func() error { return p.Records.SaveKeys(ctx, c.Status.ID, stored) })
		}
	}
	if err != nil {
		return a, fmt.Errorf("the keys of cluster %s: %w", c.Name, err)
	}
	machines, errMachines := p.Records.FreshMachines(ctx, c.Status.ID)
	var balancers v1.LoadBalancerList
	errBalancers := p.Records.Fresh.List(ctx, &balancers, client.InNamespace(c.Namespace), client.MatchingLabels{v1.ClusterIDLabel: c.Status.ID})
	a = adaptation{keys: stored.Keys, machines: map[string]bool{}, addresses: map[string]string{}, byDefault: map[string]v1.Exposure{}}
	for _, m := range machines {
		a.machines[m.Spec.ID] = m.DeletionTimestamp == nil
	}
	for _, lb := range balancers.Items {
		a.addresses[lb.Spec.Service] = lb.Spec.Address
		if lb.Spec.ByDefault {
			a.byDefault[lb.Spec.Service] = lb.Spec.Type
		}
	}
	a.retained, err = p.Volumes.Retained(ctx, c)
	return a, errors.Join(errMachines, errBalancers, err)
}

func checkQuota(ctx context.Context, store etcd.Client, quota *resource.Quantity) error {
	status, err := store.Status(ctx)
	if err == nil && status.InUse >= quota.Value() {
		err = fmt.Errorf("the backup's %d MiB would fill the cluster's etcd, whose quota is %s; raise spec.etcd.quota", status.InUse>>20, quota)
	}
	return err
}
