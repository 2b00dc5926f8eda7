package findings

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/wetdock/wetdock/internal/diagnose"
)

// oneOfEach has an object called web of every kind.
type oneOfEach struct{}

func (oneOfEach) List(q diagnose.Query) ([]diagnose.Object, error) {
	return []diagnose.Object{&metav1.ObjectMeta{Name: "web", UID: types.UID(q.Kind.Kind)}}, nil
}

var (
	epoch      = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	service    = diagnose.Ref{Kind: "Service", Namespace: "shop", Name: "web"}
	deployment = diagnose.Ref{Group: "apps", Kind: "Deployment", Namespace: "shop", Name: "web"}
)

func crash(affects ...diagnose.Ref) diagnose.Finding {
	return diagnose.Finding{
		Code: diagnose.CrashLoop, Severity: diagnose.Error, Object: deployment,
		Message: "it exits: a line of its log", Cause: "it exits", Remedy: "See the log.", Affects: affects,
	}
}

func TestPostsOnTheServiceAndTheWorkload(t *testing.T) {
	f := crash(service, deployment, diagnose.Ref{Kind: "Pod", Namespace: "shop", Name: "web"}, diagnose.Ref{Kind: "Node", Name: "web"})
	suspected, info := crash(service), crash(service)
	suspected.Key = "a"
	suspected.Suspected = true
	info.Key = "b"
	info.Severity = diagnose.Info
	events, _ := newThrottle().due([]diagnose.Finding{f, suspected, info}, oneOfEach{}, epoch)
	var got []string
	for _, n := range events {
		got = append(got, fmt.Sprintln(n.object.APIVersion, n.object.UID, n.reason, n.message))
	}
	want := []string{
		"v1 Service CrashLoop Deployment web: it exits. Remedy: See the log.\n",
		"apps/v1 Deployment CrashLoop it exits. Remedy: See the log.\n",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestRepeatsEverMoreSeldomAndStopsWhenFixed(t *testing.T) {
	limiter, names := newThrottle(), map[string]bool{}
	var minutes []int
	for minute := range 100 {
		findings := []diagnose.Finding{crash(service)}
		if minute >= 40 && minute < 98 {
			findings = nil
		}
		events, _ := limiter.due(findings, oneOfEach{}, epoch.Add(time.Duration(minute)*time.Minute))
		for _, n := range events {
			minutes = append(minutes, minute)
			names[n.name] = true
		}
	}
	if want := []int{0, 1, 3, 7, 15, 25, 35, 98, 99}; !slices.Equal(minutes, want) || len(names) != 1 {
		t.Errorf("posted %d Events at the minutes %v, want one at %v", len(names), minutes, want)
	}
}

func TestManyCausesAreSpreadOut(t *testing.T) {
	limiter := newThrottle()
	var findings []diagnose.Finding
	for i := range 40 {
		f := crash(service)
		f.Key = fmt.Sprint(i)
		findings = append(findings, f)
	}
	for _, step := range []struct {
		second, want int
		more         bool
	}{{0, 25, true}, {5, 5, true}, {30, 10, false}} {
		if events, more := limiter.due(findings, oneOfEach{},
			epoch.Add(time.Duration(step.second)*time.Second)); len(events) != step.want ||
			more != step.more {
			t.Errorf("got %d and %t, want %+v", len(events), more, step)
		}
	}
}

func TestALongMessageLosesItsRemedyWhole(t *testing.T) {
	f := crash()
	f.Cause = strings.Repeat("€", 500)
	if text := message(f, deployment); len(text) > maxMessage || !utf8.ValidString(text) || strings.Contains(text, "Remedy") {
		t.Errorf("%d bytes: %s", len(text), text)
	}
}
