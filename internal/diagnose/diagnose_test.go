package diagnose

import (
	"slices"
	"strings"
	"testing"
	"time"
)

var selectorTypo = given(web, selecting(`app: wbe`))

func TestGraceIsTheUsers(t *testing.T) {
	w, j := newWorld(selectorTypo...), scene{of: svcWeb}.evaluator()
	j.Grace = time.Minute
	if r := j.Evaluate(w, epoch); r.Verdict != Progressing || len(r.Findings) != 1 || !r.Findings[0].Suspected || !r.Next.Equal(at(61)) {
		t.Errorf("want the cause suspected at once, and due in 61 s; due at %v: %s", r.Next, show(r))
	}
	if r := j.Evaluate(w, at(60)); r.Verdict != Progressing {
		t.Errorf("within the grace period: %s", show(r))
	}
	if r := j.Evaluate(w, at(61)); r.Verdict != Blocked {
		t.Errorf("after it: %s", show(r))
	}
}

// An apply may remove old objects, or change labels, before it creates what replaces them.
func TestWhatAppearsWhileWatchingGetsItsGrace(t *testing.T) {
	j := scene{of: svcWeb}.evaluator()
	j.Evaluate(newWorld(web, webService), at(500))
	for _, step := range []struct {
		second int
		world  *world
		want   Verdict
	}{
		{501, newWorld(selectorTypo...), Progressing},
		{508, newWorld(selectorTypo...), Progressing},
		{508, newWorld(web, webService), Ready},
		{510, newWorld(selectorTypo...), Progressing},
		{518, newWorld(selectorTypo...), Blocked},
	} {
		if r := j.Evaluate(step.world, at(step.second)); r.Verdict != step.want {
			t.Errorf("after %d s, want %s: %s", step.second, step.want, show(r))
		}
	}
}

func TestAnEditRestartsTheGrace(t *testing.T) {
	w := newWorld(both(selectorTypo...), object(svcWeb, `metadata: {managedFields: [{time: T+500}, {time: T+505, subresource: status}]}`))
	for second, want := range map[int]Verdict{505: Progressing, 509: Blocked} {
		if r := (scene{of: svcWeb}).evaluator().Evaluate(w, at(second)); r.Verdict != want {
			t.Errorf("after %d s, want %s: %s", second, want, show(r))
		}
	}
}

func TestAgesAreByTheClustersClock(t *testing.T) {
	j := scene{of: svcWeb}.evaluator()
	j.Skew = -time.Hour
	if r := j.Evaluate(newWorld(selectorTypo...), at(3601)); r.Verdict != Progressing || !r.Next.Equal(at(3609)) {
		t.Errorf("due at %v: %s", r.Next, show(r))
	}
}

func TestWhatIsNotKnown(t *testing.T) {
	evaluate := func(err error, what any) Report {
		return scene{of: svcWeb}.evaluator().Evaluate(newWorld(web, webService, failing(err, what)), at(never))
	}
	for _, what := range []any{serviceKind, podKind, sliceKind, Connect} {
		if r := evaluate(ErrPending, what); !r.Incomplete {
			t.Errorf("complete while %v is pending: %s", what, show(r))
		}
	}
	if r := evaluate(ErrForbidden, serviceKind); r.Verdict != Progressing || !r.Undecidable || r.Findings[0].Code != NotChecked {
		t.Errorf("without permission to read the object itself: %s", show(r))
	}
}

func TestProbing(t *testing.T) {
	for name, c := range map[string]struct {
		probing  Probing
		main     string
		connects bool
	}{
		"by default":                      {ProbeAll, declares, true},
		"where the kubelet does":          {ProbeAll, tcpProbe, false},
		"turned off":                      {ProbeNone, "", false},
		"unasked, to a declared port":     {ProbeUndeclared, declares, false},
		"unasked, to an undeclared port ": {ProbeUndeclared, "", true},
	} {
		w, j := newWorld(app{main: c.main}.add, webService), scene{of: svcWeb}.evaluator()
		j.Probing = c.probing
		if r := j.Evaluate(w, epoch); r.Verdict != Ready || len(w.asked) > 0 != c.connects {
			t.Errorf("%s: asked %v: %s", name, w.asked, show(r))
		}
	}
}

func TestOutputIsSafe(t *testing.T) {
	log := says("\x1b[2J\x1b]0;title\x07error: \u202ebad\x00 \u009blogin", "with s3cr3t-value", "postgres://me:hunter2@db", "token=abcdef", strings.Repeat("x", 1<<20))
	w := newWorld(
		app{main: `envFrom: [{secretRef: {name: login}}]`, state: crashing(3, `exitCode: 1, message: "left s3cr3t-value"`), log: log}.add, secret("login"),
		app{name: "mail", state: creating}.add, warning("Pod/mail-0", "FailedMount", "bell\a\rrewritten"),
		func(w *world) { w.secret = "s3cr3t-value" })
	text := show(scene{}.evaluator().Evaluate(w, at(never)))
	for _, want := range says("error: bad login", "with ***", "left ***", "me:***@db", "token=***", "bell rewritten") {
		if !strings.Contains(text, want) {
			t.Errorf("want %q in %s", want, text)
		}
	}
	if containsAny(text, "s3cr3t", "hunter2", "abcdef", `\u00`, "\u202e") || len(text) > 3000 {
		t.Errorf("a secret, a control character or too much: %.4000s", text)
	}
	if !slices.ContainsFunc(w.asked, func(q Question) bool { return q.Topic == Keys && q.Object.Name == "login" }) {
		t.Error("the pod's Secret was not read, so its values cannot be masked")
	}
}

func TestOwnEventsAreNoEvidence(t *testing.T) {
	scene{of: ingFront, want: progressingUntil(never), given: given(onACloud, ingress(), warning(ingFront, "Old", "a cause that is gone"),
		object("Event/frontOld", `source: {component: `+EventSource+`}`))}.run(t)
}

func TestAJobsLastFailureOutlivesItsPod(t *testing.T) {
	j, job := scene{of: jobWeb}.evaluator(), app{kind: "Job", spec: `restartPolicy: OnFailure`, log: says("error: bad row")}
	j.Evaluate(newWorld(job.in(crashing(1, `exitCode: 9`)).add), epoch)
	if r := j.Evaluate(newWorld(job.in(noPod).add, object(jobWeb, gaveUp)), at(1)); r.Verdict != Blocked || !strings.Contains(r.Findings[0].Message, "code 9: error: bad row") {
		t.Error(show(r))
	}
}
