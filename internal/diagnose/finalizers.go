package diagnose

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// checkTerminating checks an object that is being deleted.
func (d *diagnosis) checkTerminating(s *Status, o Object) {
	s.wait("being deleted")
	if namespace, ok := o.(*corev1.Namespace); ok && d.checkNamespaceContent(s, namespace) {
		return
	}
	pod, isPod := o.(*corev1.Pod)
	if isPod && !isTerminated(pod) && pod.Spec.NodeName != "" && d.blockedByNode(s, pod) || len(o.GetFinalizers()) == 0 {
		return
	}
	r, finalizers := s.Object, o.GetFinalizers()
	f := Finding{
		Code: StuckOnFinalizer, since: o.GetDeletionTimestamp().Time, extraGrace: d.graceOrCloud(graceBrief),
		Message: fmt.Sprintf("%s%s is being deleted, but no controller removes its finalizer %s",
			r, inNamespace(r.Namespace), joinFirstFew(finalizers)),
		Remedy: "Start the controller that owns the finalizer. " +
			"Only if that is gone for good, and what it would clean up may stay behind, remove the finalizer: " +
			d.command(r.Namespace, "edit %s", r.arg()),
	}
	switch {
	case slices.Contains(finalizers, "kubernetes.io/pvc-protection"):
		users := filter(d.usersOf(r), func(pod *corev1.Pod) bool { return !deleted(pod) && pod.Spec.NodeName != "" })
		if len(users) == 0 {
			f.extraGrace = graceMinutes
			break
		}
		f.Message = fmt.Sprintf("%s is being deleted, but its finalizer kubernetes.io/pvc-protection keeps it while pod %s uses it",
			r, joinFirstFew(each(users, (*corev1.Pod).GetName)))
		f.Remedy = "Stop the pods that use the claim. Its data may go with it."
	case !slices.ContainsFunc(finalizers, func(name string) bool {
		return name != metav1.FinalizerDeleteDependents && !containsAny(name, "kubernetes.io/", "wetdock.io/")
	}):
		f.extraGrace = max(f.extraGrace, graceMinutes) // Their controllers exist, and wait for something else to be deleted.
	}
	d.addFinding(s, f)
}

var remainingResource = regexp.MustCompile(`(\S+) has \d+ resource instances`)

// checkNamespaceContent checks what is left in a namespace that is being deleted, and reports whether it found anything.
func (d *diagnosis) checkNamespaceContent(s *Status, namespace *corev1.Namespace) bool {
	s.wait("being deleted, and nothing new can be created in it")
	kinds, err := d.view.Kinds()
	d.known("what is left in namespace "+namespace.Name, err)
	var problems []string
	for _, c := range namespace.Status.Conditions {
		if c.Status != corev1.ConditionTrue {
			continue
		}
		problems = append(problems, c.Message)
		if c.Type == corev1.NamespaceDeletionDiscoveryFailure {
			s.addChildren(d.unavailableAPIs()...)
		}
		for _, m := range remainingResource.FindAllStringSubmatch(c.Message, -1) {
			resource, group, _ := strings.Cut(m[1], ".")
			if kind, ok := find(kinds, func(k Kind) bool { return k.Resource == resource && k.Group == group }); ok {
				objects, _ := list[Object](d, kind.GroupKind, namespace.Name)
				for _, o := range filter(objects, deleted) {
					s.addChildren(d.checkObject(kind.GroupKind, o))
				}
			}
		}
	}
	if len(s.Children) == 0 && len(problems) > 0 {
		d.addFinding(s, Finding{
			Code: StuckOnFinalizer, since: namespace.DeletionTimestamp.Time, extraGrace: d.graceOrCloud(graceSlowStart), Evidence: problems,
			Message: "the namespace is being deleted, but cannot be emptied",
			Remedy:  "See: " + d.command("", "describe namespace/%s", namespace.Name),
		})
	}
	return len(problems) > 0
}
