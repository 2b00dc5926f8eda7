package diagnose

import (
	"encoding/json"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// scene is a cluster that stays as it is, and what a wait that begins with it must report.
type scene struct {
	name  string
	of    string // the objects to wait for; or else
	scope Scope
	given []part
	want  want
	says  []string
}

// want is how a wait ends, and by which second.
type want struct {
	verdict  Verdict
	code     Code
	severity Severity
	by       int
}

// The seconds by which causes must count. None may count in less than three quarters of that.
const (
	atOnce    = 0
	certain   = 10
	soon      = 40
	inAMinute = 60
	late      = 100
	veryLate  = 360
	never     = 1000
)

func blocked(code Code, by int) want { return want{Blocked, code, Error, by} }

// readyWith is ready, with a finding that blocks nothing.
func readyWith(severity Severity, code Code, by int) want { return want{Ready, code, severity, by} }

// progressingUntil is still progressing after so many seconds.
func progressingUntil(until int) want { return want{verdict: Progressing, by: until} }

var fine = want{verdict: Ready}

func given(parts ...part) []part { return parts }

func says(texts ...string) []string { return texts }

func (s scene) evaluator() *Evaluator {
	j := &Evaluator{Scope: s.scope, Grace: DefaultGrace, Started: epoch}
	if !j.Scope.Cluster {
		j.Scope.Namespace = "shop"
	}
	for name := range strings.FieldsSeq(s.of) {
		j.Scope.Objects = append(j.Scope.Objects, named(name))
	}
	return j
}

func show(r Report) string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(r)
	return strings.ReplaceAll(text.String(), `\"`, `"`)
}

func (s scene) run(t *testing.T) {
	w, j, second := newWorld(s.given...), s.evaluator(), 0
	r := j.Evaluate(w, epoch)
	for r.Verdict == Progressing && second < s.want.by {
		if s.want.verdict == Blocked && !slices.ContainsFunc(r.Findings, func(f Finding) bool { return f.Suspected }) && second > soon {
			t.Fatalf("no cause is suspected after %d s: %s", second, show(r))
		}
		second++
		r = j.Evaluate(w, at(second))
	}
	if r.Verdict != s.want.verdict || 4*second < 3*s.want.by {
		t.Fatalf("after %d s, want %+v: %s", second, s.want, show(r))
	}
	alarms := filter(r.Findings, func(f Finding) bool { return f.Severity != Info || s.want.severity == Info && f.Code == s.want.code })
	if s.want.code == "" && len(alarms) > 0 || s.want.code != "" && (len(alarms) != 1 || alarms[0].Code != s.want.code || alarms[0].Severity != s.want.severity) {
		t.Errorf("want only %+v: %s", s.want, show(r))
	}
	for _, text := range s.says {
		if !strings.Contains(show(r), text) {
			t.Errorf("want %q in %s", text, show(r))
		}
	}
	if slices.ContainsFunc(r.Findings, func(f Finding) bool { return f.Message == "" || f.Remedy == "" || f.Evidence == nil }) {
		t.Errorf("a finding lacks a part: %s", show(r))
	}
	for _, f := range alarms {
		for _, evidence := range f.Evidence {
			if line, logged := strings.CutPrefix(evidence, "log: "); logged && strings.Contains(f.Cause+f.Remedy, line) {
				t.Errorf("the Event would quote the log line %q: %s", line, f.Cause)
			}
		}
		if f.Severity != Info && f.Cause == "" || !strings.HasPrefix(f.Message, f.Cause) {
			t.Errorf("the Event would say %q of %q", f.Cause, f.Message)
		}
	}
	// What has lasted that long needs no waiting.
	once := s.evaluator()
	once.Started = at(-never)
	if first := once.Evaluate(w, at(second)); first.Verdict != r.Verdict && s.want.verdict != Progressing {
		t.Errorf("a single diagnosis after %d s: %s", second, show(first))
	}
}

var scenes = map[string][]scene{
	"subjects": subjectScenes, "selectors": selectorScenes, "ports": portScenes, "containers": containerScenes, "probes": probeScenes,
	"configuration": configurationScenes, "admission": admissionScenes, "scheduling": schedulingScenes, "volumes": volumeScenes,
	"workloads": workloadScenes, "custom resources": resourceScenes, "load balancers": balancerScenes, "ingresses": ingressScenes,
	"cluster": clusterScenes, "permissions": permissionScenes,
}

func TestScenes(t *testing.T) {
	for group, all := range scenes {
		for _, s := range all {
			t.Run(group+"/"+s.name, s.run)
		}
	}
}

func matchesIn(t *testing.T, path, pattern string) []string {
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return distinct(each(regexp.MustCompile(pattern).FindAllStringSubmatch(string(text), -1), func(m []string) string { return m[1] }))
}

func TestEveryCodeIsDocumentedAndTested(t *testing.T) {
	codes := matchesIn(t, "codes.go", `Code = "(\w+)"`)
	if documented := matchesIn(t, "../../docs/findings.md", "(?m)^\\| `(\\w+)` \\|"); !slices.Equal(codes, documented) {
		t.Errorf("the codes are\n%v\nbut docs/findings.md has\n%v", codes, documented)
	}
	tested := []string{string(ClusterNotReady)} // It comes from the service, and is tested with the commands.
	for _, all := range scenes {
		tested = append(tested, each(all, func(s scene) string { return string(s.want.code) })...)
	}
	if untested := filter(codes, func(code string) bool { return !slices.Contains(tested, code) }); len(untested) > 0 {
		t.Errorf("no scene shows %v", untested)
	}
}
