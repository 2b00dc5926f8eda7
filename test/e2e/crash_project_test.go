//go:build e2e && linux

package e2e

import "testing"

func (h *crashHost) createAndDeleteProject(t *testing.T) {
	management := h.Management(t)
	management.WithInput("---\n{apiVersion: wetdock.io/v1, kind: Project, metadata: {name: brief}, spec: {quota: {clusters: 0}}}").
		Run(t, "create", "--validate=false", "-f", "-")
	management.Run(t, "wait", "project/brief", "--for=condition=Ready", "--timeout=170s")
	assertMatches(t, management.Run(t, "get", "resourcequota", "-n", "brief"), "count/secrets: 0/")
	assertFails(t, management.WithInput(clusterFile("one", "{}")).Try("create", "-n", "brief", "--validate=false", "-f", "-"),
		"quota of clusters, 0")
	management.Run(t, "delete", "project", "brief")
	assertFails(t, management.Try("get", "namespace", "brief"), "not found")
}
