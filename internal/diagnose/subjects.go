package diagnose

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// HookAnnotation marks Helm's hooks and tests.
const HookAnnotation = "helm.sh/hook"

// subjectKinds are the built-in kinds that a namespace is searched for, from the top of the chain down.
var subjectKinds = []schema.GroupKind{
	ingressKind, serviceKind, deploymentKind, statefulSetKind, daemonSetKind, replicaSetKind, cronJobKind, jobKind, podKind, claimKind,
}

func (d *diagnosis) subjects() (subjects []*Status) {
	switch scope := d.Scope; {
	case len(scope.Objects) > 0:
		return d.checkRefs(scope.Objects)
	case scope.Release != "":
		return d.checkRelease()
	}
	subjects = d.search(func(o Object) bool {
		return d.Scope.Selector == nil || d.Scope.Selector.Matches(labels.Set(o.GetLabels()))
	})
	if len(subjects) == 0 {
		what := "there is no workload, Service, Ingress or claim"
		if d.Scope.Selector != nil {
			what += " with the labels " + d.Scope.Selector.String()
		}
		subjects = append(subjects, d.emptyScope(what))
	}
	if d.Scope.Survey {
		subjects = append(subjects, d.surveyExtras()...)
	}
	return subjects
}

func (d *diagnosis) checkRefs(refs []Ref) (subjects []*Status) {
	listed := map[*Status]bool{}
	for _, r := range refs {
		if s := d.checkRef(r); !listed[s] {
			listed[s] = true
			subjects = append(subjects, s)
		}
	}
	return subjects
}

// checkRef checks an object that may not exist, of a kind that may not exist either.
func (d *diagnosis) checkRef(r Ref) *Status {
	kind, is := d.kind(r.GroupKind())
	if is == present && !kind.Namespaced {
		r.Namespace = ""
	}
	s := &Status{Object: r}
	if is == absent {
		kinds, _ := d.view.Kinds()
		s.wait("its kind is unknown")
		d.addFinding(s, Finding{
			Code: KindUnknown, Key: string(KindUnknown) + r.GroupKind().String(), since: d.started,
			Message: fmt.Sprintf("the cluster has no kind %s%s", r.GroupKind(),
				suggestion(r.GroupKind().String(), each(kinds, func(k Kind) string { return k.String() }))),
			Remedy: "Check the manifest's apiVersion and kind, or install the CustomResourceDefinition.",
		})
		return s
	}
	switch o, is := get[Object](d, r); is {
	case present:
		return d.checkObject(r.GroupKind(), o)
	case absent:
		s.wait("does not exist")
		if !d.missingNamespace(s, r.Namespace) {
			hint, others := d.didYouMean(r)
			d.addFinding(s, Finding{
				Code: NotFound, since: d.started, Message: fmt.Sprintf("there is no %s%s%s", r, inNamespace(r.Namespace), hint),
				Evidence: []string{others}, Remedy: "Check the name, the namespace and the context, or apply the object.",
			})
		}
	default:
		s.markUnknown()
	}
	return s
}

func inNamespace(namespace string) string {
	if namespace == "" {
		return ""
	}
	return " in namespace " + namespace
}

func (d *diagnosis) kind(name schema.GroupKind) (Kind, presence) {
	if kind, ok := BuiltInKind(name); ok {
		return kind, present
	}
	kinds, err := d.view.Kinds()
	if !d.known("the cluster's kinds", err) {
		return Kind{}, unreadable
	}
	if kind, ok := find(kinds, func(k Kind) bool { return k.GroupKind == name }); ok {
		return kind, present
	}
	return Kind{}, absent
}

func (d *diagnosis) missingNamespace(s *Status, name string) bool {
	namespace := ref(namespaceKind, "", name)
	if name == "" || d.presence(namespace) != absent {
		return false
	}
	hint, _ := d.didYouMean(namespace)
	d.addFinding(s, Finding{
		Code: NotFound, Object: namespace, since: d.started,
		Message: "there is no namespace " + name + hint, Remedy: "Check the namespace and the context.",
	})
	return true
}

// emptyScope returns the status of an empty scope, which is never ready.
func (d *diagnosis) emptyScope(message string) *Status {
	namespace := d.Scope.Namespace
	s := &Status{Object: ref(namespaceKind, "", namespace)}
	if namespace == "" {
		s.Object = clusterRef("")
	}
	d.empty = true
	if slices.ContainsFunc(subjectKinds, func(kind schema.GroupKind) bool { _, ok := list[Object](d, kind, namespace); return !ok }) {
		s.markUnknown()
		return s
	}
	s.wait("nothing matches")
	if !d.missingNamespace(s, namespace) {
		d.addFinding(s, Finding{
			Code: NothingMatches, since: d.started, Message: message + inNamespace(namespace),
			Remedy: "Check the namespace and the context.",
		})
	}
	return s
}

// search checks the matching objects of the scope's namespace, except those that their owner's status covers.
func (d *diagnosis) search(match func(Object) bool) (subjects []*Status) {
	kinds := slices.Clone(subjectKinds)
	if !d.Scope.BuiltIn {
		all, err := d.view.Kinds()
		d.known("custom resources", err)
		for _, k := range all {
			if k.custom() && k.Namespaced && k.HasStatus {
				kinds = append(kinds, k.GroupKind)
			}
		}
	}
	var found []Ref
	for _, kind := range kinds {
		objects, _ := list[Object](d, kind, d.Scope.Namespace)
		for _, o := range objects {
			r := refOf(kind, o)
			if !match(o) || d.isSkipped(r, o) {
				continue
			}
			owner, _ := controllerOf(o)
			pod, isPod := o.(*corev1.Pod)
			switch {
			case deleted(o), !slices.Contains(workloadKinds, owner.GroupKind()) && owner.GroupKind() != cronJobKind, kind == claimKind:
				found = append(found, r)
			case isPod && d.Scope.Selector != nil && !isTerminated(pod):
				// The labels may be on the pods alone.
				if w := d.workloadOf(pod); w.object != nil && !d.isSkipped(w.Ref, w.object) {
					found = append(found, w.Ref)
				}
			}
		}
	}
	return d.checkRefs(found)
}

func (d *diagnosis) isSkipped(r Ref, o Object) bool {
	hook := o.GetAnnotations()[HookAnnotation]
	_, controlled := controllerOf(o)
	pod, isPod := o.(*corev1.Pod)
	switch {
	case hook != "" && (!d.Scope.Hooks || strings.Contains(hook, "test")):
		return true
	case deleted(o) && (!d.Scope.Survey || len(o.GetFinalizers()) == 0):
		return true
	case isPod && controlled && isTerminated(pod) && !deleted(o):
		return true // Controllers keep terminated pods as history.
	case r == ref(serviceKind, corev1.NamespaceDefault, "kubernetes"):
		return !d.Scope.Survey
	}
	return d.Scope.Skip != nil && d.Scope.Skip(r, o)
}
