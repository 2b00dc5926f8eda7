package diagnose

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// terminating judges an object that is being deleted.
func (p *pass) terminating(s *Status, o Object) {
	s.wait("being deleted")
	if namespace, ok := o.(*corev1.Namespace); ok && p.namespaceContent(s, namespace) {
		return
	}
	pod, isPod := o.(*corev1.Pod)
	if isPod && !ended(pod) && pod.Spec.NodeName != "" && p.nodeFails(s, pod) || len(o.GetFinalizers()) == 0 {
		return
	}
	r, finalizers := s.Object, o.GetFinalizers()
	f := Finding{
		Code: StuckOnFinalizer, since: o.GetDeletionTimestamp().Time, patience: p.orOnCloud(brief),
		Message: fmt.Sprintf("%s%s is being deleted, but no controller removes its finalizer %s", r, within(r.Namespace), some(finalizers)),
		Remedy: "Start the controller that owns the finalizer. Only if that is gone for good, and what it would clean up may stay behind, remove the finalizer: " +
			p.command(r.Namespace, "edit %s", r.arg()),
	}
	switch {
	case slices.Contains(finalizers, "kubernetes.io/pvc-protection"):
		users := filter(p.usersOf(r), func(pod *corev1.Pod) bool { return !deleted(pod) && pod.Spec.NodeName != "" })
		if len(users) == 0 {
			f.patience = minutes
			break
		}
		f.Message = fmt.Sprintf("%s is being deleted, but its finalizer kubernetes.io/pvc-protection keeps it while pod %s uses it", r, some(each(users, (*corev1.Pod).GetName)))
		f.Remedy = "Stop the pods that use the claim. Its data may go with it."
	case !slices.ContainsFunc(finalizers, func(name string) bool {
		return name != metav1.FinalizerDeleteDependents && !containsAny(name, "kubernetes.io/", "wetdock.io/")
	}):
		f.patience = max(f.patience, minutes) // Their controllers are there, and wait for something else to go.
	}
	p.flag(s, f)
}

var remainingResource = regexp.MustCompile(`(\S+) has \d+ resource instances`)

// namespaceContent follows a namespace that is being deleted to what is left in it, and tells whether it found anything.
func (p *pass) namespaceContent(s *Status, namespace *corev1.Namespace) bool {
	s.wait("being deleted, and nothing new can be created in it")
	kinds, err := p.view.Kinds()
	p.known("what is left in namespace "+namespace.Name, err)
	var complaints []string
	for _, c := range namespace.Status.Conditions {
		if c.Status != corev1.ConditionTrue {
			continue
		}
		complaints = append(complaints, c.Message)
		if c.Type == corev1.NamespaceDeletionDiscoveryFailure {
			s.adopt(p.unavailableAPIs()...)
		}
		for _, m := range remainingResource.FindAllStringSubmatch(c.Message, -1) {
			resource, group, _ := strings.Cut(m[1], ".")
			if kind, ok := find(kinds, func(k Kind) bool { return k.Resource == resource && k.Group == group }); ok {
				objects, _ := list[Object](p, kind.GroupKind, namespace.Name)
				for _, o := range filter(objects, deleted) {
					s.adopt(p.object(kind.GroupKind, o))
				}
			}
		}
	}
	if len(s.Children) == 0 && len(complaints) > 0 {
		p.flag(s, Finding{
			Code: StuckOnFinalizer, since: namespace.DeletionTimestamp.Time, patience: p.orOnCloud(slowStart), Evidence: complaints,
			Message: "the namespace is being deleted, but cannot be emptied", Remedy: "See: " + p.command("", "describe namespace/%s", namespace.Name),
		})
	}
	return len(complaints) > 0
}
