package install

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/installation"
	"github.com/wetdock/wetdock/internal/service/purge"
)

// maxListed limits the number of clusters that a refusal names.
const maxListed = 20

// Inventory describes what an uninstall would find.
type Inventory struct {
	// Found is true if any part of an installation exists.
	Found   bool
	Backups int
	Losses  purge.Losses
	// Release is the name and namespace of the installation's Helm release, if any.
	Release client.ObjectKey

	clusters []metav1.PartialObjectMetadata
	outside  string // the holder of the Lease, if that is a service outside the host cluster
}

// Inspect takes the inventory of an installation. It changes nothing.
func Inspect(ctx context.Context, c client.Client) (s Inventory, _ error) {
	clusters, errClusters := list(ctx, c, v1.GroupVersion.WithKind("Cluster"))
	backups, errBackups := list(ctx, c, v1.GroupVersion.WithKind("Backup"))
	namespaces, errNamespaces := list(ctx, c, namespaceKind, installed)
	roles, errRoles := list(ctx, c, clusterRoleKind, installed)
	policies, errPolicies := list(ctx, c, policyKind, installed)
	if err := cmp.Or(errClusters, errBackups, errNamespaces, errRoles, errPolicies); err != nil {
		return s, err
	}
	s = Inventory{Found: len(namespaces)+len(roles)+len(policies) > 0, Backups: len(backups), clusters: clusters}
	for _, role := range roles {
		s.Release = client.ObjectKey{
			Namespace: role.Annotations["meta.helm.sh/release-namespace"], Name: role.Annotations["meta.helm.sh/release-name"],
		}
	}
	if len(backups) > 0 {
		var err error
		s.Losses, err = findLosses(ctx, c)
		if err != nil {
			return s, fmt.Errorf("find out where the backups are: %w", err)
		}
	}
	var lease coordinationv1.Lease
	if err := c.Get(ctx, client.ObjectKey{Namespace: installation.Namespace, Name: installation.Lease},
		&lease); client.IgnoreNotFound(err) != nil {
		return s, err
	}
	if holder := liveHolder(lease.Spec, time.Now()); holder != "" && !strings.HasPrefix(holder, serviceDeployment+"-") {
		s.outside = holder
	}
	return s, nil
}

// findLosses leaves out clusters, since any cluster blocks an uninstall.
func findLosses(ctx context.Context, c client.Reader) (purge.Losses, error) {
	var settings corev1.Secret
	if err := c.Get(ctx, client.ObjectKey{Namespace: installation.Namespace, Name: purge.SettingsSecret}, &settings); err != nil {
		return purge.Losses{}, client.IgnoreNotFound(err)
	}
	var found unstructured.UnstructuredList
	found.SetGroupVersionKind(v1.GroupVersion.WithKind("Backup"))
	if err := c.List(ctx, &found); err != nil {
		return purge.Losses{}, err
	}
	var backups v1.BackupList
	err := runtime.DefaultUnstructuredConverter.FromUnstructured(found.UnstructuredContent(), &backups)
	return purge.Find(nil, backups.Items, &settings), err
}

// serviceDeployment is the prefix of the names of the service's pods.
const serviceDeployment = "wetdock-service"

func liveHolder(lease coordinationv1.LeaseSpec, now time.Time) string {
	if lease.HolderIdentity == nil || lease.RenewTime == nil || lease.LeaseDurationSeconds == nil ||
		now.Sub(lease.RenewTime.Time) > time.Duration(*lease.LeaseDurationSeconds)*time.Second {
		return ""
	}
	name, _, _ := strings.Cut(*lease.HolderIdentity, "_")
	return name
}

// CheckRemovable returns an error that says why the installation cannot be removed, or nil.
func (s Inventory) CheckRemovable() error {
	if len(s.clusters) == 0 {
		if s.outside != "" {
			return fmt.Errorf("a service still runs outside the host cluster, as %s; stop that wetdock serve first", s.outside)
		}
		return nil
	}
	var text strings.Builder
	text.WriteString("wetdock is not uninstalled while it has clusters; delete them first:")
	for _, c := range s.clusters[:min(len(s.clusters), maxListed)] {
		text.WriteString("\n  wetdock cluster delete " + c.Name)
		if c.Namespace != v1.DefaultProject {
			text.WriteString(" --project " + c.Namespace)
		}
		if c.DeletionTimestamp != nil {
			text.WriteString("  # is being deleted; wait for that")
		}
	}
	if more := len(s.clusters) - maxListed; more > 0 {
		fmt.Fprintf(&text, "\n  and %d more, which this lists: kubectl get clusters.wetdock.io --all-namespaces", more)
	}
	return errors.New(text.String())
}

// list returns no objects for a kind that the API does not serve, or no longer serves.
func list(
	ctx context.Context, c client.Reader, kind schema.GroupVersionKind, options ...client.ListOption,
) ([]metav1.PartialObjectMetadata, error) {
	all := &metav1.PartialObjectMetadataList{}
	all.SetGroupVersionKind(kind)
	if err := c.List(ctx, all, options...); err != nil && !meta.IsNoMatchError(err) && !apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("list each %s of the host cluster: %w", kind.Kind, err)
	}
	for i := range all.Items {
		all.Items[i].SetGroupVersionKind(kind)
	}
	return all.Items, nil
}
