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

// webhooks judges a configuration by the Services that it calls.
func (p *pass) webhooks(s *Status, config Object) {
	s.note("%s", count(len(webhooksOf(config)), "admission webhook"))
	for _, w := range webhooksOf(config) {
		if w.service == nil {
			continue
		}
		backend := p.backend(ref(serviceKind, w.service.Namespace, w.service.Name), *cmp.Or(w.service.Port, new(int32(443))), config, Finding{
			Code: WebhookUnavailable, Object: s.Object, Message: "the admission webhook " + w.name,
			Remedy: fmt.Sprintf("Install what serves it. If that was removed for good, delete %s too.", s.Object),
		})
		switch {
		case backend.ready() || backend.unknown:
		case w.optional():
			p.warnOf(s, backend, "the admission webhook "+w.name+" is skipped")
		case !slices.Contains(s.Children, backend):
			s.wait("the admission webhook %s has no backend, so what it guards is refused", w.name)
			s.adopt(backend)
		}
	}
}

// backend judges a Service that the API server calls. The finding is the caller's, and its message names the caller.
func (p *pass) backend(r Ref, port int32, caller Object, f Finding) *Status {
	s := &Status{Object: r}
	f.Key, f.since = "missing "+r.id(), changed(caller)
	switch svc, is := get[*corev1.Service](p, r); {
	case is == unreadable:
		s.cannotTell()
	case is == absent:
		s.wait("does not exist")
		f.Message += fmt.Sprintf(" has no backend: its Service %s/%s does not exist", r.Namespace, r.Name)
		p.flag(s, f)
	case svc.Spec.Type != corev1.ServiceTypeExternalName && !slices.ContainsFunc(svc.Spec.Ports, func(sp corev1.ServicePort) bool { return sp.Port == port }):
		s.wait("has no port %d", port)
		f.Message += fmt.Sprintf(" calls port %d of Service %s/%s, which has only %s", port, r.Namespace, r.Name, servicePorts(svc))
		f.Remedy = "Make the two ports agree."
		p.flag(s, f)
	default:
		return p.object(serviceKind, svc)
	}
	return s
}

// webhookFails follows a refusal to the webhook that could not be called.
func (p *pass) webhookFails(s *Status, name, said string, f Finding) {
	f.Code, f.patience = WebhookUnavailable, retries
	f.Message, f.Evidence = fmt.Sprintf("no pod can be created, because the admission webhook %s cannot be called", name), []string{said}
	f.Remedy = "Check the webhook's server, and that its certificate matches the caBundle."
	allKnown := true
	for _, kind := range []schema.GroupKind{mutatingKind, validatingKind} {
		configs, known := list[Object](p, kind, "")
		allKnown = allKnown && known
		for _, config := range configs {
			w, ok := find(webhooksOf(config), func(w webhook) bool { return w.name == name && !w.optional() })
			if !ok || w.service != nil && containsAny(said, ".svc:") && !containsAny(said, "//"+w.service.Name+"."+w.service.Namespace+".svc:") {
				continue
			}
			f.since = latest(f.since, changed(config))
			if child := p.object(kind, config); !child.ready() {
				s.adopt(child)
				if child.explained() || !child.anywhere(func(s *Status) bool { return s.Object == f.Object }) {
					return
				}
			} else if w.service != nil && containsAny(said, "no endpoints", "not found", "connection refused") {
				f.patience = minutes // It has a backend now, and the controller will try again.
			}
			p.flag(s, f)
			return
		}
	}
	if !allKnown {
		p.flag(s, f)
	}
}

// apiService judges an aggregated API.
func (p *pass) apiService(s *Status, api *unstructured.Unstructured) {
	c, _ := find(conditionsOf(api), func(c condition) bool { return c.kind == "Available" })
	if c.status == "True" {
		s.note("available")
		return
	}
	s.wait("the aggregated API is not available, so discovery fails and no namespace can be deleted")
	f := Finding{
		Code: APIUnavailable, Object: s.Object, Message: "the aggregated API " + api.GetName(),
		Remedy: "Repair what serves it. If that was removed for good: " + p.command("", "delete apiservice/%s", api.GetName()),
	}
	if name := text(api.Object, "spec", "service", "name"); name != "" {
		port, ok, _ := unstructured.NestedInt64(api.Object, "spec", "service", "port")
		if !ok {
			port = 443
		}
		backend := p.backend(ref(serviceKind, text(api.Object, "spec", "service", "namespace"), name), int32(port), api, f)
		if !backend.ready() && !backend.unknown {
			s.adopt(backend)
			return
		}
	}
	f.Message, f.since, f.patience = sentence(f.Message+" is not available", c.reason, c.message), latest(changed(api), c.since), retries
	if tunnel, _ := p.tunnel(); tunnel != "" {
		f.Evidence = []string{"the API server reaches it through " + tunnel}
	}
	p.flag(s, f)
}
