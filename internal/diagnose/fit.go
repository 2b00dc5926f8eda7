package diagnose

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	resourcehelper "k8s.io/component-helpers/resource"
	schedulinghelper "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
)

func matchesNode(spec *corev1.PodSpec, node *corev1.Node) bool {
	ok, _ := nodeaffinity.NewRequiredNodeAffinity(spec.NodeSelector, spec.Affinity).Match(node)
	return ok
}

// untolerated returns a taint that keeps a pod off a node, or nil.
func untolerated(spec *corev1.PodSpec, node *corev1.Node) *corev1.Taint {
	taints := node.Spec.Taints
	if node.Spec.Unschedulable {
		taints = append(slices.Clip(taints), corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule})
	}
	hard := func(t *corev1.Taint) bool { return t.Effect != corev1.TaintEffectPreferNoSchedule }
	if taint, found := schedulinghelper.FindMatchingUntoleratedTaint(logr.Discard(), taints, spec.Tolerations, hard, true); found {
		return &taint
	}
	return nil
}

// isTransientTaint reports whether a taint is one that controllers add and remove by themselves.
func isTransientTaint(t corev1.Taint) bool {
	return containsAny(t.Key, "node.kubernetes.io/", "uninitialized", "not-ready", "unregistered")
}

// mayFitOnceReady reports whether a pod may fit on a node once the node is ready.
func mayFitOnceReady(node *corev1.Node, pod *corev1.Pod) bool {
	up := corev1.Node{Spec: corev1.NodeSpec{Taints: filter(node.Spec.Taints, func(t corev1.Taint) bool { return !isTransientTaint(t) })}}
	_, short := shortage(pod, node)
	return matchesNode(&pod.Spec, node) && untolerated(&pod.Spec, &up) == nil && (!short || len(node.Status.Allocatable) == 0)
}

func requiredTerms(spec *corev1.PodSpec) *corev1.NodeSelector {
	if spec.Affinity == nil || spec.Affinity.NodeAffinity == nil {
		return nil
	}
	return spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution
}

func describeTerms(selector *corev1.NodeSelector) (rules []string) {
	if selector == nil {
		return nil
	}
	for _, term := range selector.NodeSelectorTerms {
		for _, r := range slices.Concat(term.MatchExpressions, term.MatchFields) {
			rules = append(rules, fmt.Sprintf("%s %s %v", r.Key, r.Operator, r.Values))
		}
	}
	return rules
}

func nodeRules(spec *corev1.PodSpec) (rules []string) {
	for _, key := range slices.Sorted(maps.Keys(spec.NodeSelector)) {
		rules = append(rules, key+"="+spec.NodeSelector[key])
	}
	return append(rules, describeTerms(requiredTerms(spec))...)
}

func explainNoNodeMatches(spec *corev1.PodSpec, nodes []*corev1.Node, f *Finding) {
	f.Code = NoNodeMatches
	f.Message = "no node has the labels that the nodeSelector and node affinity ask for: " + joinFirstFew(nodeRules(spec))
	f.Remedy = "Label a node, or correct the pod template."
	var keys []string
	for _, node := range nodes {
		keys = slices.AppendSeq(keys, maps.Keys(node.Labels))
	}
	asked := slices.Sorted(maps.Keys(spec.NodeSelector))
	for _, rule := range describeTerms(requiredTerms(spec)) {
		asked = append(asked, strings.Fields(rule)[0])
	}
	for _, key := range distinct(asked) {
		values := distinct(filter(each(nodes, func(n *corev1.Node) string { return n.Labels[key] }), func(v string) bool { return v != "" }))
		if len(values) == 0 {
			f.Evidence = append(f.Evidence, "no node has the label "+key+suggestion(key, distinct(keys)))
		} else if !slices.Contains(values, spec.NodeSelector[key]) {
			f.Evidence = append(f.Evidence, fmt.Sprintf("the nodes' values of %s: %s", key, joinFirstFew(values)))
		}
	}
}

func requests(pod *corev1.Pod) corev1.ResourceList {
	return resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{})
}

func describeRequests(pod *corev1.Pod) []string {
	asked := requests(pod)
	return each(slices.Sorted(maps.Keys(asked)), func(name corev1.ResourceName) string {
		return fmt.Sprintf("%s %s", name, new(asked[name]))
	})
}

// shortage returns a resource of which a pod asks for more than the whole node has.
func shortage(pod *corev1.Pod, node *corev1.Node) (corev1.ResourceName, bool) {
	asked := requests(pod)
	return find(slices.Sorted(maps.Keys(asked)), func(name corev1.ResourceName) bool {
		return new(asked[name]).Cmp(node.Status.Allocatable[name]) > 0
	})
}

func (d *diagnosis) explainTooBig(pod *corev1.Pod, nodes []*corev1.Node, f *Finding) bool {
	if slices.ContainsFunc(nodes, func(node *corev1.Node) bool { _, short := shortage(pod, node); return !short }) {
		return false
	}
	name, _ := shortage(pod, nodes[0])
	var most resource.Quantity
	for _, node := range nodes {
		if has := node.Status.Allocatable[name]; has.Cmp(most) > 0 {
			most = has
		}
	}
	f.Code = InsufficientResources
	f.Message = fmt.Sprintf("the pod requests %s of %s, and the most that a node it could use has is %s", new(requests(pod)[name]), name, &most)
	f.Remedy = "Lower the request and check its unit, or add a larger node."
	if most.IsZero() {
		f.extraGrace = graceBrief
		f.Remedy = "Add a node that has it, and check that its device plugin runs."
	}
	return true
}

func (d *diagnosis) explainHostPortTaken(pod *corev1.Pod, f *Finding) {
	hostPorts := func(pod *corev1.Pod) []string {
		taken := filter(portsOf(&pod.Spec), func(port corev1.ContainerPort) bool { return port.HostPort != 0 })
		return each(taken, func(port corev1.ContainerPort) string {
			return fmt.Sprintf("%d/%s", port.HostPort, protocol(port.Protocol))
		})
	}
	wanted := hostPorts(pod)
	f.Code, f.extraGrace = HostPortTaken, 0
	f.Message = fmt.Sprintf("the host port %s is taken on every node that the pod could use", joinFirstFew(wanted))
	f.Remedy = "Use a Service instead of hostPort, or run at most one such pod on each node. A rollout needs maxSurge 0."
	others, known := list[*corev1.Pod](d, podKind, "")
	if !known {
		f.extraGrace = graceBrief
	}
	for _, other := range others {
		port, clash := find(hostPorts(other), func(port string) bool { return slices.Contains(wanted, port) })
		if clash && other.Spec.NodeName != "" && !isTerminated(other) {
			f.Evidence = append(f.Evidence, fmt.Sprintf("pod %s/%s holds %s on node %s", other.Namespace, other.Name, port, other.Spec.NodeName))
			if deleted(other) {
				f.extraGrace = graceMinutes
			}
		}
	}
}

// placementRules describes the rules about other pods that the scheduler's message blames.
func placementRules(spec *corev1.PodSpec, message string) (rules []string) {
	add := func(kind string, terms []corev1.PodAffinityTerm) {
		for _, t := range terms {
			rules = append(rules, fmt.Sprintf("the pod %s to %s by %s", kind, metav1.FormatLabelSelector(t.LabelSelector), t.TopologyKey))
		}
	}
	if a := spec.Affinity; a != nil && a.PodAffinity != nil && strings.Contains(message, "pod affinity") {
		add("affinity", a.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution)
	}
	if a := spec.Affinity; a != nil && a.PodAntiAffinity != nil && strings.Contains(message, "anti-affinity") {
		add("anti-affinity", a.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution)
	}
	for _, c := range spec.TopologySpreadConstraints {
		if c.WhenUnsatisfiable == corev1.DoNotSchedule && strings.Contains(message, "topology spread") {
			rules = append(rules, fmt.Sprintf("the topology spread constraint by %s with maxSkew %d", c.TopologyKey, c.MaxSkew))
		}
	}
	if len(rules) == 0 {
		return []string{"the anti-affinity of the pods that are already there"}
	}
	return rules
}
