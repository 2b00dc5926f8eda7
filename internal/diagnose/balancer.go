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

func (d *diagnosis) checkLoadBalancer(s *Status, svc *corev1.Service) {
	addresses := each(svc.Status.LoadBalancer.Ingress, func(i corev1.LoadBalancerIngress) string { return cmp.Or(i.IP, i.Hostname) })
	ours := meta.FindStatusCondition(svc.Status.Conditions, balancerCondition)
	if len(addresses) > 0 {
		s.note("%s, behind the address %s", s.Note, joinFirstFew(addresses))
	} else {
		s.wait("%s; its load balancer has no address", s.Note)
	}
	switch {
	case ours != nil && ours.Status == metav1.ConditionFalse:
		f := Finding{
			Code: LoadBalancerPending, since: latest(lastChanged(svc), ours.LastTransitionTime.Time),
			Message:  "wetdock cannot give it its load balancer: " + ours.Message,
			Evidence: []string{balancerCondition + " is False: " + ours.Reason},
			Remedy:   "See: wetdock lb list",
		}
		if ours.Reason == balancerRetries {
			f.extraGrace = graceRetries
		}
		d.addFinding(s, f)
	case len(addresses) == 0:
		d.explainPendingBalancer(s, svc)
	case ours == nil:
		d.checkExposure(s, svc, addresses)
	case strings.HasPrefix(ours.Message, string(exposure.External)) && len(exposure.InternalKeys(svc.Annotations)) > 0:
		d.addFinding(s, Finding{
			Code: InternalButPublic, since: lastChanged(svc),
			Message: "it asks for an internal load balancer, but wetdock's service has not acted on that: " +
				"it still has the external address " + joinFirstFew(addresses),
			Evidence: []string{balancerCondition + " says: " + ours.Message},
			Remedy:   "Treat the Service as exposed. Check that the service runs: wetdock lb list",
		})
	}
}

func (d *diagnosis) explainPendingBalancer(s *Status, svc *corev1.Service) {
	class := *cmp.Or(svc.Spec.LoadBalancerClass, new(""))
	f := Finding{Code: LoadBalancerPending, since: lastChanged(svc), Remedy: "See: " + d.command(svc.Namespace, "describe service/%s", svc.Name)}
	events := filter(d.events(svc), func(e *corev1.Event) bool { return !strings.Contains(e.Source.Component, "endpoint") })
	warning, warned := find(events, func(e *corev1.Event) bool { return e.Type == corev1.EventTypeWarning })
	claimed := len(events) > 0 || len(svc.Finalizers) > 0 || len(svc.Status.Conditions) > 0
	switch {
	case warned:
		f.Message = sentence("its load balancer cannot be made", warning.Reason, warning.Message)
		f.extraGrace = d.graceOrCloud(graceBrief)
	case claimed, d.mayBeCloud() && (class == "" || isCloudOwned(class)):
		return
	case d.platform() == onWetdock && (class == "" || class == balancerClass):
		f.Message = "wetdock's service has not answered for its load balancer"
		f.extraGrace = graceSlowStart
		f.Remedy = "Check that the service runs: wetdock lb list"
	case d.classServed(svc):
		return
	case class != "":
		f.Code = LoadBalancerClassUnserved
		f.extraGrace = d.graceOrCloud(graceBrief)
		f.Message = "no controller has taken up the loadBalancerClass " + class
		f.Remedy = "Install the controller for that class, or create the Service anew without the class: it cannot be changed."
	default:
		f.Message = "nothing in this cluster provides load balancers"
		f.extraGrace = graceBrief
		f.Remedy = "Install a controller such as MetalLB, or use the type NodePort."
	}
	d.addFinding(s, f)
}

// classServed reports whether another Service of the same class has been given an address.
func (d *diagnosis) classServed(svc *corev1.Service) bool {
	type key struct{}
	class := func(svc *corev1.Service) string { return *cmp.Or(svc.Spec.LoadBalancerClass, new("")) }
	return slices.Contains(once(d, key{}, func() []string {
		all, _ := list[*corev1.Service](d, serviceKind, "")
		return distinct(each(filter(all, func(o *corev1.Service) bool { return len(o.Status.LoadBalancer.Ingress) > 0 }), class))
	}), class(svc))
}

func (d *diagnosis) checkExposure(s *Status, svc *corev1.Service, addresses []string) {
	asking := exposure.InternalKeys(svc.Annotations)
	address, exposed := find(addresses, isPublic)
	if len(asking) == 0 || !exposed {
		return
	}
	d.addFinding(s, Finding{
		Code: InternalButPublic, since: lastChanged(svc), extraGrace: d.graceOrCloud(0),
		Message:  fmt.Sprintf("it asks for an internal load balancer with %s, but got the public address %s", joinFirstFew(asking), address),
		Evidence: []string{"a provider ignores other providers' annotations, and may ignore its own once the load balancer exists"},
		Remedy:   "Treat the Service as exposed. Create it anew with the annotation that this cluster's provider documents.",
	})
}

// sharedRanges are not formally private, but are not routed on the internet either.
var sharedRanges = []netip.Prefix{
	netip.MustParsePrefix("100.64.0.0/10"), netip.MustParsePrefix("198.18.0.0/15"), netip.MustParsePrefix("240.0.0.0/4"),
}

func isPublic(address string) bool {
	ip, err := netip.ParseAddr(address)
	return err == nil && ip.IsGlobalUnicast() && !ip.IsPrivate() &&
		!slices.ContainsFunc(sharedRanges, func(r netip.Prefix) bool { return r.Contains(ip) })
}
