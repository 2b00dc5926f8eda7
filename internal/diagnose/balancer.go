package diagnose

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/wetdock/wetdock/internal/kube/exposure"
)

func (p *pass) loadBalancer(s *Status, svc *corev1.Service) {
	addresses := each(svc.Status.LoadBalancer.Ingress, func(i corev1.LoadBalancerIngress) string { return cmp.Or(i.IP, i.Hostname) })
	ours := meta.FindStatusCondition(svc.Status.Conditions, balancerCondition)
	if len(addresses) > 0 {
		s.note("%s, behind the address %s", s.Note, some(addresses))
	} else {
		s.wait("%s; its load balancer has no address", s.Note)
	}
	switch {
	case ours != nil && ours.Status == metav1.ConditionFalse:
		f := Finding{
			Code: LoadBalancerPending, since: latest(changed(svc), ours.LastTransitionTime.Time),
			Message: "wetdock cannot give it its load balancer: " + ours.Message, Evidence: []string{balancerCondition + " is False: " + ours.Reason},
			Remedy: "See: wetdock lb list",
		}
		if ours.Reason == balancerRetries {
			f.patience = retries
		}
		p.flag(s, f)
	case len(addresses) == 0:
		p.pendingBalancer(s, svc)
	case ours == nil:
		p.exposure(s, svc, addresses)
	case strings.HasPrefix(ours.Message, string(exposure.External)) && len(exposure.Asking(svc.Annotations)) > 0:
		p.flag(s, Finding{
			Code: InternalButPublic, since: changed(svc),
			Message:  "it asks for an internal load balancer, but wetdock's service has not acted on that: it still has the external address " + some(addresses),
			Evidence: []string{balancerCondition + " says: " + ours.Message},
			Remedy:   "Treat the Service as exposed. Check that the service runs: wetdock lb list",
		})
	}
}

func (p *pass) pendingBalancer(s *Status, svc *corev1.Service) {
	class := *cmp.Or(svc.Spec.LoadBalancerClass, new(""))
	f := Finding{Code: LoadBalancerPending, since: changed(svc), Remedy: "See: " + p.command(svc.Namespace, "describe service/%s", svc.Name)}
	events := filter(p.events(svc), func(e *corev1.Event) bool { return !strings.Contains(e.Source.Component, "endpoint") })
	complaint, complains := find(events, func(e *corev1.Event) bool { return e.Type == corev1.EventTypeWarning })
	claimed := len(events) > 0 || len(svc.Finalizers) > 0 || len(svc.Status.Conditions) > 0
	switch {
	case complains:
		f.Message, f.patience = sentence("its load balancer cannot be made", complaint.Reason, complaint.Message), p.orOnCloud(brief)
	case claimed, p.mayBeCloud() && (class == "" || ofACloud(class)):
		return
	case p.platform() == onWetdock && (class == "" || class == balancerClass):
		f.Message, f.patience, f.Remedy = "wetdock's service has not answered for its load balancer", slowStart, "Check that the service runs: wetdock lb list"
	case p.classServed(svc):
		return
	case class != "":
		f.Code, f.patience = LoadBalancerClassUnserved, p.orOnCloud(brief)
		f.Message = "no controller has taken up the loadBalancerClass " + class
		f.Remedy = "Install the controller for that class, or create the Service anew without the class: it cannot be changed."
	default:
		f.Message, f.patience = "nothing in this cluster provides load balancers", brief
		f.Remedy = "Install a controller such as MetalLB, or use the type NodePort."
	}
	p.flag(s, f)
}

// classServed tells whether another Service of the same class has been given an address.
func (p *pass) classServed(svc *corev1.Service) bool {
	type key struct{}
	class := func(svc *corev1.Service) string { return *cmp.Or(svc.Spec.LoadBalancerClass, new("")) }
	return slices.Contains(once(p, key{}, func() []string {
		all, _ := list[*corev1.Service](p, serviceKind, "")
		return distinct(each(filter(all, func(o *corev1.Service) bool { return len(o.Status.LoadBalancer.Ingress) > 0 }), class))
	}), class(svc))
}

func (p *pass) exposure(s *Status, svc *corev1.Service, addresses []string) {
	asking := exposure.Asking(svc.Annotations)
	address, exposed := find(addresses, public)
	if len(asking) == 0 || !exposed {
		return
	}
	p.flag(s, Finding{
		Code: InternalButPublic, since: changed(svc), patience: p.orOnCloud(0),
		Message:  fmt.Sprintf("it asks for an internal load balancer with %s, but got the public address %s", some(asking), address),
		Evidence: []string{"a provider ignores other providers' annotations, and may ignore its own once the load balancer exists"},
		Remedy:   "Treat the Service as exposed. Create it anew with the annotation that this cluster's provider documents.",
	})
}

// sharedRanges are not private by the book, but are not routed on the internet either.
var sharedRanges = []netip.Prefix{netip.MustParsePrefix("100.64.0.0/10"), netip.MustParsePrefix("198.18.0.0/15"), netip.MustParsePrefix("240.0.0.0/4")}

func public(address string) bool {
	ip, err := netip.ParseAddr(address)
	return err == nil && ip.IsGlobalUnicast() && !ip.IsPrivate() && !slices.ContainsFunc(sharedRanges, func(r netip.Prefix) bool { return r.Contains(ip) })
}
