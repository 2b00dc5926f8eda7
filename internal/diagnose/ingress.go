package diagnose

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

func (d *diagnosis) checkIngress(s *Status, ing *networkingv1.Ingress) {
	backends := []*networkingv1.IngressBackend{ing.Spec.DefaultBackend}
	for _, rule := range ing.Spec.Rules {
		if rule.HTTP != nil {
			for i := range rule.HTTP.Paths {
				backends = append(backends, &rule.HTTP.Paths[i].Backend)
			}
		}
	}
	for _, b := range backends {
		// AWS's controller takes such a backend from an annotation.
		if b != nil && b.Service != nil && b.Service.Port.Name != "use-annotation" {
			d.checkIngressBackend(s, ing, b.Service)
		}
	}
	for _, tls := range ing.Spec.TLS {
		if tls.SecretName != "" {
			d.checkTLSSecret(s, ing, tls.SecretName)
		}
	}
	addresses := each(ing.Status.LoadBalancer.Ingress, func(i networkingv1.IngressLoadBalancerIngress) string {
		return cmp.Or(i.IP, i.Hostname)
	})
	if len(addresses) == 0 {
		d.explainPendingIngress(s, ing)
	} else {
		s.note("has the address %s", joinFirstFew(addresses))
		if !s.ready() {
			s.note("%s, but cannot serve", s.Note)
		}
	}
}

func servicePorts(svc *corev1.Service) string {
	return joinFirstFew(each(svc.Spec.Ports, func(port corev1.ServicePort) string {
		return strings.TrimSpace(fmt.Sprint(port.Name, " ", port.Port))
	}))
}

func (d *diagnosis) checkIngressBackend(s *Status, ing *networkingv1.Ingress, b *networkingv1.IngressServiceBackend) {
	r := ref(serviceKind, ing.Namespace, b.Name)
	svc, is := get[*corev1.Service](d, r)
	if is == absent {
		hint, others := d.didYouMean(r)
		d.addFinding(s, Finding{
			Code: ServiceMissing, Key: "missing " + r.id(), since: lastChanged(ing), Evidence: []string{others},
			Message: fmt.Sprintf("it sends traffic to %s, which does not exist%s", r, hint),
			Remedy:  "Correct the backend's name, or create the Service in namespace " + ing.Namespace + ".",
		})
	}
	if is != present {
		return
	}
	if svc.Spec.Type != corev1.ServiceTypeExternalName && !slices.ContainsFunc(svc.Spec.Ports, func(port corev1.ServicePort) bool {
		return port.Port == b.Port.Number || b.Port.Name != "" && port.Name == b.Port.Name
	}) {
		d.addFinding(s, Finding{
			Code: ServicePortMissing, Key: "port " + s.Object.id() + b.Name, since: latest(lastChanged(ing), lastChanged(svc)),
			Message: fmt.Sprintf("it sends traffic to port %s of %s, which has only: %s",
				cmp.Or(b.Port.Name, fmt.Sprint(b.Port.Number)), r, servicePorts(svc)),
			Remedy: "Name one of the Service's own ports in the backend, not the container's.",
		})
	}
	if child := d.checkObject(serviceKind, svc); !slices.Contains(s.Children, child) {
		s.addChildren(child)
	}
}

func (d *diagnosis) checkTLSSecret(s *Status, ing *networkingv1.Ingress, name string) {
	f, lacking := d.missingConfig(s, configRef{Ref: ref(secretKind, ing.Namespace, name), use: "its TLS section"})
	if !lacking {
		return
	}
	f.since = lastChanged(ing)
	for key := range ing.Annotations {
		if f.extraGrace != graceForever && (strings.HasPrefix(key, "cert-manager.io/") || key == "kubernetes.io/tls-acme") {
			f.extraGrace = graceRetries
			f.Evidence = []string{"its annotations ask cert-manager for it, but there is no Certificate for it"}
		}
	}
	d.addFinding(s, f)
}

func (d *diagnosis) explainPendingIngress(s *Status, ing *networkingv1.Ingress) {
	s.wait("has no address")
	annotated := ing.Annotations["kubernetes.io/ingress.class"]
	name := cmp.Or(*cmp.Or(ing.Spec.IngressClassName, new("")), annotated)
	r := ref(ingressClassKind, "", name)
	class, is := get[*networkingv1.IngressClass](d, r)
	controller := name
	if is == present {
		controller += " " + class.Spec.Controller
	}
	f := Finding{Code: IngressClassUnserved, Key: "address " + s.Object.id(), since: lastChanged(ing), extraGrace: graceBrief}
	warning, warned := find(d.events(ing), func(e *corev1.Event) bool { return e.Type == corev1.EventTypeWarning })
	hint, others := d.didYouMean(r)
	switch running := d.ingressController(controller); {
	case warned && !s.explained():
		f.Code = IngressPending
		f.extraGrace = d.graceOrCloud(graceRetries)
		f.Message = sentence("its controller cannot set it up", warning.Reason, warning.Message)
		f.Remedy = "See: " + d.command(ing.Namespace, "describe ingress/%s", ing.Name)
	case warned, is == unreadable, len(ing.Finalizers) > 0, d.mayBeCloud() && (name == "" || isCloudOwned(name) || isCloudOwned(controller)):
		return
	case is == absent && name != "" && annotated == "":
		f.Message = fmt.Sprintf("there is no IngressClass %s, so no controller serves it%s", name, hint)
		f.Evidence = []string{others}
		f.Remedy = "Set ingressClassName to a class that exists, or install that controller."
	case running != nil && !running.ready():
		s.addChildren(running)
		return
	case name != "" && (running != nil || len(d.events(ing)) > 0):
		// Some controllers serve an Ingress without ever writing an address.
		f.Code = IngressPending
		f.effect = delays
		f.extraGrace = d.graceOrCloud(graceSlowStart)
		s.waiting = false
		f.Message = "a controller for the class " + name + " runs, but has published no address"
		f.Remedy = "If it does serve the Ingress, tell it to publish its address."
	case name == "":
		f.Message = "it names no class, and no controller has taken it up"
		f.Evidence = []string{others}
		f.Remedy = "Set ingressClassName, after installing an Ingress controller if there is none."
		if running != nil || len(d.events(ing)) > 0 {
			f.extraGrace = graceSlowStart
		}
	default:
		f.Message = "no controller serves the Ingress class " + name
		f.extraGrace = d.graceOrCloud(graceRetries)
		f.Remedy = "Install that controller, or use another class."
		if is == present {
			f.Evidence = []string{"the IngressClass names the controller " + class.Spec.Controller}
		}
	}
	if !s.explained() || f.extraGrace == graceBrief && name != "" {
		d.addFinding(s, f)
	}
}

var ingressControllers = []string{
	"nginx", "traefik", "haproxy", "contour", "kong", "istio", "cilium", "emissary", "apisix", "caddy", "skipper", "pomerium", "tailscale",
}

// ingressController returns the status of a workload that looks like the controller of a class,
// or of any class if none is given. It may return nil.
func (d *diagnosis) ingressController(class string) *Status {
	product, known := find(ingressControllers, func(product string) bool { return strings.Contains(class, product) })
	if !known && class != "" {
		return nil
	}
	for _, kind := range []schema.GroupKind{deploymentKind, daemonSetKind} {
		objects, _ := list[Object](d, kind, "")
		for _, o := range objects {
			w := asWorkload(kind, o)
			names := w.Name + " " + strings.Join(each(w.spec.Containers, func(c corev1.Container) string { return c.Image }), " ")
			// A plain nginx or haproxy is only a server.
			if !w.scaledToZero && strings.Contains(names, product) &&
				containsAny(names, "ingress", "traefik", "contour", "istiod", "cilium", "emissary", "operator") {
				return d.checkObject(kind, o)
			}
		}
	}
	return nil
}
