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

// checkPodCreation explains why a controller lacks pods. A controller retries ever more slowly,
// so each refusal is checked against the current state.
func (d *diagnosis) checkPodCreation(s *Status, owner Object, spec *corev1.PodSpec, r refusal) {
	namespace := owner.GetNamespace()
	account := ref(serviceAccountKind, namespace, cmp.Or(spec.ServiceAccountName, "default"))
	accountIs := d.presence(account)
	if accountIs == absent {
		hint, others := d.didYouMean(account)
		f := Finding{
			Code: ServiceAccountMissing, Key: "missing " + account.id(), since: lastChanged(owner), Evidence: []string{others},
			Message: fmt.Sprintf("no pod can be created, because %s does not exist%s", account, hint),
			Remedy:  "Correct serviceAccountName, or: " + d.command(namespace, "create serviceaccount %s", account.Name),
		}
		if account.Name == "default" {
			f.extraGrace = graceRetries // A controller creates it.
		}
		d.addFinding(s, f)
		return
	}
	// A condition keeps its first message, while an Event has the latest one.
	if e := d.event(owner, "FailedCreate", "SuccessfulCreate"); e != nil && e.Reason == "FailedCreate" {
		r = refusal{e.Message, latest(firstSeen(e), r.since)}
		if e.Count > 1 || strings.HasPrefix(e.Message, "(combined") {
			r.since = d.firstRefusal(owner)
		}
	}
	if r.message == "" || accountIs == present && strings.Contains(r.message, "error looking up service account") {
		return
	}
	message := refusalPreamble.ReplaceAllString(r.message, "")
	f := Finding{
		Code: AdmissionRefuses, Key: "creation " + s.Object.id(), since: latest(r.since, lastChanged(owner)),
		Message: "the API server refuses its pods: " + message, Remedy: "Change the pod template to satisfy the rule, or ask whoever set it.",
	}
	s.note("%s; its pods cannot be created", s.Note)
	if m := webhookName.FindStringSubmatch(message); m != nil {
		d.explainWebhookFailure(s, m[1], message, f)
		return
	}
	switch m := quotaName.FindStringSubmatch(message); {
	case m != nil && !d.explainQuota(s, ref(quotaKind, namespace, m[1]), message, &f):
		return
	case strings.Contains(message, "error looking up service account"):
		f.Code = ServiceAccountMissing
		f.extraGrace = graceBrief
		f.Remedy = "Create the ServiceAccount, or correct serviceAccountName."
	case containsAny(message, "status unknown for quota", "timeout", "Internal error", "etcdserver"):
		f.extraGrace = graceSlowStart
	case strings.Contains(message, "no PriorityClass") && !d.explainMissingClass(ref(priorityClassKind, "", spec.PriorityClassName), &f),
		missingRuntime.MatchString(message) && !d.explainMissingClass(ref(runtimeClassKind, "", *cmp.Or(spec.RuntimeClassName, new(""))), &f):
		return
	}
	d.addFinding(s, f)
}

// explainMissingClass fills in f for a refusal that is due to a missing class, and reports whether the refusal still applies.
func (d *diagnosis) explainMissingClass(class Ref, f *Finding) bool {
	hint, others := d.didYouMean(class)
	f.Message += hint
	f.Remedy = "Create the class, or correct its name in the pod template."
	is := d.presence(class)
	f.Evidence = []string{others}
	if is == unreadable {
		f.Evidence, f.extraGrace = nil, graceBrief
	}
	return is != present
}

// firstRefusal returns when the current series of refusals began.
func (d *diagnosis) firstRefusal(owner Object) (first time.Time) {
	for _, e := range d.events(owner) {
		if e.Reason == "SuccessfulCreate" {
			return latest(first, lastSeen(e))
		}
		if e.Reason == "FailedCreate" && (first.IsZero() || firstSeen(e).Before(first)) {
			first = firstSeen(e)
		}
	}
	return first
}

// explainQuota fills in f for a refusal by a quota, and reports whether the refusal still applies.
func (d *diagnosis) explainQuota(s *Status, r Ref, message string, f *Finding) bool {
	f.Code = QuotaRefuses
	f.Message = fmt.Sprintf("%s refuses its pods: %s", r, message)
	f.Remedy = "Set those requests and limits on every container, or give the namespace a LimitRange with defaults."
	quota, is := get[*corev1.ResourceQuota](d, r)
	if is == present {
		f.since = latest(f.since, lastChanged(quota))
	}
	m := quotaRequest.FindStringSubmatch(message)
	if m == nil || is == absent {
		return is != absent
	}
	f.Remedy = "Ask for less, free some, or raise the quota. A rollout needs room for its extra pods. See: " +
		d.command(r.Namespace, "describe quota/%s", r.Name)
	if d.hasTerminatingPods(r.Namespace) || strings.HasPrefix(s.Note, "rolling out") && len(s.Children) > 0 {
		f.extraGrace = graceSlowStart // Old pods make room as new ones become ready.
	}
	return is == unreadable || slices.ContainsFunc(strings.Split(m[1], ","), func(request string) bool {
		name, amount, _ := strings.Cut(request, "=")
		total, err := resource.ParseQuantity(amount)
		total.Add(quota.Status.Used[corev1.ResourceName(name)])
		limit, limited := quota.Spec.Hard[corev1.ResourceName(name)]
		return err != nil || limited && total.Cmp(limit) > 0
	})
}
