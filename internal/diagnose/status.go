package diagnose

import (
	"fmt"
	"slices"
)

// Status is the result of checking one object.
type Status struct {
	Object Ref
	// Note describes the object's state in a few words.
	Note string
	// Children are what the object depends on. It is ready only if they all are.
	Children []*Status

	waiting  bool
	unknown  bool // it cannot be checked
	open     bool // it is being checked
	findings []Finding
}

// status checks an object only once in a diagnosis.
func (d *diagnosis) status(ref Ref, check func(*Status)) *Status {
	s := d.statuses[ref]
	switch {
	case s == nil:
		s = &Status{Object: ref, open: true}
		d.statuses[ref] = s
		check(s)
		s.open = false
	case s.open:
		// An example is a webhook that guards its own pods. The placeholder breaks the cycle.
		return &Status{Object: ref, Note: "depends on itself", waiting: true}
	}
	return s
}

func (s *Status) note(format string, args ...any) { s.Note = fmt.Sprintf(format, args...) }

func (s *Status) wait(format string, args ...any) {
	s.waiting = true
	s.note(format, args...)
}

func (s *Status) markUnknown() { s.waiting, s.unknown, s.Note = true, true, "cannot be checked" }

func (s *Status) addChildren(children ...*Status) { s.Children = append(s.Children, children...) }

// Verdict returns the verdict for the object and all that it depends on.
func (s *Status) Verdict() Verdict {
	switch {
	case s.has(func(f Finding) bool { return f.Severity == Error }):
		return Blocked
	case s.anywhere(func(s *Status) bool { return s.waiting }), s.has(func(f Finding) bool { return f.Suspected }):
		return Progressing
	}
	return Ready
}

func (s *Status) ready() bool   { return s.Verdict() == Ready }
func (s *Status) blocked() bool { return s.Verdict() == Blocked }

// explained reports whether a cause is known or suspected.
func (s *Status) explained() bool { return s.has(func(f Finding) bool { return f.effect == blocks }) }

func (s *Status) has(match func(Finding) bool) bool {
	return s.anywhere(func(s *Status) bool { return slices.ContainsFunc(s.findings, match) })
}

func (s *Status) anywhere(match func(*Status) bool) bool {
	return match(s) || slices.ContainsFunc(s.Children, func(child *Status) bool { return child.anywhere(match) })
}
