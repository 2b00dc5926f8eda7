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
	// Problem is empty while the subject is healthy.
	Problem string
	// Certain is true if the problem will not resolve by itself.
	Certain bool
	// Hidden marks a subject that is listed only while it has a problem.
	Hidden bool
}

// SubjectsOf lists the objects that a diagnosis has evaluated.
func SubjectsOf(report diagnose.Report) (all []Subject) {
	for _, s := range report.Objects {
		subject := Subject{Name: s.Object.String(), Hidden: s.Object.Kind == "APIService"}
		if s.Object.Namespace != "" {
			subject.Name += " in " + s.Object.Namespace
		}
		if verdict := s.Verdict(); verdict != diagnose.Ready {
			subject.Problem = causeOf(s, report.Findings)
			subject.Certain = verdict == diagnose.Blocked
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

// Baseline encodes which subjects are healthy and, of the hidden subjects, which are not.
func Baseline(subjects []Subject) (baseline []byte) {
	for _, s := range subjects {
		if digest := s.digest(); (s.Problem == "") != s.Hidden && len(baseline) < maxBaseline*digestSize {
			baseline = append(baseline, digest[:]...)
		}
	}
	return baseline
}

// Regressions names the subjects that were healthy and no longer are, and reports whether any of them is certain to stay so.
func Regressions(baseline []byte, now []Subject) (text string, certain bool) {
	listed := map[string]bool{}
	for digest := range slices.Chunk(baseline, digestSize) {
		listed[string(digest)] = true
	}
	var lines []string
	for _, s := range now {
		if digest := s.digest(); s.Problem != "" && listed[string(digest[:])] != s.Hidden {
			lines = append(lines, s.Name+": "+s.Problem)
			certain = certain || s.Certain
		}
	}
	return joinFirstFew(lines), certain
}
