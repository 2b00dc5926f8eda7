package project

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/auth/rbac"
	"github.com/wetdock/wetdock/internal/installation"
	"github.com/wetdock/wetdock/internal/wire/users"
)

// Subject returns a user's identity as the management API's RBAC sees it.
func (r *Reconciler) Subject(who users.User) users.User {
	if r.Installation != "" {
		return rbac.Subject(who)
	}
	return users.User{Name: who.Name, Groups: append([]string{"system:authenticated"}, who.Groups...)}
}

// owns reports whether wetdock may populate and delete the namespace. That is never true of a host cluster's default namespace.
func (r *Reconciler) owns(namespace *corev1.Namespace) bool {
	return r.Installation == "" || namespace.Labels[Label] == namespace.Name && namespace.Name != v1.DefaultProject
}

// label marks a namespace as a project's, which protects it from deletion. In a host cluster it also sets the
// restricted pod security level, because no pod belongs there, least of all a privileged one.
func (r *Reconciler) label(namespace *corev1.Namespace) {
	metav1.SetMetaDataLabel(&namespace.ObjectMeta, Label, namespace.Name)
	if r.Installation != "" {
		metav1.SetMetaDataLabel(&namespace.ObjectMeta, installation.OwnerLabel, r.Installation)
		metav1.SetMetaDataLabel(&namespace.ObjectMeta, "pod-security.kubernetes.io/enforce", "restricted")
	}
}

func nameTakenMessage(project string) string {
	return fmt.Sprintf("the host cluster has a namespace %s of its own, which wetdock leaves alone; run wetdock project delete %[1]s, and choose another name", project)
}

// WhyNoMembers explains why a project cannot have members. It returns "" if the project can.
func (r *Reconciler) WhyNoMembers(ctx context.Context, project string) (why string, err error) {
	if r.Installation == "" {
		return "", nil
	}
	if project == v1.DefaultProject {
		return "the project default shares its namespace with the host cluster, so it is the operator's alone; make another with wetdock project create", nil
	}
	namespace := &corev1.Namespace{}
	if err := r.Management.APIReader.Get(ctx, client.ObjectKey{Name: project}, namespace); err != nil || r.owns(namespace) {
		return "", err
	}
	return nameTakenMessage(project), nil
}

// ensureProxyRoles lets the management proxy act in a project. Its identities have no rights outside projects.
func (r *Reconciler) ensureProxyRoles(ctx context.Context, project string) error {
	if r.Installation == "" {
		return nil
	}
	for _, role := range rbac.ProxyRoles {
		want := rbac.ProxyBinding(project, role)
		err := r.Management.Get(ctx, client.ObjectKeyFromObject(want), &rbacv1.RoleBinding{})
		if apierrors.IsNotFound(err) {
			err = client.IgnoreAlreadyExists(r.Management.Create(ctx, want))
		}
		if err != nil {
			return err
		}
	}
	return nil
}
