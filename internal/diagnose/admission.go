package diagnose

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// refusal is the API server's answer to a controller that tried to create a pod.
type refusal struct {
	message string
	since   time.Time
}

var (
	refusalPreamble = regexp.MustCompile(`^.*?(?:is forbidden: |Error creating: |failed error: )(?:pods "[^"]*" is forbidden: )?`)
	quotaName       = regexp.MustCompile(`(?:exceeded|failed) quota: ([^,: ]+)`)
	quotaRequest    = regexp.MustCompile(`requested: (\S+), used`)
	missingRuntime  = regexp.MustCompile(`RuntimeClass "[^"]*" not found`)
	webhookName     = regexp.MustCompile(`failed calling webhook "([^"]+)"`)
)

// creation explains a controller that lacks pods. It retries ever more slowly, so each refusal is checked against what holds now.
func (p *pass) creation(s *Status, owner Object, spec *corev1.PodSpec, r refusal) {
	namespace := owner.GetNamespace()
	account := ref(serviceAccountKind, namespace, cmp.Or(spec.ServiceAccountName, "default"))
	accountIs := p.presence(account)
	if accountIs == absent {
		hint, others := p.didYouMean(account)
		f := Finding{
			Code: ServiceAccountMissing, Key: "missing " + account.id(), since: changed(owner), Evidence: []string{others},
			Message: fmt.Sprintf("no pod can be created, because %s does not exist%s", account, hint),
			Remedy:  "Correct serviceAccountName, or: " + p.command(namespace, "create serviceaccount %s", account.Name),
		}
		if account.Name == "default" {
			f.patience = retries // A controller makes it.
		}
		p.flag(s, f)
		return
	}
	// A condition keeps its first message, and an Event has the last.
	if e := p.event(owner, "FailedCreate", "SuccessfulCreate"); e != nil && e.Reason == "FailedCreate" {
		r = refusal{e.Message, latest(firstSeen(e), r.since)}
		if e.Count > 1 || strings.HasPrefix(e.Message, "(combined") {
			r.since = p.firstRefusal(owner)
		}
	}
	if r.message == "" || accountIs == present && strings.Contains(r.message, "error looking up service account") {
		return
	}
	said := refusalPreamble.ReplaceAllString(r.message, "")
	f := Finding{
		Code: AdmissionRefuses, Key: "creation " + s.Object.id(), since: latest(r.since, changed(owner)),
		Message: "the API server refuses its pods: " + said, Remedy: "Change the pod template to satisfy the rule, or ask whoever set it.",
	}
	s.note("%s; its pods cannot be created", s.Note)
	if m := webhookName.FindStringSubmatch(said); m != nil {
		p.webhookFails(s, m[1], said, f)
		return
	}
	switch m := quotaName.FindStringSubmatch(said); {
	case m != nil && !p.quota(s, ref(quotaKind, namespace, m[1]), said, &f):
		return
	case strings.Contains(said, "error looking up service account"):
		f.Code, f.patience, f.Remedy = ServiceAccountMissing, brief, "Create the ServiceAccount, or correct serviceAccountName."
	case containsAny(said, "status unknown for quota", "timeout", "Internal error", "etcdserver"):
		f.patience = slowStart
	case strings.Contains(said, "no PriorityClass") && !p.lacksClass(ref(priorityClassKind, "", spec.PriorityClassName), &f),
		missingRuntime.MatchString(said) && !p.lacksClass(ref(runtimeClassKind, "", *cmp.Or(spec.RuntimeClassName, new(""))), &f):
		return
	}
	p.flag(s, f)
}

// lacksClass fills in a refusal for want of a class, and tells whether it still holds.
func (p *pass) lacksClass(class Ref, f *Finding) bool {
	hint, others := p.didYouMean(class)
	f.Message, f.Remedy = f.Message+hint, "Create the class, or correct its name in the pod template."
	is := p.presence(class)
	if f.Evidence = []string{others}; is == unreadable {
		f.Evidence, f.patience = nil, brief
	}
	return is != present
}

// firstRefusal returns when the present run of refusals began.
func (p *pass) firstRefusal(owner Object) (first time.Time) {
	for _, e := range p.events(owner) {
		if e.Reason == "SuccessfulCreate" {
			return latest(first, lastSeen(e))
		}
		if e.Reason == "FailedCreate" && (first.IsZero() || firstSeen(e).Before(first)) {
			first = firstSeen(e)
		}
	}
	return first
}

// quota fills in a refusal by a quota, and tells whether it still holds.
func (p *pass) quota(s *Status, r Ref, said string, f *Finding) bool {
	f.Code, f.Message = QuotaRefuses, fmt.Sprintf("%s refuses its pods: %s", r, said)
	f.Remedy = "Set those requests and limits on every container, or give the namespace a LimitRange with defaults."
	quota, is := get[*corev1.ResourceQuota](p, r)
	if is == present {
		f.since = latest(f.since, changed(quota))
	}
	m := quotaRequest.FindStringSubmatch(said)
	if m == nil || is == absent {
		return is != absent
	}
	f.Remedy = "Ask for less, free some, or raise the quota. A rollout needs room for its extra pods. See: " + p.command(r.Namespace, "describe quota/%s", r.Name)
	if p.podsLeaving(r.Namespace) || strings.HasPrefix(s.Note, "rolling out") && len(s.Children) > 0 {
		f.patience = slowStart // Old pods make room as new ones become ready.
	}
	return is == unreadable || slices.ContainsFunc(strings.Split(m[1], ","), func(request string) bool {
		name, amount, _ := strings.Cut(request, "=")
		total, err := resource.ParseQuantity(amount)
		total.Add(quota.Status.Used[corev1.ResourceName(name)])
		limit, limited := quota.Spec.Hard[corev1.ResourceName(name)]
		return err != nil || limited && total.Cmp(limit) > 0
	})
}
