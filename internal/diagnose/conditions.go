package diagnose

import (
	"cmp"
	"errors"
	"regexp"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

type condition struct {
	kind, status, reason, message string
	since                         time.Time
	generation                    int64
}

func (c condition) String() string { return sentence(c.kind+" is "+c.status, c.reason, c.message) }

func nestedString(object map[string]any, path ...string) string {
	value, _, _ := unstructured.NestedString(object, path...)
	return value
}

func nestedMaps(object map[string]any, path ...string) (found []map[string]any) {
	value, _, _ := unstructured.NestedFieldNoCopy(object, path...)
	all, _ := value.([]any)
	for _, item := range all {
		if fields, ok := item.(map[string]any); ok {
			found = append(found, fields)
		}
	}
	return found
}

func conditionsOf(o *unstructured.Unstructured) (conditions []condition) {
	all := nestedMaps(o.Object, "status", "conditions")
	for _, parent := range nestedMaps(o.Object, "status", "parents") { // The Gateway API's routes.
		all = append(all, nestedMaps(parent, "conditions")...)
	}
	for _, fields := range all {
		c := condition{
			kind: nestedString(fields, "type"), status: nestedString(fields, "status"),
			reason: nestedString(fields, "reason"), message: nestedString(fields, "message"),
		}
		c.since, _ = time.Parse(time.RFC3339, nestedString(fields, "lastTransitionTime"))
		c.generation, _, _ = unstructured.NestedInt64(fields, "observedGeneration")
		conditions = append(conditions, c)
	}
	return conditions
}

var (
	goodConditions = []string{
		"Ready", "Available", "Established", "NamesAccepted", "Synced", "Accepted", "Programmed", "ResolvedRefs", "Succeeded", "Healthy",
	}
	badConditions  = []string{"Stalled", "Failed", "Degraded", "Error"}
	busyConditions = []string{"Reconciling", "Issuing"}

	badReason  = regexp.MustCompile(`(?i)fail|error|invalid|denied|reject|refus|forbid|missing|notfound|unsupported|exceed|conflict|crash`)
	busyReason = regexp.MustCompile(`(?i)ing$|pending|progress|wait|provision|creating|initial|starting|doesnotexist|dependency`)
)

// checkResource checks an object of any other kind by the conventions for conditions.
func (d *diagnosis) checkResource(s *Status, o *unstructured.Unstructured) {
	kind, _ := d.kind(s.Object.GroupKind())
	s.note("exists")
	switch {
	case kind.GroupKind == apiServiceKind:
		d.checkAPIService(s, o)
		return
	case !kind.custom() && kind.Kind != "CustomResourceDefinition":
		return // Such as an autoscaler or a disruption budget, whose conditions do not mean readiness.
	}
	conditions := conditionsOf(o)
	observed, tracked, _ := unstructured.NestedInt64(o.Object, "status", "observedGeneration")
	if tracked && observed > 0 && observed < o.GetGeneration() {
		s.wait("waiting for its controller")
		return
	}
	pick := func(kinds []string, match func(condition) bool) (condition, bool) {
		return find(conditions, func(c condition) bool { return slices.Contains(kinds, c.kind) && match(c) })
	}
	isTrue := func(c condition) bool { return c.status == "True" }
	_, ready := pick([]string{"Ready"}, isTrue)
	_, busy := pick(busyConditions, isTrue)
	if _, stale := pick(goodConditions[:1], func(c condition) bool { return c.generation > 0 && c.generation < o.GetGeneration() }); stale {
		s.wait("waiting for its controller")
		return
	}

	f := Finding{Code: ConditionFailed, Remedy: "See its controller's log, and: " + d.command(o.GetNamespace(), "describe %s", s.Object.arg())}
	c, bad := pick(badConditions, func(c condition) bool { return isTrue(c) && (!ready || c.kind == "Stalled") })
	if bad && c.kind != "Stalled" {
		f.extraGrace = graceBrief
	}
	if !bad && !ready {
		c, bad = pick(goodConditions, func(c condition) bool { return !isTrue(c) })
		switch {
		case !bad:
		case badReason.MatchString(c.reason) && !busy:
			f.extraGrace = d.graceOrCloud(graceBrief)
		case busy, c.status != "False", busyReason.MatchString(c.reason):
			s.wait("%s", c)
			return
		default:
			f.extraGrace = d.graceOrCloud(graceSlowStart)
		}
	}
	if !bad {
		d.checkResourcePhase(s, o, kind, ready, f)
		return
	}
	s.wait("%s is %s", c.kind, c.status)
	f.Message = "its controller reports that " + c.String()
	f.since = latest(c.since, lastChanged(o))
	d.addFinding(s, f)
}

// checkResourcePhase checks a custom resource whose conditions, if it has any, report nothing wrong.
func (d *diagnosis) checkResourcePhase(s *Status, o *unstructured.Unstructured, kind Kind, ready bool, f Finding) {
	status, _ := o.Object["status"].(map[string]any)
	switch phase := cmp.Or(nestedString(status, "phase"), nestedString(status, "state")); {
	case ready:
		s.note("ready")
	case badReason.MatchString(phase):
		s.wait("%s", phase)
		f.Message = sentence("its controller reports the phase "+phase, nestedString(status, "message"))
		f.since = lastChanged(o)
		f.extraGrace = graceBrief
		d.addFinding(s, f)
	case busyReason.MatchString(phase) && !strings.EqualFold(phase, "running") && !strings.HasSuffix(phase, "ed"):
		s.wait("%s", phase)
	case len(status) > 0 || !kind.HasStatus:
	case d.age(o.GetCreationTimestamp().Time) < d.Grace+graceBrief/2:
		s.wait("waiting for a first status")
	default:
		// Many kinds are only configuration, and never get a status.
		d.known(s.Object.String(), errors.New("no controller has given it a status"))
	}
}
