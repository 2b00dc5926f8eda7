//go:build linux

package pod

import (
	"cmp"
	"fmt"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	policyv1 "k8s.io/api/policy/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/installation"
)

const (
	// planeManagerRole gives the service its permissions in a plane's namespace.
	planeManagerRole = "wetdock-plane-keeper"
	// defaultVolume holds an etcd of the default quota, with its copy during a restore.
	defaultVolume = "8Gi"
)

// manifests builds the objects that a plane has in the host cluster.
type manifests struct {
	installation.Options
	serviceID, id string
}

func memberName(m int) string { return fmt.Sprint("member-", m) }

func (b manifests) planeLabels() map[string]string {
	labels := installation.Labels(installation.Member)
	labels[installation.PlaneLabel] = b.id
	return labels
}

func (b manifests) memberLabels(m int) map[string]string {
	labels := b.planeLabels()
	labels[installation.MemberLabel] = strconv.Itoa(m)
	return labels
}

func (b manifests) meta(name, description string) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Namespace: installation.PlaneNamespace(b.id), Name: name,
		Labels:      map[string]string{v1.ManagedByLabel: installation.Name, installation.PlaneLabel: b.id},
		Annotations: map[string]string{v1.DescriptionAnnotation: description},
	}
}

func (b manifests) namespace() *corev1.Namespace {
	meta := b.meta(installation.PlaneNamespace(b.id),
		"The control plane of the Cluster with this id, and all its data. It goes when the Cluster does.")
	meta.Namespace = ""
	meta.Labels[installation.OwnerLabel] = b.serviceID
	meta.Labels["pod-security.kubernetes.io/enforce"] = "restricted"
	return &corev1.Namespace{ObjectMeta: meta}
}

func (b manifests) roleBinding() *rbacv1.RoleBinding {
	return &rbacv1.RoleBinding{
		ObjectMeta: b.meta(planeManagerRole, "Lets the service look after this control plane."),
		RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: planeManagerRole},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: installation.Namespace, Name: installation.ServiceAccount}},
	}
}

func (b manifests) networkPolicy() *networkingv1.NetworkPolicy {
	on := func(port int32) []networkingv1.NetworkPolicyPort {
		return []networkingv1.NetworkPolicyPort{{Port: new(intstr.FromInt32(port))}}
	}
	system := func(component string) networkingv1.NetworkPolicyPeer {
		return networkingv1.NetworkPolicyPeer{
			NamespaceSelector: &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: installation.Namespace}},
			PodSelector:       &metav1.LabelSelector{MatchLabels: installation.Labels(component)},
		}
	}
	own := networkingv1.NetworkPolicyPeer{PodSelector: &metav1.LabelSelector{MatchLabels: b.planeLabels()}}
	return &networkingv1.NetworkPolicy{
		ObjectMeta: b.meta("walls", "Keeps the control plane from dialling anything but its own members. "+
			"Without it, a tenant's admin may reach the host cluster's network."),
		Spec: networkingv1.NetworkPolicySpec{
			PolicyTypes: []networkingv1.PolicyType{networkingv1.PolicyTypeIngress, networkingv1.PolicyTypeEgress},
			Ingress: []networkingv1.NetworkPolicyIngressRule{
				{
					From:  []networkingv1.NetworkPolicyPeer{system(installation.FrontDoor), system(installation.Service)},
					Ports: on(installation.DoorPort),
				},
				{From: []networkingv1.NetworkPolicyPeer{system(installation.Service), own}, Ports: on(installation.ControlPort)},
			},
			Egress: []networkingv1.NetworkPolicyEgressRule{{To: []networkingv1.NetworkPolicyPeer{own}, Ports: on(installation.ControlPort)}},
		},
	}
}

// disruptionBudget allows draining a single member too: the cluster's owner has chosen to accept a restart.
func (b manifests) disruptionBudget(members int) *policyv1.PodDisruptionBudget {
	return &policyv1.PodDisruptionBudget{
		ObjectMeta: b.meta("members", "Lets a drain take only one member at a time."),
		Spec: policyv1.PodDisruptionBudgetSpec{
			Selector: &metav1.LabelSelector{MatchLabels: b.planeLabels()}, MinAvailable: new(intstr.FromInt(members - 1)),
			UnhealthyPodEvictionPolicy: new(policyv1.AlwaysAllow),
		},
	}
}

func (b manifests) service(m int) *corev1.Service {
	return &corev1.Service{
		ObjectMeta: b.meta(memberName(m), "The address at which the other members reach this one's etcd."),
		Spec: corev1.ServiceSpec{
			Selector: b.memberLabels(m),
			Ports: []corev1.ServicePort{
				{Name: "control", Port: installation.ControlPort, TargetPort: intstr.FromInt32(installation.ControlPort)},
			},
			PublishNotReadyAddresses: true, // No member is ready before the members have reached each other.
		},
	}
}

func (b manifests) claim(m int) *corev1.PersistentVolumeClaim {
	claim := &corev1.PersistentVolumeClaim{
		ObjectMeta: b.meta(memberName(m), "A member's copy of all the cluster's objects."),
		Spec: corev1.PersistentVolumeClaimSpec{
			AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
			Resources: corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{
				corev1.ResourceStorage: resource.MustParse(cmp.Or(b.VolumeSize, defaultVolume)),
			}},
		},
	}
	if b.StorageClass != "" {
		claim.Spec.StorageClassName = &b.StorageClass
	}
	return claim
}
