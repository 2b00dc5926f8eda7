package diagnose

import (
	"cmp"
	"time"
)

// Severity says how a finding affects the verdict.
type Severity string

// The severities.
const (
	// Error makes the verdict blocked.
	Error Severity = "error"
	// Warning is a likely cause within its grace period, or a problem that does not stop things from serving.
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
	// Symptoms describe what the cause does to the objects that depend on this one.
	Symptoms []string `json:"symptoms,omitempty"`
	Evidence []string `json:"evidence"`
	Remedy   string   `json:"remedy"`
	// Suspected is true if the cause has not yet lasted long enough to count.
	Suspected bool `json:"suspected,omitempty"`

	// Key is the same for one cause in every diagnosis.
	Key string `json:"-"`
	// Cause is Message without the container's log line that may end it, for readers who may not see logs.
	Cause string `json:"-"`
	// Affects lists the objects that the cause holds up.
	Affects []Ref `json:"-"`

	logLine    string // ends the Message in a report
	effect     effect
	since      time.Time     // when the cause began, as far as the objects show
	extraGrace time.Duration // on top of the grace period
	due        time.Time
}

type effect int

const (
	blocks  effect = iota // holds things up, and is an error when due
	delays                // holds things up, and is only a warning when due
	advises               // is a warning
	informs
)

// The extra grace that a cause gets, by how long it takes to resolve by itself in a healthy cluster.
const (
	// noGrace is for permanent failures, which get no grace period at all.
	noGrace time.Duration = -1
	// graceBrief covers a controller's reaction.
	graceBrief = 22 * time.Second
	// graceRetries covers a few rounds of a back-off.
	graceRetries = 45 * time.Second
	// graceSlowStart covers a program that logs nothing while it starts.
	graceSlowStart = 80 * time.Second
	// graceMinutes covers a cloud, and a program that shows signs of progress.
	graceMinutes = 5 * time.Minute
	// graceForever is for causes that are worth showing, but never become errors however long they last.
	graceForever = 100 * 365 * 24 * time.Hour
)

// addFinding adds a cause to s, and decides whether it counts yet.
func (d *diagnosis) addFinding(s *Status, f Finding) {
	f.Object = cmp.Or(f.Object, s.Object)
	f.Key = cmp.Or(f.Key, string(f.Code)+" "+f.Object.id())

	// A cause that appears between two diagnoses is new, however old its objects are.
	first, known := d.seen[f.Key]
	if !known && d.seen != nil {
		first = d.now
	}
	d.firstSeenAt[f.Key] = first
	if f.extraGrace != noGrace {
		// Timestamps are truncated to whole seconds.
		f.due = latest(f.since.Add(time.Second+f.extraGrace), first).Add(d.Grace)
	}

	f.Suspected = f.effect <= delays && d.now.Before(f.due)
	switch {
	case f.effect == informs, f.Suspected && (f.extraGrace > 0 || f.effect == delays):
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
