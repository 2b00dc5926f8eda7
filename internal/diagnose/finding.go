package diagnose

import (
	"cmp"
	"time"
)

// Severity says how a finding bears on the verdict.
type Severity string

// The severities.
const (
	// Error makes the verdict blocked.
	Error Severity = "error"
	// Warning is a likely cause within its grace period, or a fault that does not stop things from serving.
	Warning Severity = "warning"
	// Info is what could not be checked, or what may well be normal.
	Info Severity = "info"
)

// Finding is one root cause.
type Finding struct {
	Code     Code     `json:"code"`
	Severity Severity `json:"severity"`
	Object   Ref      `json:"object"`
	Message  string   `json:"message"`
	// Symptoms tell what the cause does to the objects above it.
	Symptoms []string `json:"symptoms,omitempty"`
	Evidence []string `json:"evidence"`
	Remedy   string   `json:"remedy"`
	// Suspected tells that the cause has not yet lasted long enough to count.
	Suspected bool `json:"suspected,omitempty"`

	// Key is the same for one cause in every pass.
	Key string `json:"-"`
	// Cause is Message without the line of a container's log that may end it, for readers who may not see logs.
	Cause string `json:"-"`
	// Affects lists the objects that the cause holds up.
	Affects []Ref `json:"-"`

	logLine  string // ends the Message in a report
	effect   effect
	since    time.Time     // when the cause began, as far as the objects tell
	patience time.Duration // on top of the grace period
	due      time.Time
}

type effect int

const (
	blocks  effect = iota // holds things up, and is an error when due
	delays                // holds things up, and is only a warning when due
	advises               // is a warning
	informs
)

// How much longer than the grace period a cause gets, by how long it takes to pass when all is well.
const (
	// final is for what has ended for good, and gets no grace at all.
	final time.Duration = -1
	// brief covers a controller's reaction.
	brief = 22 * time.Second
	// retries covers a few rounds of a back-off.
	retries = 45 * time.Second
	// slowStart covers a program that starts in silence.
	slowStart = 80 * time.Second
	// minutes covers a cloud, and a program that shows signs of progress.
	minutes = 5 * time.Minute
	// endless is for what is worth showing, but proves nothing however long it lasts.
	endless = 100 * 365 * 24 * time.Hour
)

// flag records a cause on s, and decides whether it counts yet.
func (p *pass) flag(s *Status, f Finding) {
	f.Object = cmp.Or(f.Object, s.Object)
	f.Key = cmp.Or(f.Key, string(f.Code)+" "+f.Object.id())

	// What appears while we watch is new, however old its objects are.
	first, known := p.seen[f.Key]
	if !known && p.seen != nil {
		first = p.now
	}
	p.flagged[f.Key] = first
	if f.patience != final {
		// Timestamps are cut to whole seconds.
		f.due = latest(f.since.Add(time.Second+f.patience), first).Add(p.Grace)
	}

	f.Suspected = f.effect <= delays && p.now.Before(f.due)
	switch {
	case f.effect == informs, f.Suspected && (f.patience > 0 || f.effect == delays):
		f.Severity = Info
	case f.Suspected, f.effect != blocks:
		f.Severity = Warning
	default:
		f.Severity = Error
	}
	s.findings = append(s.findings, f)
}

func latest(times ...time.Time) (last time.Time) {
	for _, t := range times {
		if t.After(last) {
			last = t
		}
	}
	return last
}
