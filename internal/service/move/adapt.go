//go:build linux

package move

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/auth/rbac"
	"github.com/wetdock/wetdock/internal/wire/users"
)

// Adapt edits a backup's objects for an installation. It returns the objects to keep, and notes on what is left behind.
func Adapt(found []client.Object, fromInstallation bool) (kept []client.Object, notes []string) {
	namespaces := map[string]bool{"": true, v1.SystemNamespace: true}
	clusters := map[string]bool{}
	for _, o := range found {
		if o.GetDeletionTimestamp() != nil || !namespaces[o.GetNamespace()] {
			continue
		}
		if id := o.GetLabels()[v1.ClusterIDLabel]; id != "" && o.GetNamespace() != "" && !clusters[id] {
			continue
		}
		keep, note := true, ""
		switch o := o.(type) {
		case *v1.Project:
			namespaces[o.Name] = true
		case *corev1.Namespace:
			keep = namespaces[o.Name] && o.Name != v1.SystemNamespace
		case *v1.AddressPool:
			note = adaptPool(o)
		case *v1.Cluster:
			clusters[o.Status.ID] = true
			note = adaptCluster(o)
		case *v1.Machine:
			keep = o.Spec.Type != v1.MachineLocal
		case *v1.Volume:
			keep = o.Spec.MachineType != v1.MachineLocal
		case *rbacv1.RoleBinding:
			keep, note = adaptBinding(o, fromInstallation)
		case *corev1.Secret:
			keep = adaptSecret(o)
		}
		if keep {
			kept = append(kept, o)
		}
		if note != "" {
			notes = append(notes, note)
		}
	}
	return kept, notes
}

func adaptPool(p *v1.AddressPool) (note string) {
	if p.Spec.Type == v1.External && p.Status.Used > 0 {
		return fmt.Sprintf("the addresses of the pool %s (%s) work only if they are free on a network of the edges' nodes", p.Name, p.Spec.Range)
	}
	return ""
}

func adaptCluster(c *v1.Cluster) (note string) {
	if c.Spec.Nodes > 0 {
		note = fmt.Sprintf("cluster %s loses its %d local machines, with their volumes", c.Name, c.Spec.Nodes)
	}
	c.Spec.Nodes = 0
	c.Spec.LocalMachines = v1.LocalMachines{}
	if accepted := c.Status.Accepted; accepted != nil {
		accepted.Nodes, accepted.LocalMachines = 0, v1.LocalMachines{}
	}
	c.Status.LocalNodes = 0
	c.Status.Conditions = nil
	return note
}

func adaptBinding(b *rbacv1.RoleBinding, fromInstallation bool) (keep bool, note string) {
	if !slices.ContainsFunc(users.Roles, func(r users.Role) bool { return r.ClusterRole() == b.RoleRef.Name }) {
		return false, ""
	}
	if fromInstallation {
		return true, ""
	}
	b.Subjects = slices.DeleteFunc(b.Subjects, func(s rbacv1.Subject) bool { return s.Kind != rbacv1.UserKind })
	if len(b.Subjects) > 0 && b.Namespace == v1.DefaultProject {
		return false, fmt.Sprintf("%q loses the role in the project default, which in an installation is the operator's alone",
			b.Subjects[0].Name)
	}
	for i := range b.Subjects {
		b.Subjects[i].Name = rbac.Subject(users.User{Name: b.Subjects[i].Name}).Name
	}
	return len(b.Subjects) > 0, ""
}

func adaptSecret(s *corev1.Secret) (keep bool) {
	if s.Namespace == v1.DefaultProject { // In the default namespace, only this label marks a Secret as wetdock's.
		metav1.SetMetaDataLabel(&s.ObjectMeta, v1.ClusterLabel, s.Labels[v1.ClusterLabel])
	}
	return s.Type != corev1.SecretTypeServiceAccountToken
}
