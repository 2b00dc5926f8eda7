package doctorcmd

import (
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/wetdock/wetdock/internal/cli/progress"
	"github.com/wetdock/wetdock/internal/diagnose"
)

func TestLiveTreeFitsTheScreenAndIsRedrawn(t *testing.T) {
	report := diagnose.Report{Findings: []diagnose.Finding{{Message: strings.Repeat("a cause ", 10), Suspected: true}}}
	for range 30 {
		report.Objects = append(report.Objects,
			&diagnose.Status{Object: diagnose.Ref{Kind: "Service", Name: "web"}, Note: "\x1b" + strings.Repeat("é", 99)})
	}
	frame := renderTree(report, time.Second, 40, 12)
	if len(frame) != 11 || !strings.Contains(strings.Join(frame, ""), "more linessuspected") ||
		slices.ContainsFunc(frame, func(line string) bool { return utf8.RuneCountInString(line) >= 40 || strings.Contains(line, "\x1b") }) {
		t.Errorf("%d lines:\n%s", len(frame), strings.Join(frame, "\n"))
	}
	var screen strings.Builder
	p := newWaitDisplay(progress.NewReporter(&screen), time.Now(), true)
	p.draw([]string{"a", "b"})
	p.draw([]string{"a", "b"})
	p.draw([]string{"c"})
	p.clear()
	if want := "a\nb\n\x1b[2F\x1b[Jc\n\x1b[1F\x1b[J"; screen.String() != want {
		t.Errorf("drew %q, want %q", &screen, want)
	}
}

func TestPlainLinesPrintEachCauseOnce(t *testing.T) {
	var out strings.Builder
	start := time.Now()
	p := newWaitDisplay(progress.NewReporter(&out), start, true)
	p.suspicionDelay = time.Second
	f := diagnose.Finding{
		Code: diagnose.CrashLoop, Key: "lasting", Object: diagnose.Ref{Kind: "Pod", Name: "web"}, Message: "it exits", Suspected: true,
	}
	fleeting := f
	counted := f
	fleeting.Key = "fleeting"
	counted.Suspected = false
	counted.Severity = diagnose.Error
	for second, findings := range [][]diagnose.Finding{{f, fleeting}, {f}, {f}, {counted}, {counted}, nil, nil} {
		p.showCauses(diagnose.Report{Findings: findings}, start.Add(time.Duration(second)*time.Second))
	}
	got := regexp.MustCompile(`s\] (.*)`).FindAllString(out.String(), -1)
	want := []string{
		"s] suspected: Pod web: it exits [CrashLoop]", "s] error: Pod web: it exits [CrashLoop]", "s] passed: Pod web [CrashLoop]",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
