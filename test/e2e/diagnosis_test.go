//go:build e2e && linux

package e2e

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/wetdock/wetdock/internal/diagnose"
	"github.com/wetdock/wetdock/test/rig"
)

// shellApp is a Deployment that runs a script, with more fields for its container, and a Service that selects app=selects.
func shellApp(name, selects, script, fields string) string {
	return fmt.Sprintf(`---
apiVersion: apps/v1
kind: Deployment
metadata: {name: %[1]s}
spec:
  selector: {matchLabels: {app: %[1]s}}
  template:
    metadata: {labels: {app: %[1]s}}
    spec:
      terminationGracePeriodSeconds: 0
      containers: [{name: main, image: %[3]q, command: [sh, -c, %[4]q], %[5]s}]
---
apiVersion: v1
kind: Service
metadata: {name: %[1]s}
spec: {selector: {app: %[2]s}, ports: [{port: 80, targetPort: 8080}]}
`, name, selects, busyboxImage, script, fields)
}

const (
	servesHTTP = "exec httpd -f -p 8080"
	// longTimeout keeps a wait from timing out on a busy machine.
	longTimeout = "--timeout=150s"
)

// wetdock runs a command in the test's namespace.
func (c *cluster) wetdock(command string) rig.Tool {
	tool := c.Wetdock.With(command, "-n", c.namespace)
	tool.Env = c.kubectl.Env
	return tool
}

// assertReport checks the exit code and the codes of the errors and warnings, and returns the whole report as text.
func assertReport(t *testing.T, r rig.Result, exit int, codes ...diagnose.Code) string {
	t.Helper()
	var report diagnose.Report
	if err := json.Unmarshal([]byte(r.Stdout), &report); err != nil {
		t.Fatalf("%v\n%s%s", err, r.Stdout, r.Stderr)
	}
	var problems []diagnose.Code
	for _, f := range report.Findings {
		if f.Severity != diagnose.Info {
			problems = append(problems, f.Code)
		}
	}
	verdict := map[int]diagnose.Verdict{0: diagnose.Ready, 1: diagnose.Blocked, 3: diagnose.Progressing}[exit]
	if r.Code != exit || report.Verdict != verdict || fmt.Sprint(problems) != fmt.Sprint(codes) {
		t.Fatalf("exit %d, want %d with %v:\n%s%s", r.Code, exit, codes, r.Stdout, r.Stderr)
	}
	return fmt.Sprintf("%+v", report)
}

// All broken objects are created at the start, so that their grace periods run concurrently.
func TestDiagnosis(t *testing.T) {
	c := dev(t)
	good := shellApp("good", "good", servesHTTP, "ports: [{containerPort: 8080}]")
	c.kubectl.Run(t, "create", "secret", "generic", "login", "--from-literal=WORD=open-sesame")
	c.apply(t, "%s", good+
		shellApp("mend", "mned", servesHTTP, "")+
		shellApp("slip", "silp", servesHTTP, "")+
		shellApp("mute", "mute", "exec nc -ll -p 8080 -e sleep 60", "")+
		shellApp("shy", "shy", "exec httpd -f -p 127.0.0.1:8080", "")+
		shellApp("astray", "astray", "exec httpd -f -p 9090", "readinessProbe: {tcpSocket: {port: 9090}, periodSeconds: 2}")+
		shellApp("slow", "slow", servesHTTP, "readinessProbe: {tcpSocket: {port: 8080}, initialDelaySeconds: 3600}")+
		shellApp("crash", "crash", `printf '\033[2Jfatal: %s is wrong\a\n' $WORD; exit 7`,
			"envFrom: [{secretRef: {name: login}}], readinessProbe: {tcpSocket: {port: 8080}}"))
	wait, doctor := c.wetdock("wait").With(longTimeout), c.wetdock("doctor")
	asJSON := wait.With("-o", "json")

	t.Run("ready, however it is named", func(t *testing.T) {
		must(t, succeeded(wait.Try("svc/good", "deploy/good"), `ready after .*: 2 objects`))
		assertReport(t, asJSON.Try("-f", c.WriteFile(t, good)), 0)
		assertReport(t, asJSON.WithInput("\ufeff"+strings.ReplaceAll(good+"NOTES:\nThank you: now run: this\n", "\n", "\r\n")).
			Try("-f", "-"), 0)
		assertReport(t, asJSON.Try("-l", "app=good"), 0)
		c.createHelmRelease(t, "store", good)
		assertReport(t, asJSON.Try("--release", "store"), 0)
	})
	t.Run("a cause is shown while its grace period lasts, and time runs out", func(t *testing.T) {
		r := wait.Try("--grace=1h", "--timeout=4s", "service/slip", "service/slow")
		assertEqual(t, "the exit code", r.Code, 3)
		assertMatches(t, r.Stderr, `(?m)^\[ *[\d.]+s\] suspected: Service .*/slip: .* have app=slip, not app=silp`)
		assertMatches(t, r.Stdout, `… Service slow: no ready endpoints; Pod slow-`, "progressing after")
		assertEqual(t, "lines about one cause", strings.Count(r.Stderr, "suspected"), 1)
	})
	t.Run("a terminal gets a live tree", func(t *testing.T) {
		screen := c.Env.WithEnv(c.kubectl.Env...).Try("script", "-qec",
			fmt.Sprintf("'%s' wait -n %s --timeout=4s service/slow", rig.Built(t, "bin/wetdock"), c.namespace), "/dev/null")
		assertMatches(t, screen.Stdout, `… Service slow .*\n└─ … Deployment slow .*\n   └─ … Pod slow-`, `\x1b\[\d+F`)
	})
	var posts int32
	t.Run("an Event comes unasked, with a remedy that can be pasted", func(t *testing.T) { posts = fixByEvent(t, c) })
	t.Run("a connection tells what the objects cannot", func(t *testing.T) {
		assertMatches(t, assertReport(t, asJSON.Try("service/astray"), 1, diagnose.NothingListening), "does listen on 9090")
		assertReport(t, asJSON.Try("service/shy"), 1, diagnose.ListensOnLoopback)
		assertReport(t, asJSON.Try("service/mute"), 0)
		assertMatches(t, assertReport(t, asJSON.Try("service/shy", "--no-probe"), 0), "could not check port 8080")
	})
	t.Run("a crash loop, without its secrets or control characters", func(t *testing.T) {
		r := wait.Try("service/crash")
		assertEqual(t, "the exit code", r.Code, 1)
		assertMatches(t, r.Stdout, `exits with code 7: fatal: \*\*\* is wrong \[CrashLoop\]`, "Service crash: no ready endpoints")
		if text := r.Stdout + r.Stderr; strings.Contains(text, "sesame") || strings.ContainsAny(text, "\x1b\a") {
			t.Errorf("%q", text)
		}
		eventually(t, func() error {
			return succeeded(c.kubectl.Try("describe", "deployment/crash"),
				`Warning +CrashLoop .* exits with code 7\. Remedy: See the whole log`)
		})
		for _, event := range c.warnings(t, "crash") {
			if strings.Contains(event.Message, "is wrong") {
				t.Errorf("an Event quotes the log: %s", event.Message)
			}
		}
		assertMatches(t, doctor.Try("service/crash").Stdout, `fatal: \*\*\* is wrong`)
		c.kubectl.Run(t, "delete", "deployment/crash", "service/crash", "--cascade=foreground")
	})
	t.Run("doctor finds each cause once", func(t *testing.T) {
		assertReport(t, doctor.Try("-o", "json"), 1, diagnose.NothingListening, diagnose.ListensOnLoopback, diagnose.SelectorMatchesNothing)
		assertMatches(t, doctor.Try("-A").Stdout, c.namespace+`/slip: .*\[SelectorMatchesNothing\]`)
		assertReport(t, doctor.Try("-o", "json", "service/slow"), 3)
	})
	t.Run("as a kubectl plugin", func(t *testing.T) {
		kubectl := c.Kubectl.WithEnv(c.kubectl.Env...).WithEnv("PATH=" + rig.Built(t, "bin")).With("wetdock")
		assertReport(t, kubectl.Try("doctor", "-n", c.namespace, "-o", "json", "service/slip"), 1, diagnose.SelectorMatchesNothing)
		must(t, succeeded(kubectl.Try("wait", "--help"), "kubectl wetdock wait"))
	})
	t.Run("with no root, no service and only rights to read", func(t *testing.T) { checkReadOnly(t, c) })
	t.Run("bad input", func(t *testing.T) { checkBadInput(t, c) })
	t.Run("around a command", func(t *testing.T) { checkAroundCommands(t, c) })
	t.Run("Events are repeated only while their cause lasts", func(t *testing.T) {
		eventually(t, func() error {
			if events := c.warnings(t, "slip"); len(events) != 1 || events[0].Count <= posts {
				return fmt.Errorf("want one Event, repeated: %v", events)
			}
			return nil
		})
		assertEqual(t, "the count of an Event as old, whose cause is gone", c.warnings(t, "mend")[0].Count, posts)
		assertEqual(t, "Events on what is healthy", slices.Concat(c.warnings(t, "good"), c.warnings(t, "slow")), nil)
	})
}
