package diagnose

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/wetdock/wetdock/internal/base/spelling"
)

// maxCandidates bounds the workloads that one selector is compared with.
const maxCandidates = 50

// explainUnmatchedSelector explains a selector that matches neither a pod nor a pod template.
func (d *diagnosis) explainUnmatchedSelector(s *Status, svc *corev1.Service) {
	selector := labels.Set(svc.Spec.Selector)
	f := Finding{
		Code: SelectorMatchesNothing, Key: "selector " + s.Object.id(), since: lastChanged(svc),
		Message: fmt.Sprintf("the selector %s matches no pod, and no workload in the namespace comes near", selector),
		Remedy:  "Apply the workload, or give the Service its pods' labels. See: " + d.command(svc.Namespace, "get pods --show-labels"),
	}
	if _, controlled := controllerOf(svc); controlled {
		f.extraGrace = graceSlowStart // Its operator may not have created or labelled the pods yet.
	}
	near := d.nearest(svc)
	elsewhere := d.namespacesWith(svc)
	if near.object != nil {
		f.since = latest(f.since, lastChanged(near.object))
		f.Message = fmt.Sprintf("the selector matches no pod; the nearest are those of %s, which %s",
			near, strings.Join(near.differences, ", and "))
		f.Evidence = []string{"the Service selects " + selector.String(), fmt.Sprintf("the pods of %s have %s", near, labels.Set(near.labels))}
		f.Remedy = d.selectorRemedy(svc, near)
	}
	switch {
	case near.object != nil && near.GroupKind() != podKind && selects(selector, near.object.GetLabels()):
		f.Code = LabelsNotOnTemplate
		f.Message = fmt.Sprintf("%s has the labels %s itself, but not in its pod template, and a Service selects pods", near, selector)
		patch, _ := json.Marshal(near.missing) // Plain data, which cannot fail.
		if near.addable {
			f.Remedy = d.command(svc.Namespace, `patch %s -p '{"spec":{"template":{"metadata":{"labels":%s}}}}'`, near.arg(), patch)
		}
	case len(elsewhere) > 0 && !near.convincing:
		f.Code = PodsInOtherNamespace
		f.Message = fmt.Sprintf("the pods that match %s are in namespace %s, and a Service selects only in its own, %s",
			selector, joinFirstFew(elsewhere), svc.Namespace)
		f.Remedy = "Create the Service beside the pods, or the workload in namespace " + svc.Namespace + "."
	case len(elsewhere) > 0:
		f.Evidence = append(f.Evidence, "pods that do match are in namespace "+joinFirstFew(elsewhere))
	}
	if near.object != nil && near.byOperator() {
		// Such as role=primary, which is set once a database has elected one.
		f.extraGrace = graceSlowStart
	}
	d.addFinding(s, f)
}

func (d *diagnosis) namespacesWith(svc *corev1.Service) []string {
	var pods []*corev1.Pod
	if d.Scope.Namespace == "" {
		index, _ := d.podsByLabel("")
		pods = index.matching(svc.Spec.Selector)
	} else {
		pods, _ = query[*corev1.Pod](d, Query{Kind: podKind, Labels: labels.Set(svc.Spec.Selector).String()})
	}
	pods = filter(pods, func(pod *corev1.Pod) bool {
		return pod.Namespace != svc.Namespace && !isTerminated(pod) && !deleted(pod)
	})
	return distinct(each(pods, (*corev1.Pod).GetNamespace))
}

// similarity is how a workload's pods compare with a selector.
type similarity struct {
	workload
	score       int
	convincing  bool // more than a key is shared
	addable     bool // the missing labels can be added without changing one
	differences []string
	missing     map[string]string
	fixed       map[string]string // the selector, changed to match
}

func (l similarity) byOperator() bool {
	_, controlled := controllerOf(l.object)
	return l.addable && l.convincing && (controlled || l.missing["role"] != "" && l.GroupKind() == statefulSetKind)
}

func (d *diagnosis) nearest(svc *corev1.Service) (best similarity) {
	index := d.servers(svc.Namespace)
	groups := [][]workload{index.all}
	for _, key := range slices.Sorted(maps.Keys(svc.Spec.Selector)) {
		groups = append(groups, index.byLabel[label{key, svc.Spec.Selector[key]}])
	}
	type key struct{ namespace string }
	groups = append(groups, once(d, key{svc.Namespace}, func() labelIndex[workload] {
		return indexLabels(index.all, func(w workload) map[string]string { return map[string]string{"": w.Name} })
	}).byLabel[label{"", svc.Name}])
	for _, group := range groups {
		for _, w := range group[:min(len(group), maxCandidates)] {
			if l := compare(svc, w); l.score > best.score || best.object == nil && len(index.all) == 1 {
				best = l
			}
		}
	}
	return best
}

func compare(svc *corev1.Service, w workload) similarity {
	l := similarity{workload: w, addable: true, missing: map[string]string{}, fixed: map[string]string{}}
	spare := filter(slices.Sorted(maps.Keys(w.labels)), func(key string) bool { _, used := svc.Spec.Selector[key]; return !used })
	for _, key := range slices.Sorted(maps.Keys(svc.Spec.Selector)) {
		want := svc.Spec.Selector[key]
		value, has := w.labels[key]
		if has && value == want {
			l.score += 4
			l.convincing = true
			l.fixed[key] = value
			continue
		}
		l.missing[key] = want
		other := key
		if !has {
			other = spelling.Nearest(key, spare)
			if other == "" {
				other, _ = find(spare, func(k string) bool { return w.labels[k] == want })
			}
		}
		if other == "" {
			l.differences = append(l.differences, fmt.Sprintf("lack %s=%s", key, want))
			continue
		}
		value = w.labels[other]
		l.differences = append(l.differences, fmt.Sprintf("have %s=%s, not %s=%s", other, value, key, want))
		l.score++
		l.addable = l.addable && !has
		l.fixed[other] = value
		if spelling.Nearest(want, []string{value}) != "" {
			l.score += 2
			l.convincing = true
		}
	}
	if selects(svc.Spec.Selector, w.object.GetLabels()) {
		l.score += 4 * len(svc.Spec.Selector)
		l.convincing = true
	}
	if w.Name == svc.Name {
		l.score += 2
		l.convincing = true
	}
	return l
}

// selectorRemedy suggests a command only if the selector that it sets matches just that one workload.
func (d *diagnosis) selectorRemedy(svc *corev1.Service, near similarity) string {
	for _, selector := range []map[string]string{near.fixed, near.labels} {
		if len(selector) > 0 && len(d.servers(svc.Namespace).matching(selector)) == 1 {
			return fmt.Sprintf("If %s is meant: %s", near,
				d.command(svc.Namespace, "set selector service/%s '%s'", svc.Name, labels.Set(selector)))
		}
	}
	return "Make the Service's selector and the pod template's labels agree."
}
