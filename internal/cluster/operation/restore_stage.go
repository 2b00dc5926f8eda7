package operation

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
	"github.com/wetdock/wetdock/internal/plane"
	"github.com/wetdock/wetdock/internal/plane/etcd"
)

const stageTimeout = 6 * time.Hour

// stage restores a backup next to the cluster's current data, and adapts it to the cluster's current state.
func (r *run) stage(ctx context.Context, restore *v1.Restore) error {
	c := r.cluster
	ctx, cancel := context.WithTimeout(ctx, stageTimeout)
	defer cancel()
	b, err := r.Backups.Find(ctx, c.Namespace, restore.Backup)
	if err != nil {
		return err
	}
	from, err := r.Backups.Open(ctx, b)
	if err != nil {
		return err
	}
	defer from.Close()
	if err := checkCompatible(from.Manifest, c); err != nil {
		return err
	}
	restore.Version = from.Version
	binaries, err := r.Artifacts.Plane(ctx, restore.Version, nil)
	if err != nil {
		return err
	}
	current, err := r.currentState(ctx)
	if err != nil {
		return err
	}
	current.backupKeys = *from.Keys
	current.foreign = from.ID != c.Status.ID
	rules, err := r.restoreFirewall(ctx, from.Manifest, &current)
	if err != nil {
		return err
	}
	return r.Planes.Stage(ctx, c, plane.Snapshot{
		Reader: backupReader{from, b}, Size: from.Size, Binaries: binaries,
		Bump: backup.RevisionBump(from.Revision, r.revision(ctx), r.Clock.Now()),
		Adapt: func(ctx context.Context, store etcd.Client) (err error) {
			restore.SuspendedCronJobs, err = current.adapt(ctx, store)
			if err != nil {
				return fmt.Errorf("adapt the backup's objects: %w", err)
			}
			if err := checkQuota(ctx, store, resource.NewQuantity(c.Status.Accepted.Etcd.QuotaBytes(), resource.BinarySI)); err != nil {
				return err
			}
			// The rules must be in force before any controller sees the backup's Services.
			return r.createRules(ctx, rules)
		},
	})
}

// backupReader adds the backup's name to read errors.
type backupReader struct {
	io.Reader
	backup *v1.Backup
}

func (r backupReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	if !errors.Is(err, io.EOF) {
		err = backup.WrapReadError(r.backup, err)
	}
	return n, err
}

// revision is zero if etcd does not answer, which may be why the cluster is restored.
func (r *run) revision(ctx context.Context) int64 {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	status, _ := r.Planes.Runner.Etcd(r.cluster.Status.ID).Status(ctx)
	return status.Header.Revision
}

// currentState reads the cluster's current keys, machines, load balancers and volumes. A new cluster gets its keys here.
func (r *run) currentState(ctx context.Context) (a adaptation, err error) {
	c := r.cluster
	keys, err := r.Planes.Keys(ctx, c)
	if err != nil {
		return a, fmt.Errorf("the keys of cluster %s: %w", c.Name, err)
	}
	machines, errMachines := r.Management.UncachedMachines(ctx, c.Status.ID)
	var balancers v1.LoadBalancerList
	errBalancers := r.Management.APIReader.List(ctx, &balancers,
		client.InNamespace(c.Namespace), client.MatchingLabels{v1.ClusterIDLabel: c.Status.ID})
	a = adaptation{keys: keys, machines: map[string]bool{}, addresses: map[string]string{}, byDefault: map[string]v1.Exposure{}}
	for _, m := range machines {
		a.machines[m.Spec.ID] = m.DeletionTimestamp == nil
	}
	for _, lb := range balancers.Items {
		a.addresses[lb.Spec.Service] = lb.Spec.Address
		if lb.Spec.ByDefault {
			a.byDefault[lb.Spec.Service] = lb.Spec.Type
		}
	}
	a.retained, err = r.Volumes.Retained(ctx, c)
	return a, errors.Join(errMachines, errBalancers, err)
}

func checkQuota(ctx context.Context, store etcd.Client, quota *resource.Quantity) error {
	status, err := store.Status(ctx)
	if err == nil && status.InUse >= quota.Value() {
		err = fmt.Errorf("the backup's %d MiB would fill the cluster's etcd, whose quota is %s; raise spec.etcd.quota", status.InUse>>20, quota)
	}
	return err
}
