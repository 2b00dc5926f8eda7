package diagnose

import (
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// object judges an object of any kind.
func (p *pass) object(kind schema.GroupKind, o Object) *Status {
	return p.status(refOf(kind, o), func(s *Status) {
		if deleted(o) {
			p.terminating(s, o)
			return
		}
		switch o := o.(type) {
		case *networkingv1.Ingress:
			p.ingress(s, o)
		case *corev1.Service:
			p.service(s, o)
		case *appsv1.Deployment:
			p.deployment(s, o)
		case *appsv1.ReplicaSet:
			p.replicaSet(s, o)
		case *appsv1.StatefulSet:
			p.statefulSet(s, o)
		case *appsv1.DaemonSet:
			p.daemonSet(s, o)
		case *batchv1.CronJob:
			p.cronJob(s, o)
		case *batchv1.Job:
			p.job(s, o)
		case *corev1.Pod:
			p.pod(s, o)
		case *corev1.PersistentVolumeClaim:
			p.claim(s, o)
		case *corev1.Node:
			p.node(s, o)
		case *unstructured.Unstructured:
			p.resource(s, o)
		default:
			s.note("exists")
			if kind == validatingKind || kind == mutatingKind {
				p.webhooks(s, o)
			}
		}
	})
}
