//go:build linux

package pod

import (
	"cmp"
	"fmt"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/wetdock/wetdock/internal/installation"
	"github.com/wetdock/wetdock/internal/plane"
	"github.com/wetdock/wetdock/internal/plane/pod/member"
)

// imageAnnotation holds the image, pull policy and pull Secret that a pod was created with. Admission may have rewritten the spec.
const imageAnnotation = "wetdock.io/image"

// statefulSet returns a member's StatefulSet. It never restarts a pod for a new template, so a
// new release of the service stops no control plane.
func (b manifests) statefulSet(m int, replicas int32) *appsv1.StatefulSet {
	return &appsv1.StatefulSet{
		ObjectMeta: b.meta(memberName(m), "One member of the control plane: etcd, gateway, API server, controllers and scheduler."),
		Spec: appsv1.StatefulSetSpec{
			Replicas: &replicas, Selector: &metav1.LabelSelector{MatchLabels: b.memberLabels(m)}, ServiceName: memberName(m),
			UpdateStrategy:       appsv1.StatefulSetUpdateStrategy{Type: appsv1.OnDeleteStatefulSetStrategyType},
			PodManagementPolicy:  appsv1.ParallelPodManagement, // Otherwise a pod that is not ready would hold up a stop.
			RevisionHistoryLimit: new(int32(1)),
			Template: corev1.PodTemplateSpec{
				ObjectMeta: metav1.ObjectMeta{
					Labels: b.memberLabels(m), Annotations: map[string]string{imageAnnotation: b.imageAnnotationValue()},
				},
				Spec: b.podSpec(m),
			},
		},
	}
}

func (b manifests) podSpec(m int) corev1.PodSpec {
	user := new(int64(installation.User))
	apart := func(key string) corev1.PodAffinityTerm {
		return corev1.PodAffinityTerm{TopologyKey: key, LabelSelector: &metav1.LabelSelector{MatchLabels: b.planeLabels()}}
	}
	spec := corev1.PodSpec{
		AutomountServiceAccountToken: new(false), EnableServiceLinks: new(false),
		NodeSelector: map[string]string{corev1.LabelOSStable: "linux"},
		SecurityContext: &corev1.PodSecurityContext{
			RunAsNonRoot: new(true), RunAsUser: user, RunAsGroup: user,
			FSGroup: user, FSGroupChangePolicy: new(corev1.FSGroupChangeOnRootMismatch),
			SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
		},
		Affinity: &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{apart(corev1.LabelHostname)},
			PreferredDuringSchedulingIgnoredDuringExecution: []corev1.WeightedPodAffinityTerm{
				{Weight: 100, PodAffinityTerm: apart(corev1.LabelTopologyZone)},
			},
		}},
		Containers: []corev1.Container{b.container()},
	}
	if b.PullSecret != "" {
		spec.ImagePullSecrets = []corev1.LocalObjectReference{{Name: pullSecret}}
	}
	mount := func(name, path string, source corev1.VolumeSource) {
		spec.Volumes = append(spec.Volumes, corev1.Volume{Name: name, VolumeSource: source})
		spec.Containers[0].VolumeMounts = append(spec.Containers[0].VolumeMounts, corev1.VolumeMount{Name: name, MountPath: path})
	}
	mount("data", plane.DataDir, corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: memberName(m)}})
	mount("order", member.SecretDir, corev1.VolumeSource{
		Secret: &corev1.SecretVolumeSource{SecretName: memberName(m), DefaultMode: new(int32(0o440))},
	})
	mount("files", plane.FilesDir, corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{Medium: corev1.StorageMediumMemory}})
	mount("scratch", plane.ScratchDir, corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}})
	mount("programs", plane.BinariesDir, corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}})
	return spec
}

func (b manifests) container() corev1.Container {
	probe := func(path string, period, failures int32) *corev1.Probe {
		return &corev1.Probe{
			ProbeHandler:  corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Path: path, Port: intstr.FromInt32(installation.HealthPort)}},
			PeriodSeconds: period, TimeoutSeconds: 5, FailureThreshold: failures,
		}
	}
	amounts := func(cpu, memory string) corev1.ResourceList {
		return corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(cpu), corev1.ResourceMemory: resource.MustParse(memory)}
	}
	return corev1.Container{
		Name: installation.Member, Image: b.Image, ImagePullPolicy: b.pullPolicy(), Args: []string{"internal", "pod", installation.Member},
		Ports: []corev1.ContainerPort{
			{Name: "door", ContainerPort: installation.DoorPort},
			{Name: "control", ContainerPort: installation.ControlPort},
			{Name: "health", ContainerPort: installation.HealthPort},
		},
		Resources:      corev1.ResourceRequirements{Requests: amounts("100m", "384Mi"), Limits: amounts("4", "8Gi")},
		ReadinessProbe: probe("/readyz", 2, 2), LivenessProbe: probe("/healthz", 10, 12),
		TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
		SecurityContext: &corev1.SecurityContext{
			AllowPrivilegeEscalation: new(false), ReadOnlyRootFilesystem: new(true),
			Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
		},
	}
}

func (b manifests) pullPolicy() corev1.PullPolicy {
	return cmp.Or(corev1.PullPolicy(b.PullPolicy), corev1.PullIfNotPresent)
}

// imageChanged reports whether a pod that was created now would get another image, pull policy or pull Secret.
func (b manifests) imageChanged(pod *corev1.Pod) bool {
	return pod.Annotations[imageAnnotation] != b.imageAnnotationValue()
}

func (b manifests) imageAnnotationValue() string {
	return strings.TrimSpace(fmt.Sprint(b.Image, " ", b.pullPolicy(), " ", b.PullSecret))
}
