package diagnose

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// surveyExtras checks what a survey covers besides workloads: objects that are stuck in deletion, and the cluster's own components.
func (d *diagnosis) surveyExtras() (found []*Status) {
	namespace := d.Scope.Namespace
	add := func(kind schema.GroupKind, namespace string, keep func(Object) bool) {
		objects, _ := list[Object](d, kind, namespace)
		for _, o := range filter(objects, keep) {
			found = append(found, d.checkObject(kind, o))
		}
	}
	if d.Scope.BuiltIn {
		return nil
	}
	add(configMapKind, namespace, deleted)
	add(secretKind, namespace, deleted)
	add(serviceAccountKind, namespace, deleted)
	add(namespaceKind, "", func(o Object) bool { return deleted(o) && (namespace == "" || o.GetName() == namespace) })

	nodes, _ := d.nodes()
	if d.Scope.Cluster {
		add(volumeKind, "", deleted)
		add(mutatingKind, "", func(Object) bool { return true })
		add(validatingKind, "", func(Object) bool { return true })
		found = append(found, d.unavailableAPIs()...)
	} else {
		pods, _ := list[*corev1.Pod](d, podKind, namespace)
		used := distinct(each(pods, func(pod *corev1.Pod) string { return pod.Spec.NodeName }))
		nodes = filter(nodes, func(node *corev1.Node) bool { _, ok := slices.BinarySearch(used, node.Name); return ok })
	}
	for _, node := range nodes {
		found = append(found, d.checkObject(nodeKind, node))
	}
	if len(nodes) > 0 {
		found = append(found, d.checkKubelets(nodes), d.checkDNS())
	}
	return found
}

func (d *diagnosis) unavailableAPIs() (found []*Status) {
	apis, _ := list[Object](d, apiServiceKind, "")
	for _, api := range apis {
		if s := d.checkObject(apiServiceKind, api); !s.ready() {
			found = append(found, s)
		}
	}
	return found
}

func (d *diagnosis) checkDNS() *Status {
	s := &Status{Object: clusterRef("DNS"), Note: "has ready endpoints"}
	services, known := list[*corev1.Service](d, serviceKind, "kube-system")
	svc, ok := find(services, func(svc *corev1.Service) bool {
		return slices.ContainsFunc(svc.Spec.Ports, func(port corev1.ServicePort) bool { return port.Port == 53 }) &&
			(svc.Name == "kube-dns" || svc.Name == "coredns" || svc.Labels["k8s-app"] == "kube-dns")
	})
	if !ok && known {
		var is presence
		svc, is = get[*corev1.Service](d, ref(serviceKind, "openshift-dns", "dns-default"))
		ok = is == present
	}
	switch {
	case !known:
		s.note("not checked")
	case !ok:
		s.note("not found")
		f := Finding{
			Code: DNSMissing, effect: advises, Message: "there is no Service kube-dns in kube-system, so pods may be unable to resolve names",
			Remedy: "Install CoreDNS, unless this cluster's DNS runs elsewhere.",
		}
		if d.platform() == onCloud {
			f.effect = informs
		}
		d.addFinding(s, f)
	default:
		if child := d.checkObject(serviceKind, svc); !child.ready() && !child.unknown {
			s.wait("pods cannot resolve names")
			s.addChildren(child)
		}
	}
	return s
}
