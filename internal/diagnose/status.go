package diagnose

import (
	"fmt"
	"slices"
)

// Status is the judgement of one object.
type Status struct {
	Object Ref
	// Note says in a few words how the object is.
	Note string
	// Children are what the object depends on. It is ready only if they all are.
	Children []*Status

	waiting  bool
	unknown  bool // it cannot be judged
	open     bool // it is being judged
	findings []Finding
}

// status judges an object only once in a pass.
func (p *pass) status(ref Ref, judge func(*Status)) *Status {
	s := p.statuses[ref]
	switch {
	case s == nil:
		s = &Status{Object: ref, open: true}
		p.statuses[ref] = s
		judge(s)
		s.open = false
	case s.open:
		// Such as a webhook that guards its own pods. The stand-in keeps the chain from closing.
		return &Status{Object: ref, Note: "depends on itself", waiting: true}
	}
	return s
}

func (s *Status) note(format string, args ...any) { s.Note = fmt.Sprintf(format, args...) }

func (s *Status) wait(format string, args ...any) {
	s.waiting = true
	s.note(format, args...)
}

func (s *Status) cannotTell() { s.waiting, s.unknown, s.Note = true, true, "cannot be checked" }

func (s *Status) adopt(children ...*Status) { s.Children = append(s.Children, children...) }

// Verdict judges the object with all that it depends on.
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

// explained tells whether a cause is known or suspected.
func (s *Status) explained() bool { return s.has(func(f Finding) bool { return f.effect == blocks }) }

func (s *Status) has(match func(Finding) bool) bool {
	return s.anywhere(func(s *Status) bool { return slices.ContainsFunc(s.findings, match) })
}

func (s *Status) anywhere(match func(*Status) bool) bool {
	return match(s) || slices.ContainsFunc(s.Children, func(child *Status) bool { return child.anywhere(match) })
}
