package diagnose

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
)

const (
	maxSymptoms = 5
	maxEvidence = 8
	maxWaiting  = 20
)

// report gathers one finding for each cause from the chains below the subjects.
func (d *diagnosis) report(subjects []*Status) Report {
	r := Report{Verdict: Ready, Findings: []Finding{}, Objects: subjects, Incomplete: d.incomplete, Empty: d.empty}
	c := causes{byKey: map[string]*cause{}}
	decidable := false
	for _, s := range subjects {
		c.collect(s, nil)
		switch s.Verdict() {
		case Blocked:
			r.Verdict = Blocked
			decidable = true
		case Progressing:
			r.Waiting = append(r.Waiting, s.Object.String()+": "+s.Summary())
			decidable = decidable || !s.unknown
			if r.Verdict == Ready {
				r.Verdict = Progressing
			}
		}
	}
	r.Undecidable = r.Verdict != Ready && !decidable
	r.Waiting = atMost(maxWaiting, r.Waiting)
	for _, cause := range c.inOrder {
		if cause.Suspected && cause.extraGrace != graceForever && (r.Next.IsZero() || cause.due.Before(r.Next)) {
			r.Next = cause.due
		}
		r.Findings = append(r.Findings, cause.finding())
	}
	slices.SortStableFunc(r.Findings, func(a, b Finding) int { return rank(a) - rank(b) })
	for _, reason := range slices.Sorted(maps.Keys(d.unchecked)) {
		r.Findings = append(r.Findings, d.notCheckedFinding(reason))
	}
	return r
}

// Unchanged returns the report for a command that changed nothing that can be waited for. That is
// not an error, but it does not show that anything is ready.
func Unchanged() Report {
	return Report{Verdict: Progressing, Empty: true, Findings: []Finding{{
		Code: NothingMatches, Severity: Info, Object: clusterRef(""), Evidence: []string{},
		Message: "the command changed no workload, Service, Ingress, claim or custom resource, so nothing was checked",
		Remedy:  "To check what is there, use wetdock doctor.",
	}}}
}

func rank(f Finding) int { return slices.Index([]Severity{Error, Warning, Info}, f.Severity) }

// Summary returns the object's note, followed by the note at the end of its first chain of dependencies that is not ready.
func (s *Status) Summary() string {
	for leaf := s; ; {
		i := slices.IndexFunc(leaf.Children, func(child *Status) bool { return !child.ready() })
		if i < 0 {
			if leaf != s {
				return s.Note + "; " + leaf.line()
			}
			return s.Note
		}
		leaf = leaf.Children[i]
	}
}

func (s *Status) line() string { return s.Object.String() + ": " + cmp.Or(s.Note, "not ready") }

type causes struct {
	byKey   map[string]*cause
	inOrder []*cause
}

type cause struct {
	Finding
	affected []*Status
	listed   map[Ref]bool
}

func (c *causes) collect(s *Status, above []*Status) {
	s.Note = sanitize(s.Note, maxLine)
	chain := append(slices.Clip(above), s)
	for _, f := range s.findings {
		known := c.byKey[f.Key]
		if known == nil {
			known = &cause{Finding: f, listed: map[Ref]bool{}}
			c.byKey[f.Key] = known
			c.inOrder = append(c.inOrder, known)
		} else if rank(f) < rank(known.Finding) {
			known.Finding = f
		}
		for _, link := range chain {
			if !known.listed[link.Object] {
				known.listed[link.Object] = true
				known.affected = append(known.affected, link)
			}
		}
	}
	for _, child := range s.Children {
		c.collect(child, chain)
	}
}

func (c *cause) finding() Finding {
	f := c.Finding
	var symptoms, pods []string
	for _, s := range c.affected {
		f.Affects = append(f.Affects, s.Object)
		switch {
		case f.effect != blocks || s.Note == "":
		case s.Object.GroupKind() == podKind:
			pods = append(pods, s.line())
		default:
			symptoms = append(symptoms, s.line())
		}
	}
	if len(pods) > 1 {
		pods = []string{fmt.Sprintf("%s (and %s)", pods[0], count(len(pods)-1, "more pod"))}
	}
	f.Symptoms = append(atMost(maxSymptoms, symptoms), pods...)
	f.Cause = sanitize(f.Message, maxMessage)
	f.Message = sanitize(sentence(f.Message, f.logLine), maxMessage)
	f.Remedy = sanitize(f.Remedy, maxRemedy)
	evidence := []string{}
	for _, line := range f.Evidence {
		if line = sanitize(line, maxLine); line != "" {
			evidence = append(evidence, line)
		}
	}
	f.Evidence = atMost(maxEvidence, evidence)
	return f
}

func (d *diagnosis) notCheckedFinding(reason string) Finding {
	what := slices.Compact(slices.Sorted(slices.Values(d.unchecked[reason])))
	object := clusterRef("")
	if d.Scope.Namespace != "" {
		object = ref(namespaceKind, "", d.Scope.Namespace)
	}
	return Finding{
		Code: NotChecked, Severity: Info, Object: object, Key: string(NotChecked) + reason,
		Message:  sanitize("could not check "+joinFirstFew(what), maxMessage),
		Evidence: []string{sanitize(reason, maxLine)},
		Remedy:   "This counts neither as healthy nor as broken.",
	}
}
