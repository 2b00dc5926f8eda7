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

func (p *pass) subjects() (subjects []*Status) {
	switch scope := p.Scope; {
	case len(scope.Objects) > 0:
		return p.named(scope.Objects)
	case scope.Release != "":
		return p.release()
	}
	subjects = p.search(func(o Object) bool {
		return p.Scope.Selector == nil || p.Scope.Selector.Matches(labels.Set(o.GetLabels()))
	})
	if len(subjects) == 0 {
		what := "there is no workload, Service, Ingress or claim"
		if p.Scope.Selector != nil {
			what += " with the labels " + p.Scope.Selector.String()
		}
		subjects = append(subjects, p.nothing(what))
	}
	if p.Scope.Survey {
		subjects = append(subjects, p.surroundings()...)
	}
	return subjects
}

func (p *pass) named(refs []Ref) (subjects []*Status) {
	listed := map[*Status]bool{}
	for _, r := range refs {
		if s := p.byName(r); !listed[s] {
			listed[s], subjects = true, append(subjects, s)
		}
	}
	return subjects
}

// byName judges an object that may not exist, of a kind that may not either.
func (p *pass) byName(r Ref) *Status {
	kind, is := p.kind(r.GroupKind())
	if is == present && !kind.Namespaced {
		r.Namespace = ""
	}
	s := &Status{Object: r}
	if is == absent {
		kinds, _ := p.view.Kinds()
		s.wait("its kind is unknown")
		p.flag(s, Finding{
			Code: KindUnknown, Key: string(KindUnknown) + r.GroupKind().String(), since: p.started,
			Message: fmt.Sprintf("the cluster has no kind %s%s", r.GroupKind(),
				suggestion(r.GroupKind().String(), each(kinds, func(k Kind) string { return k.String() }))),
			Remedy: "Check the manifest's apiVersion and kind, or install the CustomResourceDefinition.",
		})
		return s
	}
	switch o, is := get[Object](p, r); is {
	case present:
		return p.object(r.GroupKind(), o)
	case absent:
		s.wait("does not exist")
		if !p.missingNamespace(s, r.Namespace) {
			hint, others := p.didYouMean(r)
			p.flag(s, Finding{
				Code: NotFound, since: p.started, Message: fmt.Sprintf("there is no %s%s%s", r, within(r.Namespace), hint),
				Evidence: []string{others}, Remedy: "Check the name, the namespace and the context, or apply the object.",
			})
		}
	default:
		s.cannotTell()
	}
	return s
}

func within(namespace string) string {
	if namespace == "" {
		return ""
	}
	return " in namespace " + namespace
}

func (p *pass) kind(name schema.GroupKind) (Kind, presence) {
	if kind, ok := BuiltInKind(name); ok {
		return kind, present
	}
	kinds, err := p.view.Kinds()
	if !p.known("the cluster's kinds", err) {
		return Kind{}, unreadable
	}
	if kind, ok := find(kinds, func(k Kind) bool { return k.GroupKind == name }); ok {
		return kind, present
	}
	return Kind{}, absent
}

func (p *pass) missingNamespace(s *Status, name string) bool {
	namespace := ref(namespaceKind, "", name)
	if name == "" || p.presence(namespace) != absent {
		return false
	}
	hint, _ := p.didYouMean(namespace)
	p.flag(s, Finding{
		Code: NotFound, Object: namespace, since: p.started,
		Message: "there is no namespace " + name + hint, Remedy: "Check the namespace and the context.",
	})
	return true
}

// nothing stands for a scope that is empty, which is never ready.
func (p *pass) nothing(message string) *Status {
	namespace := p.Scope.Namespace
	s := &Status{Object: ref(namespaceKind, "", namespace)}
	if namespace == "" {
		s.Object = clusterRef("")
	}
	p.empty = true
	if slices.ContainsFunc(subjectKinds, func(kind schema.GroupKind) bool { _, ok := list[Object](p, kind, namespace); return !ok }) {
		s.cannotTell()
		return s
	}
	s.wait("nothing matches")
	if !p.missingNamespace(s, namespace) {
		p.flag(s, Finding{Code: NothingMatches, since: p.started, Message: message + within(namespace), Remedy: "Check the namespace and the context."})
	}
	return s
}

// search judges the matching objects of the scope's namespace, except those that another one answers for.
func (p *pass) search(match func(Object) bool) (subjects []*Status) {
	kinds := slices.Clone(subjectKinds)
	if !p.Scope.BuiltIn {
		all, err := p.view.Kinds()
		p.known("custom resources", err)
		for _, k := range all {
			if k.custom() && k.Namespaced && k.HasStatus {
				kinds = append(kinds, k.GroupKind)
			}
		}
	}
	var found []Ref
	for _, kind := range kinds {
		objects, _ := list[Object](p, kind, p.Scope.Namespace)
		for _, o := range objects {
			r := refOf(kind, o)
			if !match(o) || p.leftOut(r, o) {
				continue
			}
			owner, _ := controllerOf(o)
			pod, isPod := o.(*corev1.Pod)
			switch {
			case deleted(o), !slices.Contains(workloadKinds, owner.GroupKind()) && owner.GroupKind() != cronJobKind, kind == claimKind:
				found = append(found, r)
			case isPod && p.Scope.Selector != nil && !ended(pod):
				// The labels may be on the pods alone.
				if w := p.workloadOf(pod); w.object != nil && !p.leftOut(w.Ref, w.object) {
					found = append(found, w.Ref)
				}
			}
		}
	}
	return p.named(found)
}

func (p *pass) leftOut(r Ref, o Object) bool {
	hook := o.GetAnnotations()[HookAnnotation]
	_, controlled := controllerOf(o)
	pod, isPod := o.(*corev1.Pod)
	switch {
	case hook != "" && (!p.Scope.Hooks || strings.Contains(hook, "test")):
		return true
	case deleted(o) && (!p.Scope.Survey || len(o.GetFinalizers()) == 0):
		return true
	case isPod && controlled && ended(pod) && !deleted(o):
		return true // Controllers keep them as a record.
	case r == ref(serviceKind, corev1.NamespaceDefault, "kubernetes"):
		return !p.Scope.Survey
	}
	return p.Scope.Skip != nil && p.Scope.Skip(r, o)
}
