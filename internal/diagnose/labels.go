package diagnose

import (
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

type label struct{ key, value string }

// labelIndex keeps the matching of many selectors linear.
type labelIndex[T any] struct {
	all      []T
	byLabel  map[label][]T
	labelsOf func(T) map[string]string
}

func indexLabels[T any](items []T, labelsOf func(T) map[string]string) labelIndex[T] {
	x := labelIndex[T]{all: items, byLabel: map[label][]T{}, labelsOf: labelsOf}
	for _, item := range items {
		for key, value := range labelsOf(item) {
			x.byLabel[label{key, value}] = append(x.byLabel[label{key, value}], item)
		}
	}
	return x
}

func (x labelIndex[T]) matching(selector map[string]string) []T {
	fewest := x.all
	for key, value := range selector {
		if items := x.byLabel[label{key, value}]; len(items) < len(fewest) {
			fewest = items
		}
	}
	return filter(fewest, func(item T) bool { return selects(selector, x.labelsOf(item)) })
}

func selects(selector, labels map[string]string) bool {
	for key, want := range selector {
		if value, ok := labels[key]; !ok || value != want {
			return false
		}
	}
	return true
}

func (d *diagnosis) podsByLabel(namespace string) (labelIndex[*corev1.Pod], bool) {
	type key struct{ namespace string }
	pods, ok := list[*corev1.Pod](d, podKind, namespace)
	return once(d, key{namespace}, func() labelIndex[*corev1.Pod] { return indexLabels(pods, (*corev1.Pod).GetLabels) }), ok
}

var workloadKinds = []schema.GroupKind{deploymentKind, statefulSetKind, daemonSetKind, replicaSetKind, jobKind}

// workload is an object that creates pods, or a standalone pod.
type workload struct {
	Ref
	object       Object // nil if it is of another kind, or cannot be read
	labels       map[string]string
	spec         *corev1.PodSpec
	scaledToZero bool // it is scaled to zero pods
}

func asWorkload(kind schema.GroupKind, o Object) workload {
	w := workload{Ref: refOf(kind, o), object: o}
	var template *corev1.PodTemplateSpec
	switch o := o.(type) {
	case *appsv1.Deployment:
		template = &o.Spec.Template
		w.scaledToZero = replicas(o.Spec.Replicas) == 0
	case *appsv1.StatefulSet:
		template = &o.Spec.Template
		w.scaledToZero = replicas(o.Spec.Replicas) == 0
	case *appsv1.ReplicaSet:
		template = &o.Spec.Template
		w.scaledToZero = replicas(o.Spec.Replicas) == 0
	case *appsv1.DaemonSet:
		template = &o.Spec.Template
		w.scaledToZero = o.Status.ObservedGeneration >= o.Generation && o.Status.DesiredNumberScheduled == 0
	case *batchv1.Job:
		template = &o.Spec.Template
	case *corev1.Pod:
		template = &corev1.PodTemplateSpec{ObjectMeta: o.ObjectMeta, Spec: o.Spec}
	}
	w.labels, w.spec = template.Labels, &template.Spec
	return w
}

func replicas(n *int32) int32 {
	if n == nil {
		return 1
	}
	return *n
}

// workloadOf follows a pod's owners up to the object that users edit.
func (d *diagnosis) workloadOf(pod *corev1.Pod) workload {
	w := workload{Ref: refOf(podKind, pod), object: pod, labels: pod.Labels, spec: &pod.Spec}
	for range 2 { // At most a ReplicaSet and its Deployment.
		owner, ok := controllerOf(w.object)
		if !ok || owner.Kind == nodeKind.Kind || owner.GroupKind() == cronJobKind {
			break
		}
		if _, known := find(workloadKinds, func(k schema.GroupKind) bool { return k == owner.GroupKind() }); !known {
			return workload{Ref: owner, labels: w.labels, spec: w.spec}
		}
		o, is := get[Object](d, owner)
		if is != present {
			return workload{Ref: owner, labels: w.labels, spec: w.spec}
		}
		w = asWorkload(owner.GroupKind(), o)
	}
	return w
}

// servers returns the workloads of a namespace whose pods are meant to keep running, by their pods' labels.
func (d *diagnosis) servers(namespace string) labelIndex[workload] {
	type key struct{ namespace string }
	return once(d, key{namespace}, func() labelIndex[workload] {
		var all []workload
		for _, kind := range []schema.GroupKind{deploymentKind, statefulSetKind, daemonSetKind, replicaSetKind, podKind} {
			objects, _ := list[Object](d, kind, namespace)
			for _, o := range objects {
				owner, _ := controllerOf(o)
				_, covered := find(workloadKinds, func(k schema.GroupKind) bool { return k == owner.GroupKind() })
				if pod, isPod := o.(*corev1.Pod); !covered && !deleted(o) && (!isPod || !isTerminated(pod)) {
					all = append(all, asWorkload(kind, o))
				}
			}
		}
		return indexLabels(all, func(w workload) map[string]string { return w.labels })
	})
}
