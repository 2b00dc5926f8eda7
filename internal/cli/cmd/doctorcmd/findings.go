package doctorcmd

import (
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/wetdock/wetdock/internal/cli/app"
	"github.com/wetdock/wetdock/internal/cli/output"
	"github.com/wetdock/wetdock/internal/diagnose"
)

// printReport prints the outcome of wait or doctor. started is the time at which wait began, and is zero for doctor.
func printReport(a *app.App, t *target, report diagnose.Report, started time.Time) error {
	if t.output.JSON() {
		return output.JSON(a.Stdout, report)
	}
	var text strings.Builder
	for _, f := range report.Findings {
		text.WriteString(describeFinding(f) + "\n\n")
	}
	if report.Verdict == diagnose.Progressing {
		for _, line := range report.Waiting {
			fmt.Fprintf(&text, "… %s\n", line)
		}
	}
	text.WriteString(summary(report, started) + "\n")
	_, err := io.WriteString(a.Stdout, output.Printable(text.String()))
	return err
}

func summary(report diagnose.Report, started time.Time) string {
	verdict := string(report.Verdict)
	tally := map[diagnose.Verdict]int{}
	switch {
	case report.Undecidable:
		return "could not check"
	case len(report.Objects) == 0:
		return "nothing to wait for"
	case !started.IsZero():
		verdict += fmt.Sprintf(" after %.1fs", time.Since(started).Seconds())
	}
	if report.Empty {
		return verdict + ": nothing matches"
	}
	for _, s := range report.Objects {
		tally[s.Verdict()]++
	}
	if report.Verdict == diagnose.Ready {
		return verdict + ": " + output.Count(len(report.Objects), "object")
	}
	return fmt.Sprintf("%s: %d of %s", verdict, tally[report.Verdict], output.Count(len(report.Objects), "object"))
}

func describeObject(r diagnose.Ref) string {
	if r.Namespace != "" {
		r.Name = r.Namespace + "/" + r.Name
	}
	return r.String()
}

func headline(f diagnose.Finding) string {
	label := string(f.Severity)
	if f.Suspected {
		label = "suspected"
	}
	return fmt.Sprintf("%s: %s: %s [%s]", label, describeObject(f.Object), f.Message, f.Code)
}

func describeFinding(f diagnose.Finding) string {
	lines := []string{headline(f)}
	for _, part := range []struct {
		title string
		lines []string
	}{{"symptoms", f.Symptoms}, {"evidence", f.Evidence}, {"remedy", []string{f.Remedy}}} {
		for i, line := range part.lines {
			if i > 0 {
				part.title = ""
			}
			lines = append(lines, fmt.Sprintf("  %-9s %s", part.title, line))
		}
	}
	return strings.Join(lines, "\n")
}
