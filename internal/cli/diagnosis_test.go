//go:build linux

package cli

import (
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/base/randomid"
	"github.com/wetdock/wetdock/internal/diagnose"
	"github.com/wetdock/wetdock/internal/kube/condition"
	"github.com/wetdock/wetdock/internal/wire"
)

func TestWaitAndDoctorRefuseBadUsage(t *testing.T) {
	w := newWorld(t)
	for args, want := range map[string]string{
		"wait":                            "say what to wait for",
		"wait web":                        "TYPE/NAME",
		"wait service/web --all":          "only one of",
		"wait -l a=(":                     "not a valid selector",
		"wait --all --fail-fast":          "needs a command",
		"wait --":                         "a command must follow",
		"wait --all -- true":              "only -n and -l",
		"wait --all --grace -1s":          "cannot be negative",
		"wait --all -n Shop":              `try "shop"`,
		"wait --all":                      "no cluster is configured",
		"wait -f absent.yaml":             "absent.yaml",
		"wait -f -":                       "nothing to wait for",
		"wait -- no-such-tool":            "no-such-tool",
		"doctor -A service/web":           "use -n",
		"doctor --kubeconfig absent.yaml": "absent.yaml",
	} {
		t.Run(args, func(t *testing.T) {
			r := w.start(strings.Fields(args)...)
			r.t = t
			r.exits(exitUsage, want).printsOnly("")
		})
	}
}

func TestDoctorAddsWhatTheServiceKnows(t *testing.T) {
	w, id := newWorld(t), randomid.New()
	w.addCluster("dev")
	c := stored[v1.Cluster](w.fakeService, "clusters/default/dev")
	c.Status.ID = id
	w.put("clusters", c)
	w.advance("default/dev", append(done(1), condition.Stalled(v1.ClusterSteps()[1], "Full", "etcd's disk is full"))...)
	w.write(w.kubeconfig, string(kubeconfigOf("dev", &clientcmdapi.Cluster{Server: "https://127.0.0.1:1", TLSServerName: wire.DoorAPI.Name(id, "example.test")}, &clientcmdapi.AuthInfo{Token: "t"})))
	w.start("doctor").exits(exitUsage, "cannot reach the cluster at https://127.0.0.1:1", "etcd's disk is full", "wetdock cluster status dev")
	w.start("doctor", "--context", "deb").exits(exitUsage, "did you mean dev?")
}

func TestRemediesReachTheSameCluster(t *testing.T) {
	var flags target
	flags.kubeconfig, flags.overrides.CurrentContext = "/tmp/it's $(here)", "prod"
	if got, want := flags.kubectl(), `kubectl --kubeconfig '/tmp/it'\''s $(here)' --context prod`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestLiveTreeFitsTheScreenAndIsRedrawn(t *testing.T) {
	report := diagnose.Report{Findings: []diagnose.Finding{{Message: strings.Repeat("a cause ", 10), Suspected: true}}}
	for range 30 {
		report.Objects = append(report.Objects, &diagnose.Status{Object: diagnose.Ref{Kind: "Service", Name: "web"}, Note: "\x1b" + strings.Repeat("é", 99)})
	}
	frame := tree(report, time.Second, 40, 12)
	if len(frame) != 11 || !strings.Contains(strings.Join(frame, ""), "more linessuspected") ||
		slices.ContainsFunc(frame, func(line string) bool { return utf8.RuneCountInString(line) >= 40 || strings.Contains(line, "\x1b") }) {
		t.Errorf("%d lines:\n%s", len(frame), strings.Join(frame, "\n"))
	}
	var screen strings.Builder
	p := newProgress(newReporter(&screen), time.Now(), true)
	p.draw([]string{"a", "b"})
	p.draw([]string{"a", "b"})
	p.draw([]string{"c"})
	p.clear()
	if want := "a\nb\n\x1b[2F\x1b[Jc\n\x1b[1F\x1b[J"; screen.String() != want {
		t.Errorf("drew %q, want %q", &screen, want)
	}
}

func TestPlainLinesTellOfEachCauseOnce(t *testing.T) {
	var out strings.Builder
	start := time.Now()
	p := newProgress(newReporter(&out), start, true)
	p.hesitation = time.Second
	f := diagnose.Finding{Code: diagnose.CrashLoop, Key: "lasting", Object: diagnose.Ref{Kind: "Pod", Name: "web"}, Message: "it exits", Suspected: true}
	fleeting, counted := f, f
	fleeting.Key, counted.Suspected, counted.Severity = "fleeting", false, diagnose.Error
	for second, findings := range [][]diagnose.Finding{{f, fleeting}, {f}, {f}, {counted}, {counted}, nil, nil} {
		p.showCauses(diagnose.Report{Findings: findings}, start.Add(time.Duration(second)*time.Second))
	}
	got := regexp.MustCompile(`s\] (.*)`).FindAllString(out.String(), -1)
	want := []string{"s] suspected: Pod web: it exits [CrashLoop]", "s] error: Pod web: it exits [CrashLoop]", "s] passed: Pod web [CrashLoop]"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
