//go:build bench && linux

// Package diagnose measures how soon wait gives its verdict, and what doctor costs on a large cluster beside kubectl.
package diagnose

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"text/tabwriter"
	"time"

	"github.com/wetdock/wetdock/internal/linux/nstest"
	"github.com/wetdock/wetdock/test/rig"
)

var rounds = flag.Int("rounds", 5, "measured rounds")

func TestMain(m *testing.M) { nstest.Main(m) }

const image = "loaded.test/busybox:1"

// application is a Deployment and its Service, which are healthy until some text is replaced.
const application = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: NAME}
spec:
  replicas: 1
  selector: {matchLabels: {app: NAME}}
  template:
    metadata: {labels: {app: NAME}}
    spec:
      terminationGracePeriodSeconds: 0
      containers:
      - name: main
        image: ` + image + `
        command: [sh, -c, "exec httpd -f -p 8080"]
        ports: [{name: http, containerPort: 8080}]
        readinessProbe: {tcpSocket: {port: 8080}, periodSeconds: 1}
---
apiVersion: v1
kind: Service
metadata: {name: NAME}
spec: {selector: {app: NAME}, ports: [{port: 80, targetPort: http}]}
`

type fault struct{ code, old, new string }

var certainFaults = []fault{
	{"SelectorMatchesNothing", "selector: {app: NAME}", "selector: {app: NAME-x}"},
	{"TargetPortUndeclared", "targetPort: http", "targetPort: www"},
	{"NoReplicas", "replicas: 1", "replicas: 0"},
	{"SecretMissing", "name: main", "name: main\n        envFrom: [{secretRef: {name: absent}}]"},
	{"ServiceAccountMissing", "containers:", "serviceAccountName: absent\n      containers:"},
	{"NoNodeMatches", "containers:", "nodeSelector: {disk: absent}\n      containers:"},
}

type service struct{ *rig.Service }

func (s service) apply(t *testing.T, name string, f fault) {
	s.Kubectl.WithInput(strings.ReplaceAll(strings.Replace(application, f.old, f.new, 1), "NAME", name)).Run(t, "apply", "-f", "-")
}

// timeUntilBlocked times the whole command, which must report the fault's code.
func (s service) timeUntilBlocked(t *testing.T, name string, f fault) float64 {
	start := time.Now()
	if r := s.Wetdock.Try("wait", "service/"+name); r.Code != 1 || !strings.Contains(r.Stdout, f.code) {
		t.Errorf("want %s: %s%s", f.code, r.Stdout, r.Stderr)
	}
	return time.Since(start).Seconds()
}

// lag returns how long wetdock and kubectl each go on waiting after a watch has shown the pod Ready.
func (s service) lag(t *testing.T, name string) (ours, theirs float64) {
	watch := s.Kubectl.Start(t, "get", "pods", "--watch", "-l", "app="+name, "-o",
		`jsonpath={.status.conditions[?(@.type=="Ready")].status}{"\n"}`)
	s.apply(t, name, fault{old: "exec httpd", new: "sleep 2; exec httpd"})
	var wg sync.WaitGroup
	var ended [2]time.Time
	for i, tool := range []rig.Tool{s.Wetdock.With("wait", "service/"+name), s.Kubectl.With("rollout", "status", "deployment/"+name)} {
		wg.Go(func() {
			if err := tool.Try().Err; err != nil {
				t.Error(err)
			}
			ended[i] = time.Now()
		})
	}
	for start := time.Now(); !strings.Contains(watch.Output(), "True") && time.Since(start) < rig.Timeout; {
		time.Sleep(time.Millisecond)
	}
	ready := time.Now()
	wg.Wait()
	return ended[0].Sub(ready).Seconds(), ended[1].Sub(ready).Seconds()
}

func TestVerdicts(t *testing.T) {
	s := service{rig.New(t)}
	s.Wetdock.Run(t, "up")
	s.Wetdock.Run(t, "image", "load", "dev", rig.Archive(t, image, rig.Busybox(t, "bench")))
	s.Wetdock.Run(t, "wait", "-n", "kube-system", "--all")

	var fresh, old, crash, ours, theirs []float64
	for i, f := range certainFaults {
		s.apply(t, fmt.Sprint("fault", i), f)
		fresh = append(fresh, s.timeUntilBlocked(t, fmt.Sprint("fault", i), f))
	}
	aged := time.After(time.Minute)
	for round := range *rounds {
		a, b := s.lag(t, fmt.Sprint("healthy", round))
		ours = append(ours, a)
		theirs = append(theirs, b)
	}
	for round := range min(*rounds, 3) {
		name, f := fmt.Sprint("crash", round), fault{"CrashLoop", "exec httpd -f -p 8080", "echo fatal; exit 1"}
		s.apply(t, name, f)
		crash = append(crash, s.timeUntilBlocked(t, name, f))
		s.Kubectl.Run(t, "delete", "deployment/"+name)
	}
	<-aged
	for i, f := range certainFaults {
		old = append(old, s.timeUntilBlocked(t, fmt.Sprint("fault", i), f))
	}

	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\nseconds until the verdict\truns\tmedian\tslowest\ttarget for the slowest")
	for _, m := range []struct {
		name    string
		seconds []float64
		target  float64
	}{
		{"a certain fault, just applied", fresh, 10},
		{"the same, a minute old", old, 1},
		{"a crash loop", crash, 45},
		{"ready, after the pod is", ours, 0.5},
		{"the same for kubectl rollout status", theirs, 0},
	} {
		fmt.Fprintf(table, "%s\t%d\t%.3f\t%.3f\t%s\n", m.name, len(m.seconds), rig.Median(m.seconds), slices.Max(m.seconds),
			rig.AtMost(slices.Max(m.seconds), m.target))
	}
	must(t, table.Flush())
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
