//go:build upstream && linux

package upstream

import (
	"strings"
	"testing"

	"github.com/wetdock/wetdock/internal/base/atomicfile"
)

// spec is the part of ginkgo's report on one test that matters here.
type spec struct {
	ContainerHierarchyTexts []string
	LeafNodeText            string
	LeafNodeType            string
	State                   string
	Failure                 struct{ Message string }
}

func (s spec) String() string {
	name := strings.Join(append(s.ContainerHierarchyTexts, s.LeafNodeText), " ")
	reason, _, _ := strings.Cut(s.Failure.Message, "\n")
	return name + ": " + reason
}

// checkReport logs each test that failed or skipped itself, and fails unless some tests ran and all of those passed.
func checkReport(t *testing.T, report string) {
	t.Helper()
	var suites []struct{ SpecReports []spec }
	if err := atomicfile.ReadJSON(report, &suites); err != nil {
		t.Fatalf("ginkgo left no report: %v", err)
	}
	var passed, failed, skipped int
	for _, suite := range suites {
		for _, s := range suite.SpecReports {
			switch {
			case s.State == "passed" && s.LeafNodeType == "It":
				passed++
			case s.State == "skipped" && s.Failure.Message != "":
				skipped++
				t.Logf("skipped: %v", s)
			case s.State == "passed", s.State == "skipped", s.State == "pending": // A step of the suite, or a test that was not picked.
			default:
				failed++
				t.Errorf("%s (%s): %v", s.State, s.LeafNodeType, s)
			}
		}
	}
	t.Logf("%d passed, %d failed, %d skipped", passed, failed, skipped)
	if passed+failed == 0 {
		t.Error("no test ran; see FOCUS and SKIP")
	}
}
