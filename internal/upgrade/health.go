package upgrade

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/wetdock/wetdock/internal/diagnose"
)

const (
	digestSize = 6
	// maxBaseline keeps a Cluster's status below 200 KiB.
	maxBaseline = 25000
)

// Subject is one thing whose health is compared.
type Subject struct {
	Name string
	// Fault is empty while it is healthy.
	Fault string
	// Certain tells that the fault will not pass by itself.
	Certain bool
	// Hidden marks a subject that is seen only while it has a fault.
	Hidden bool
}

// SubjectsOf lists what a diagnosis has judged.
func SubjectsOf(report diagnose.Report) (all []Subject) {
	for _, s := range report.Objects {
		subject := Subject{Name: s.Object.String(), Hidden: s.Object.Kind == "APIService"}
		if s.Object.Namespace != "" {
			subject.Name += " in " + s.Object.Namespace
		}
		if verdict := s.Verdict(); verdict != diagnose.Ready {
			subject.Fault, subject.Certain = causeOf(s, report.Findings), verdict == diagnose.Blocked
		}
		all = append(all, subject)
	}
	return all
}

func causeOf(s *diagnose.Status, findings []diagnose.Finding) string {
	for _, f := range findings {
		if f.Severity == diagnose.Error && (f.Object == s.Object || slices.Contains(f.Affects, s.Object)) {
			return fmt.Sprintf("%s [%s]", f.Message, f.Code)
		}
	}
	return cmp.Or(s.Summary(), "not ready")
}

func (s Subject) digest() [digestSize]byte {
	sum := sha256.Sum256([]byte(s.Name))
	return [digestSize]byte(sum[:digestSize])
}

// Baseline remembers what is healthy and, of the hidden subjects, what is not.
func Baseline(subjects []Subject) (baseline []byte) {
	for _, s := range subjects {
		if digest := s.digest(); (s.Fault == "") != s.Hidden && len(baseline) < maxBaseline*digestSize {
			baseline = append(baseline, digest[:]...)
		}
	}
	return baseline
}

// Regressions names what was healthy and no longer is, and tells whether any of that is certain to stay so.
func Regressions(baseline []byte, now []Subject) (text string, certain bool) {
	listed := map[string]bool{}
	for digest := range slices.Chunk(baseline, digestSize) {
		listed[string(digest)] = true
	}
	var lines []string
	for _, s := range now {
		if digest := s.digest(); s.Fault != "" && listed[string(digest[:])] != s.Hidden {
			lines, certain = append(lines, s.Name+": "+s.Fault), certain || s.Certain
		}
	}
	return some(lines), certain
}
