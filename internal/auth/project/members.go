package project

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/auth/rbac"
	"github.com/wetdock/wetdock/internal/wire/userapi"
	"github.com/wetdock/wetdock/internal/wire/users"
)

const grantedByAnnotation = "wetdock.io/granted-by"

// ForUser lists the projects in which a user has a role, sorted by name.
func ForUser(ctx context.Context, from client.Reader, who users.User) (userapi.Projects, error) {
	all := userapi.Projects{User: who.Name, Operator: who.IsOperator(), Items: []userapi.ProjectInfo{}}
	var projects v1.ProjectList
	var bindings rbacv1.RoleBindingList
	if err := from.List(ctx, &projects); err != nil {
		return all, err
	}
	if err := from.List(ctx, &bindings); err != nil {
		return all, err
	}
	roles := rolesOf(who, bindings.Items)
	for _, p := range projects.Items {
		role := roles[p.Name]
		if all.Operator {
			role = users.Admin
		}
		if role != "" {
			p.SetGroupVersionKind(v1.GroupVersion.WithKind("Project"))
			p.ManagedFields = nil
			all.Items = append(all.Items, userapi.ProjectInfo{Project: p, Role: role})
		}
	}
	slices.SortFunc(all.Items, func(a, b userapi.ProjectInfo) int { return cmp.Compare(a.Name, b.Name) })
	return all, nil
}

// rolesOf returns the user's highest role in each project.
func rolesOf(who users.User, bindings []rbacv1.RoleBinding) map[string]users.Role {
	isUser := func(s rbacv1.Subject) bool {
		return s.Kind == rbacv1.UserKind && rbac.NameOf(s.Name) == who.Name ||
			s.Kind == rbacv1.GroupKind && (s.Name == "system:authenticated" || slices.Contains(who.Groups, s.Name))
	}
	roles := map[string]users.Role{}
	for i := range bindings {
		b := &bindings[i]
		if role := roleIn(b); role != "" && role.Covers(roles[b.Namespace]) && slices.ContainsFunc(b.Subjects, isUser) {
			roles[b.Namespace] = role
		}
	}
	return roles
}

// roleIn returns the project role that a binding grants, or "" for any other binding.
func roleIn(b *rbacv1.RoleBinding) users.Role {
	for _, role := range users.Roles {
		if b.RoleRef.Kind == "ClusterRole" && b.RoleRef.Name == role.ClusterRole() {
			return role
		}
	}
	return ""
}

// Members lists the users who have a role in a project.
func Members(ctx context.Context, from client.Reader, project string) ([]userapi.Member, error) {
	var bindings rbacv1.RoleBindingList
	err := from.List(ctx, &bindings, client.InNamespace(project))
	members := []userapi.Member{}
	for i := range bindings.Items {
		b := &bindings.Items[i]
		for _, s := range b.Subjects {
			if role := roleIn(b); role != "" && s.Kind == rbacv1.UserKind {
				members = append(members, userapi.Member{
					User: rbac.NameOf(s.Name), Role: role, GrantedBy: b.Annotations[grantedByAnnotation],
				})
			}
		}
	}
	slices.SortFunc(members, func(a, b userapi.Member) int { return cmp.Or(cmp.Compare(a.User, b.User), cmp.Compare(a.Role, b.Role)) })
	return members, err
}

// Grant gives a user one role. It removes any earlier role first, so that a failure never leaves more rights than intended.
func (r *Reconciler) Grant(ctx context.Context, project string, m userapi.Member) error {
	r.grantMu.Lock()
	defer r.grantMu.Unlock()
	isOtherRole := func(b *rbacv1.RoleBinding) bool { return roleIn(b) != "" && roleIn(b) != m.Role }
	if _, err := r.unbind(ctx, project, m.User, isOtherRole); err != nil {
		return err
	}
	digest := sha256.Sum256([]byte(m.User))
	return client.IgnoreAlreadyExists(r.Management.Create(ctx, &rbacv1.RoleBinding{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: project, Name: fmt.Sprintf("%s-%x", m.Role, digest[:16]),
			Annotations: map[string]string{grantedByAnnotation: m.GrantedBy},
		},
		RoleRef:  rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: m.Role.ClusterRole()},
		Subjects: []rbacv1.Subject{{APIGroup: rbacv1.GroupName, Kind: rbacv1.UserKind, Name: r.Subject(users.User{Name: m.User}).Name}},
	}))
}

// Revoke removes a user from every binding of the project, and reports whether any binding named the user.
func (r *Reconciler) Revoke(ctx context.Context, project, user string) (bool, error) {
	r.grantMu.Lock()
	defer r.grantMu.Unlock()
	return r.unbind(ctx, project, user, func(*rbacv1.RoleBinding) bool { return true })
}

func (r *Reconciler) unbind(ctx context.Context, project, user string, match func(*rbacv1.RoleBinding) bool) (found bool, err error) {
	var bindings rbacv1.RoleBindingList
	if err := r.Management.APIReader.List(ctx, &bindings, client.InNamespace(project)); err != nil {
		return false, err
	}
	isUser := func(s rbacv1.Subject) bool { return s.Kind == rbacv1.UserKind && rbac.NameOf(s.Name) == user }
	for i := range bindings.Items {
		b := &bindings.Items[i]
		if !match(b) || !slices.ContainsFunc(b.Subjects, isUser) {
			continue
		}
		found = true
		b.Subjects = slices.DeleteFunc(b.Subjects, isUser)
		if len(b.Subjects) == 0 {
			err = r.Management.Delete(ctx, b)
		} else {
			err = r.Management.Update(ctx, b)
		}
		if client.IgnoreNotFound(err) != nil {
			return found, err
		}
	}
	return found, nil
}
