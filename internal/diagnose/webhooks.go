package diagnose

import (
	"cmp"
	"fmt"
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

type webhook struct {
	name    string
	service *admissionv1.ServiceReference
	policy  *admissionv1.FailurePolicyType
}

func (w webhook) optional() bool { return w.policy != nil && *w.policy == admissionv1.Ignore }

func webhooksOf(o Object) (hooks []webhook) {
	switch o := o.(type) {
	case *admissionv1.ValidatingWebhookConfiguration:
		for _, w := range o.Webhooks {
			hooks = append(hooks, webhook{w.Name, w.ClientConfig.Service, w.FailurePolicy})
		}
	case *admissionv1.MutatingWebhookConfiguration:
		for _, w := range o.Webhooks {
			hooks = append(hooks, webhook{w.Name, w.ClientConfig.Service, w.FailurePolicy})
		}
	}
	return hooks
}

// checkWebhooks checks a configuration by the Services that it calls.
func (d *diagnosis) checkWebhooks(s *Status, config Object) {
	s.note("%s", count(len(webhooksOf(config)), "admission webhook"))
	for _, w := range webhooksOf(config) {
		if w.service == nil {
			continue
		}
		port := *cmp.Or(w.service.Port, new(int32(443)))
		backend := d.checkAPIBackend(ref(serviceKind, w.service.Namespace, w.service.Name), port, config, Finding{
			Code: WebhookUnavailable, Object: s.Object, Message: "the admission webhook " + w.name,
			Remedy: fmt.Sprintf("Install what serves it. If that was removed for good, delete %s too.", s.Object),
		})
		switch {
		case backend.ready() || backend.unknown:
		case w.optional():
			d.addAsWarnings(s, backend, "the admission webhook "+w.name+" is skipped")
		case !slices.Contains(s.Children, backend):
			s.wait("the admission webhook %s has no backend, so what it guards is refused", w.name)
			s.addChildren(backend)
		}
	}
}

// checkAPIBackend checks a Service that the API server calls. f is the caller's finding, whose message names the caller.
func (d *diagnosis) checkAPIBackend(r Ref, port int32, caller Object, f Finding) *Status {
	s := &Status{Object: r}
	f.Key = "missing " + r.id()
	f.since = lastChanged(caller)
	switch svc, is := get[*corev1.Service](d, r); {
	case is == unreadable:
		s.markUnknown()
	case is == absent:
		s.wait("does not exist")
		f.Message += fmt.Sprintf(" has no backend: its Service %s/%s does not exist", r.Namespace, r.Name)
		d.addFinding(s, f)
	case svc.Spec.Type != corev1.ServiceTypeExternalName &&
		!slices.ContainsFunc(svc.Spec.Ports, func(sp corev1.ServicePort) bool { return sp.Port == port }):
		s.wait("has no port %d", port)
		f.Message += fmt.Sprintf(" calls port %d of Service %s/%s, which has only %s", port, r.Namespace, r.Name, servicePorts(svc))
		f.Remedy = "Make the two ports agree."
		d.addFinding(s, f)
	default:
		return d.checkObject(serviceKind, svc)
	}
	return s
}

// explainWebhookFailure follows a refusal to the webhook that could not be called.
func (d *diagnosis) explainWebhookFailure(s *Status, name, message string, f Finding) {
	f.Code, f.extraGrace = WebhookUnavailable, graceRetries
	f.Message = fmt.Sprintf("no pod can be created, because the admission webhook %s cannot be called", name)
	f.Evidence = []string{message}
	f.Remedy = "Check the webhook's server, and that its certificate matches the caBundle."
	allKnown := true
	for _, kind := range []schema.GroupKind{mutatingKind, validatingKind} {
		configs, known := list[Object](d, kind, "")
		allKnown = allKnown && known
		for _, config := range configs {
			w, ok := find(webhooksOf(config), func(w webhook) bool { return w.name == name && !w.optional() })
			if !ok || w.service != nil && containsAny(message, ".svc:") &&
				!containsAny(message, "//"+w.service.Name+"."+w.service.Namespace+".svc:") {
				continue
			}
			f.since = latest(f.since, lastChanged(config))
			if child := d.checkObject(kind, config); !child.ready() {
				s.addChildren(child)
				if child.explained() || !child.anywhere(func(s *Status) bool { return s.Object == f.Object }) {
					return
				}
			} else if w.service != nil && containsAny(message, "no endpoints", "not found", "connection refused") {
				f.extraGrace = graceMinutes // It has a backend now, and the controller will try again.
			}
			d.addFinding(s, f)
			return
		}
	}
	if !allKnown {
		d.addFinding(s, f)
	}
}

// checkAPIService checks an aggregated API.
func (d *diagnosis) checkAPIService(s *Status, api *unstructured.Unstructured) {
	c, _ := find(conditionsOf(api), func(c condition) bool { return c.kind == "Available" })
	if c.status == "True" {
		s.note("available")
		return
	}
	s.wait("the aggregated API is not available, so discovery fails and no namespace can be deleted")
	f := Finding{
		Code: APIUnavailable, Object: s.Object, Message: "the aggregated API " + api.GetName(),
		Remedy: "Repair what serves it. If that was removed for good: " + d.command("", "delete apiservice/%s", api.GetName()),
	}
	if name := nestedString(api.Object, "spec", "service", "name"); name != "" {
		port, ok, _ := unstructured.NestedInt64(api.Object, "spec", "service", "port")
		if !ok {
			port = 443
		}
		backend := d.checkAPIBackend(ref(serviceKind, nestedString(api.Object, "spec", "service", "namespace"), name), int32(port), api, f)
		if !backend.ready() && !backend.unknown {
			s.addChildren(backend)
			return
		}
	}
	f.Message = sentence(f.Message+" is not available", c.reason, c.message)
	f.since = latest(lastChanged(api), c.since)
	f.extraGrace = graceRetries
	if tunnel, _ := d.tunnel(); tunnel != "" {
		f.Evidence = []string{"the API server reaches it through " + tunnel}
	}
	d.addFinding(s, f)
}
