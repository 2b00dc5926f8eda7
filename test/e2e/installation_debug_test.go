//go:build e2e && linux

package e2e

import (
	"slices"
	"strings"
	"testing"

	"github.com/wetdock/wetdock/internal/installation"
	"github.com/wetdock/wetdock/test/rig"
)

// explainOutage prints, if the test has failed, the recent history of each hop between a client and the pod "web".
func (i *installed) explainOutage(t *testing.T, o *joinedCluster) {
	if !t.Failed() {
		return
	}
	const mostLines = 80
	show := func(what string, r rig.Result) {
		lines := slices.Collect(strings.Lines(r.Stdout + r.Stderr))
		t.Logf("%s:\n%s", what, strings.Join(lines[max(0, len(lines)-mostLines):], ""))
	}
	show("the edges' logs", i.hostCluster.Kubectl.Try("logs", "-n", installation.EdgeNamespace,
		"-l", installation.ComponentLabel+"="+installation.Edge, "--prefix", "--timestamps", "--tail=25"))
	logs := i.Wetdock.With("cluster", "logs", o.name)
	show("the router's log", logs.Try("router"))
	for _, program := range []string{"agent", "kube-proxy"} {
		show("the log of ann's "+program, logs.Try(program, "--node", "ann"))
	}
	show("the conditions of the node and the pod", o.kubectl.Try("get", "node/ann", "pod/web", "-o",
		`jsonpath={range .items[*].status.conditions[*]}{.type}={.status} since {.lastTransitionTime}{"\n"}{end}`))
	show("the events", o.kubectl.Try("events"))
}
