//go:build linux

package move

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/wire/users"
)

func TestAdapt(t *testing.T) {
	in := func(namespace, name, clusterID string) metav1.ObjectMeta {
		return metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: map[string]string{v1.ClusterIDLabel: clusterID}}
	}
	member := func(project string) *rbacv1.RoleBinding {
		return &rbacv1.RoleBinding{
			ObjectMeta: in(project, "ann", ""), RoleRef: rbacv1.RoleRef{Name: users.Member.ClusterRole()},
			Subjects: []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: "ann"}},
		}
	}
	web := &v1.Cluster{ObjectMeta: in("shop", "web", ""), Spec: v1.ClusterSpec{
		Nodes: 2,
	}, Status: v1.ClusterStatus{ID: "web", Accepted: &v1.ClusterSpec{Nodes: 2}}}
	going := &v1.Cluster{ObjectMeta: in("shop", "going", ""), Status: v1.ClusterStatus{ID: "going"}}
	going.DeletionTimestamp = new(metav1.Now())
	binding, login := member("shop"), &corev1.Secret{ObjectMeta: in("default", "login", "")}

	kept, notes := Adapt([]client.Object{
		&v1.Project{ObjectMeta: in("", "default", "")}, &v1.Project{ObjectMeta: in("", "shop", "")}, web, going,
		&v1.Machine{ObjectMeta: in("shop", "local", "web"), Spec: v1.MachineSpec{Type: v1.MachineLocal}},
		&v1.Machine{ObjectMeta: in("shop", "joined", "web"), Spec: v1.MachineSpec{Type: v1.MachineJoined}},
		&v1.Volume{ObjectMeta: in("shop", "on-local", ""), Spec: v1.VolumeSpec{MachineType: v1.MachineLocal}},
		&v1.Volume{ObjectMeta: in("shop", "on-joined", ""), Spec: v1.VolumeSpec{MachineType: v1.MachineJoined}},
		&v1.Removal{ObjectMeta: in("", "order", "going")},
		&corev1.Namespace{ObjectMeta: in("", "kube-system", "")}, member("default"), binding, login,
		&corev1.Secret{ObjectMeta: in(v1.SystemNamespace, "keys-web", "web")},
		&corev1.Secret{ObjectMeta: in(v1.SystemNamespace, "keys-going", "going")},
		&corev1.Secret{ObjectMeta: in("shop", "token", ""), Type: corev1.SecretTypeServiceAccountToken},
		&corev1.Secret{ObjectMeta: in("kube-system", "other", "")},
	}, false)

	var names []string
	for _, o := range kept {
		names = append(names, o.GetName())
	}
	if want := strings.Fields("default shop web joined on-joined order ann login keys-web"); !slices.Equal(names, want) {
		t.Errorf("it keeps %v, want %v", names, want)
	}
	if web.Spec.Nodes+web.Status.Accepted.Nodes != 0 || binding.Subjects[0].Name != "wetdock:user:ann" ||
		!metav1.HasLabel(login.ObjectMeta, v1.ClusterLabel) {
		t.Errorf("not fit for an installation: %+v, %+v, %+v", web.Spec, binding.Subjects, login.Labels)
	}
	if text := fmt.Sprint(notes); len(notes) != 2 ||
		!strings.Contains(text, "web loses its 2 local") || !strings.Contains(text, `"ann" loses`) {
		t.Errorf("it notes %q", notes)
	}
}
