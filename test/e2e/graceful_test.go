//go:build e2e && linux

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/wetdock/wetdock/internal/linux/nstest"
)

// database is a pod that writes to its volume only as it terminates, and does so slowly. Its sidecar must outlast it,
// and has a different kind of hook.
const database = `
apiVersion: v1
kind: Pod
metadata: {name: %[1]s}
spec:
  nodeName: %[1]s
  volumes: [{name: log, hostPath: {path: /shared}}]
  initContainers:
  - name: sidecar
    image: %[2]s
    restartPolicy: Always
    command: [sh, -c, "mkdir -p /tmp/cgi-bin; printf '#!/bin/sh\\necho %[1]s:hook >>/log/hooks; echo' >/tmp/cgi-bin/stop; chmod +x /tmp/cgi-bin/stop; httpd -p 8080 -h /tmp; trap 'echo %[1]s:sidecar >>/log/ends; exit' TERM; touch /log/%[1]s-sidecar; sleep 1d & wait"]
    ports: [{name: admin, containerPort: 8080}]
    lifecycle: {preStop: {httpGet: {port: admin, path: /cgi-bin/stop}}}
    volumeMounts: [{name: log, mountPath: /log}]
  containers:
  - name: main
    image: %[2]s
    command: [sh, -c, "trap 'sleep 2; echo %[1]s:flushed >>/log/ends; exit' TERM; touch /log/%[1]s-main; sleep 1d & wait"]
    lifecycle: {preStop: {exec: {command: [sh, -c, "sleep 1; echo %[1]s:preStop >>/log/ends"]}}}
    volumeMounts: [{name: log, mountPath: /log}]
`

func TestDefaultStopsAreGraceful(t *testing.T) {
	longTest(t, "test-defaults")
	h := newHost(t, nstest.NewHost(t))
	shared := t.TempDir()
	mount := fmt.Sprintf("{source: %s, target: /shared}", shared)
	h.Wetdock.WithInput(clusterFile("dev", "{nodes: 2, localMachines: {mounts: ["+mount+"]}, "+noMetricsServer+"}")).Run(t, "up", "-f", "-")
	h.loadBusybox(t, "dev")
	c := h.defaultNamespace(t, "dev")
	nodes := []string{"dev-1", "dev-2"}
	for _, node := range nodes {
		c.apply(t, database, node, busyboxImage)
	}
	// ends returns what the pods wrote while stop terminated them. The pods have no controller, and must still come back.
	ends := func(stop func()) []string {
		eventually(t, func() error {
			return matches(strings.Join(entries(t, shared), " "), "dev-1-main dev-1-sidecar dev-2-main dev-2-sidecar")
		})
		for _, name := range entries(t, shared) {
			must(t, os.Remove(filepath.Join(shared, name)))
		}
		stop()
		text, _ := os.ReadFile(filepath.Join(shared, "ends"))
		return strings.Fields(string(text))
	}
	graceful := func(what string, lines []string) {
		t.Helper()
		hooks, _ := os.ReadFile(filepath.Join(shared, "hooks"))
		for _, node := range nodes {
			if err := matches(strings.Join(lines, " ")+" "+string(hooks),
				fmt.Sprintf("(?s)%s:preStop.*%[1]s:flushed.*%[1]s:sidecar.*%[1]s:hook", node)); err != nil {
				t.Fatalf("%s: %v", what, err)
			}
		}
	}

	graceful("cluster stop", ends(func() { h.Wetdock.Run(t, "cluster", "stop", "dev") }))
	h.Wetdock.Run(t, "cluster", "start", "dev")

	lines := ends(func() {
		c.management.Run(t, "patch", "cluster/dev", "--type=merge", "-p",
			fmt.Sprintf("spec: {localMachines: {mounts: [%s, {source: %s, target: /more}]}}", mount, t.TempDir()))
		h.awaitReady(t, "dev")
	})
	graceful("a change of mounts", lines)
	must(t, matches(strings.Join(lines, " "), "dev-1:sidecar dev-2:preStop"))

	graceful("down", ends(func() { h.Wetdock.Run(t, "down") }))
	h.Wetdock.Run(t, "up")

	assertEqual(t, "what was written under --force", len(ends(func() { h.Wetdock.Run(t, "cluster", "stop", "dev", "--force") })), 0)
}
