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

func (p *pass) ingress(s *Status, ing *networkingv1.Ingress) {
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
			p.ingressBackend(s, ing, b.Service)
		}
	}
	for _, tls := range ing.Spec.TLS {
		if tls.SecretName != "" {
			p.tlsSecret(s, ing, tls.SecretName)
		}
	}
	addresses := each(ing.Status.LoadBalancer.Ingress, func(i networkingv1.IngressLoadBalancerIngress) string { return cmp.Or(i.IP, i.Hostname) })
	if len(addresses) == 0 {
		p.pendingIngress(s, ing)
	} else if s.note("has the address %s", some(addresses)); !s.ready() {
		s.note("%s, but cannot serve", s.Note)
	}
}

func servicePorts(svc *corev1.Service) string {
	return some(each(svc.Spec.Ports, func(port corev1.ServicePort) string { return strings.TrimSpace(fmt.Sprint(port.Name, " ", port.Port)) }))
}

func (p *pass) ingressBackend(s *Status, ing *networkingv1.Ingress, b *networkingv1.IngressServiceBackend) {
	r := ref(serviceKind, ing.Namespace, b.Name)
	svc, is := get[*corev1.Service](p, r)
	if is == absent {
		hint, others := p.didYouMean(r)
		p.flag(s, Finding{
			Code: ServiceMissing, Key: "missing " + r.id(), since: changed(ing), Evidence: []string{others},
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
		p.flag(s, Finding{
			Code: ServicePortMissing, Key: "port " + s.Object.id() + b.Name, since: latest(changed(ing), changed(svc)),
			Message: fmt.Sprintf("it sends traffic to port %s of %s, which has only: %s", cmp.Or(b.Port.Name, fmt.Sprint(b.Port.Number)), r, servicePorts(svc)),
			Remedy:  "Name one of the Service's own ports in the backend, not the container's.",
		})
	}
	if child := p.object(serviceKind, svc); !slices.Contains(s.Children, child) {
		s.adopt(child)
	}
}

func (p *pass) tlsSecret(s *Status, ing *networkingv1.Ingress, name string) {
	f, lacking := p.lacks(s, need{Ref: ref(secretKind, ing.Namespace, name), use: "its TLS section"})
	if !lacking {
		return
	}
	f.since = changed(ing)
	for key := range ing.Annotations {
		if f.patience != endless && (strings.HasPrefix(key, "cert-manager.io/") || key == "kubernetes.io/tls-acme") {
			f.patience, f.Evidence = retries, []string{"its annotations ask cert-manager for it, but there is no Certificate for it"}
		}
	}
	p.flag(s, f)
}

func (p *pass) pendingIngress(s *Status, ing *networkingv1.Ingress) {
	s.wait("has no address")
	annotated := ing.Annotations["kubernetes.io/ingress.class"]
	name := cmp.Or(*cmp.Or(ing.Spec.IngressClassName, new("")), annotated)
	r := ref(ingressClassKind, "", name)
	class, is := get[*networkingv1.IngressClass](p, r)
	controller := name
	if is == present {
		controller += " " + class.Spec.Controller
	}
	f := Finding{Code: IngressClassUnserved, Key: "address " + s.Object.id(), since: changed(ing), patience: brief}
	complaint, complains := find(p.events(ing), func(e *corev1.Event) bool { return e.Type == corev1.EventTypeWarning })
	hint, others := p.didYouMean(r)
	switch running := p.ingressController(controller); {
	case complains && !s.explained():
		f.Code, f.patience = IngressPending, p.orOnCloud(retries)
		f.Message = sentence("its controller cannot set it up", complaint.Reason, complaint.Message)
		f.Remedy = "See: " + p.command(ing.Namespace, "describe ingress/%s", ing.Name)
	case complains, is == unreadable, len(ing.Finalizers) > 0, p.mayBeCloud() && (name == "" || ofACloud(name) || ofACloud(controller)):
		return
	case is == absent && name != "" && annotated == "":
		f.Message, f.Evidence = fmt.Sprintf("there is no IngressClass %s, so no controller serves it%s", name, hint), []string{others}
		f.Remedy = "Set ingressClassName to a class that exists, or install that controller."
	case running != nil && !running.ready():
		s.adopt(running)
		return
	case name != "" && (running != nil || len(p.events(ing)) > 0):
		// Some controllers serve an Ingress without ever writing an address.
		f.Code, f.effect, f.patience, s.waiting = IngressPending, delays, p.orOnCloud(slowStart), false
		f.Message, f.Remedy = "a controller for the class "+name+" runs, but has published no address", "If it does serve the Ingress, tell it to publish its address."
	case name == "":
		f.Message, f.Evidence = "it names no class, and no controller has taken it up", []string{others}
		f.Remedy = "Set ingressClassName, after installing an Ingress controller if there is none."
		if running != nil || len(p.events(ing)) > 0 {
			f.patience = slowStart
		}
	default:
		f.Message, f.patience = "no controller serves the Ingress class "+name, p.orOnCloud(retries)
		f.Remedy = "Install that controller, or use another class."
		if is == present {
			f.Evidence = []string{"the IngressClass names the controller " + class.Spec.Controller}
		}
	}
	if !s.explained() || f.patience == brief && name != "" {
		p.flag(s, f)
	}
}

var ingressControllers = []string{"nginx", "traefik", "haproxy", "contour", "kong", "istio", "cilium", "emissary", "apisix", "caddy", "skipper", "pomerium", "tailscale"}

// ingressController judges a workload that looks like the controller of a class, or of any if none is given. It may return nil.
func (p *pass) ingressController(class string) *Status {
	product, known := find(ingressControllers, func(product string) bool { return strings.Contains(class, product) })
	if !known && class != "" {
		return nil
	}
	for _, kind := range []schema.GroupKind{deploymentKind, daemonSetKind} {
		objects, _ := list[Object](p, kind, "")
		for _, o := range objects {
			w := asWorkload(kind, o)
			looks := w.Name + " " + strings.Join(each(w.spec.Containers, func(c corev1.Container) string { return c.Image }), " ")
			// A plain nginx or haproxy is only a server.
			if !w.off && strings.Contains(looks, product) && containsAny(looks, "ingress", "traefik", "contour", "istiod", "cilium", "emissary", "operator") {
				return p.object(kind, o)
			}
		}
	}
	return nil
}
