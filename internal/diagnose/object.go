package diagnose

import (
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// checkObject checks an object of any kind.
func (d *diagnosis) checkObject(kind schema.GroupKind, o Object) *Status {
	return d.status(refOf(kind, o), func(s *Status) {
		if deleted(o) {
			d.checkTerminating(s, o)
			return
		}
		switch o := o.(type) {
		case *networkingv1.Ingress:
			d.checkIngress(s, o)
		case *corev1.Service:
			d.checkService(s, o)
		case *appsv1.Deployment:
			d.checkDeployment(s, o)
		case *appsv1.ReplicaSet:
			d.checkReplicaSet(s, o)
		case *appsv1.StatefulSet:
			d.checkStatefulSet(s, o)
		case *appsv1.DaemonSet:
			d.checkDaemonSet(s, o)
		case *batchv1.CronJob:
			d.checkCronJob(s, o)
		case *batchv1.Job:
			d.checkJob(s, o)
		case *corev1.Pod:
			d.checkPod(s, o)
		case *corev1.PersistentVolumeClaim:
			d.checkClaim(s, o)
		case *corev1.Node:
			d.checkNode(s, o)
		case *unstructured.Unstructured:
			d.checkResource(s, o)
		default:
			s.note("exists")
			if kind == validatingKind || kind == mutatingKind {
				d.checkWebhooks(s, o)
			}
		}
	})
}
