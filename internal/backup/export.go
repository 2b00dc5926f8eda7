package backup

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"strings"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/auth/project"
	"github.com/wetdock/wetdock/internal/backup/archive"
	"github.com/wetdock/wetdock/internal/backup/store"
	"github.com/wetdock/wetdock/internal/installation"
)

const exportFormat = 1

// ManagementKinds are the kinds of wetdock.io that make up the management data, with owners before what they own.
// Backup is not among them, because Backup objects are recreated from their files.
var ManagementKinds = []string{"Project", "AddressPool", "Cluster", "Machine", "Volume", "LoadBalancer", "FirewallRule", "Removal"}

// export replaces the etcd snapshot in a backup of an installation, whose etcd belongs to the host cluster.
type export struct {
	Format int                         `json:"format"`
	Items  []unstructured.Unstructured `json:"items"`
}

// IsExport reports whether a backup is of an installation's management data, which has no API server and so no version.
func IsExport(manifest archive.Manifest) bool {
	return manifest.ServiceState != nil && manifest.Version == ""
}

// takeExport stores an installation's objects and identity.
func (m *Manager) takeExport(ctx context.Context, b *v1.Backup, to store.Store, key archive.Key) error {
	items, err := listForExport(ctx, m.Management.APIReader)
	if err != nil {
		return err
	}
	content, err := json.Marshal(export{exportFormat, items})
	if err != nil {
		return err
	}
	manifest := archive.Manifest{
		File: fileOf(b).String(), Taken: m.Clock.Now().UTC(), Reason: b.Spec.Reason, Cluster: b.Spec.Cluster,
		ID: m.ServiceID, Size: int64(len(content)),
	}
	manifest.ServiceState, manifest.Keyring, err = m.Platform.identity(ctx)
	if err != nil {
		return err
	}
	sum := sha256.Sum256(content)
	return to.Put(ctx, manifest.File, func(w io.Writer) error {
		return archive.Write(w, key, manifest, bytes.NewReader(append(content, sum[:]...)))
	})
}

// listForExport lists wetdock's objects in a host cluster. It lists Secrets after Clusters, because a cluster's keys are saved first.
func listForExport(ctx context.Context, from client.Reader) (all []unstructured.Unstructured, err error) {
	add := func(kind schema.GroupVersionKind, wanted func(*unstructured.Unstructured) bool, options ...client.ListOption) {
		if err != nil {
			return
		}
		var list unstructured.UnstructuredList
		list.SetGroupVersionKind(kind)
		err = from.List(ctx, &list, options...)
		if err != nil {
			err = fmt.Errorf("list each %s of the host cluster: %w", kind.Kind, err)
		}
		for _, o := range list.Items {
			if wanted == nil || wanted(&o) {
				o.SetResourceVersion("")
				if kind.Kind != "Cluster" { // A Cluster's managed fields record what its cluster file manages.
					o.SetManagedFields(nil)
				}
				all = append(all, o)
			}
		}
	}
	for _, kind := range ManagementKinds {
		add(v1.GroupVersion.WithKind(kind), nil)
	}
	var projects []string
	add(corev1.SchemeGroupVersion.WithKind("Namespace"), func(o *unstructured.Unstructured) bool {
		if o.GetName() == v1.DefaultProject {
			return true
		}
		isProject := o.GetLabels()[project.Label] == o.GetName()
		if isProject {
			projects = append(projects, o.GetName())
		}
		return isProject
	})
	secrets := corev1.SchemeGroupVersion.WithKind("Secret")
	for _, name := range projects {
		add(rbacv1.SchemeGroupVersion.WithKind("RoleBinding"), nil, client.InNamespace(name))
		add(secrets, nil, client.InNamespace(name))
	}
	// These two namespaces also hold Secrets of the host cluster's users, and of Helm. The identity is in the manifest.
	add(secrets, nil, client.InNamespace(v1.DefaultProject), client.HasLabels{v1.ClusterLabel})
	add(secrets, func(o *unstructured.Unstructured) bool {
		kind, _, _ := unstructured.NestedString(o.Object, "type")
		return strings.HasPrefix(kind, v1.GroupVersion.Group+"/") && o.GetName() != installation.IdentitySecret
	}, client.InNamespace(v1.SystemNamespace))
	return all, err
}

// ReadExport returns the objects in a backup of an installation's management data, in the order in which to create them.
func ReadExport(file *archive.Reader, scheme *runtime.Scheme) ([]client.Object, error) {
	content, err := io.ReadAll(file)
	if err != nil {
		return nil, err
	}
	var e export
	err = json.Unmarshal(content[:len(content)-sha256.Size], &e)
	if e.Format > exportFormat {
		return nil, fmt.Errorf("its objects have format %d, and this wetdock knows only %d; run the newer wetdock that wrote it", e.Format, exportFormat)
	} else if err != nil {
		return nil, archive.ErrDamaged // The decoder's error might quote a Secret.
	}
	all := make([]client.Object, len(e.Items))
	for i, item := range e.Items {
		o, err := scheme.New(item.GroupVersionKind())
		if err == nil {
			err = runtime.DefaultUnstructuredConverter.FromUnstructured(item.Object, o)
		}
		if err != nil {
			return nil, fmt.Errorf("the %s %s: %w", item.GetKind(), item.GetName(), err)
		}
		all[i] = o.(client.Object)
	}
	return all, nil
}
