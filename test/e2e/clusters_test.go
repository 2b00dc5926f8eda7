//go:build e2e && linux

package e2e

import (
	"encoding/base64"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/random"
	"github.com/google/go-containerregistry/pkg/v1/types"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/test/rig"
)

func TestSecondCluster(t *testing.T) {
	first := dev(t)
	h := first.host
	hostBefore, sandboxesBefore := h.state(t), h.sandboxPIDs(t)

	h.deleteAfter(t, "old")
	first.management.WithInput(clusterFile("old", `{version: "1.32", nodes: 1, addons: {metricsServer: {enabled: false}}}`)).
		Run(t, "apply", "-f", "-")
	first.management.Run(t, "wait", "cluster/old", "--for=condition=Ready", "--timeout=150s")
	h.loadBusybox(t, "old")
	old := h.newNamespace(t, "old")
	old.startPods(t, pod("shell", "old-1", busyboxImage))
	kubeconfig, err := base64.StdEncoding.DecodeString(first.management.Run(t, "get", "secret/old-kubeconfig", "-o",
		"jsonpath={.data.kubeconfig}"))
	must(t, err)
	fromSecret := h.KubectlWith(t, string(kubeconfig))

	t.Run("has its kubeconfig in a Secret, and its own version", func(t *testing.T) {
		assertMatches(t, fromSecret.Run(t, "version"), `Server Version: v1\.32\.`)
		assertMatches(t, fromSecret.Run(t, "get", "nodes"), `old-1 +Ready .* v1\.32\.`)
		old.fetch(t, "shell", webURL, "The internet sees")
	})
	t.Run("refuses the first one's credentials", func(t *testing.T) {
		const unauthorized = "Unauthorized|must be logged in"
		token := first.kubectl.Run(t, "create", "token", "default")
		for _, other := range []string{h.Wetdock.Run(t, "cluster", "kubeconfig", "dev"), h.Wetdock.Run(t, "kubeconfig")} {
			assertFails(t, h.KubectlWith(t, withUser(t, string(kubeconfig), other, "")).Try("get", "--raw", "/api/v1/nodes"), unauthorized)
		}
		assertFails(t, h.KubectlWith(t, withUser(t, string(kubeconfig), "", token)).Try("get", "--raw", "/api/v1/nodes"), unauthorized)
		assertFails(t, h.KubectlWith(t, withUser(t, h.Wetdock.Run(t, "kubeconfig"), string(kubeconfig), "")).
			Try("get", "--raw", "/api/v1/secrets"), unauthorized)
	})
	t.Run("cannot reach the first one's nodes", func(t *testing.T) {
		own := old.nodeAddress(t, "old-1") + ":10250"
		assertEqual(t, "the kubelets within reach",
			old.reachable(t, "shell", own, first.nodeAddress(t, "dev-1")+":10250", first.nodeAddress(t, "dev-2")+":10250"), []string{own})
	})
	t.Run("has a user of its own", func(t *testing.T) {
		user := func(c *cluster) string { return rig.ProcessStatus(programPID(t, c.planeDir(t), "etcd"), "Uid") }
		if user(old) == user(first) {
			t.Errorf("both planes run as %s", user(old))
		}
	})
	t.Run("scales, and a new node gets the loaded images", func(t *testing.T) {
		largeLayer, err := random.Layer(100<<20, types.DockerLayer) // It takes longer to import than a kubelet to start.
		must(t, err)
		large, err := mutate.AppendLayers(rig.Busybox(t, "large"), largeLayer)
		must(t, err)
		h.Wetdock.Run(t, "image", "load", "old", rig.Archive(t, "large:1", large))
		lost := rig.Get[struct{ Items []v1.Image }](t, h.Wetdock, "image", "load", "old",
			rig.Archive(t, "lost:1", rig.Busybox(t, "lost"))).Items[0]
		must(t, os.Remove(filepath.Join(h.Home.Images(), h.status(t, "old").Status.ID, lost.SHA256+".tar")))
		h.Wetdock.Run(t, "cluster", "scale", "old", "--nodes", "2")
		report := old.machine(t, "old-2").Status.Agent
		assertEqual(t, "the archives that the new node has when it is Ready", len(report.Images), len(h.status(t, "old").Status.Images)-1)
		assertMatches(t, report.ImageErrors[lost.SHA256], "^its file is missing.*load it again")
		assertMatches(t, old.kubectl.Run(t, "get", "nodes"), `old-2 +Ready`)
		// A node without volumes would be removed first.
		old.startPods(t, old.podWithClaim(t, "stays", "old-1"), old.podWithClaim(t, "doomed", "old-2"))
		old.kubectl.Run(t, "delete", "pod/doomed")
		dir := old.machineDir(t, "old-2")
		processes := rig.ProcessTree(sandboxState(t, dir).PID)

		assertFails(t, h.Wetdock.Try("cluster", "scale", "old", "--nodes", "1"), "/doomed on old-2; add --yes")
		h.Wetdock.Run(t, "cluster", "scale", "old", "--nodes", "1", "--yes")
		assertEqual(t, "nodes", old.kubectl.Run(t, "get", "nodes", "-o", "name"), "node/old-1")
		eventually(t, func() error { return succeeded(old.kubectl.Try("events", "--for", "pvc/doomed"), "VolumeLost") })
		awaitGone(t, processes...)
		assertEqual(t, "the machine's files", entries(t, dir), nil)
	})
	t.Run("is deleted without a trace", func(t *testing.T) {
		h.Wetdock.Run(t, "up", "old")
		t.Cleanup(func() { h.Kubectl.Run(t, "config", "use-context", "wetdock-dev") })
		assertEqual(t, "the current context", h.Kubectl.Run(t, "config", "current-context"), "wetdock-old")
		ids := []string{h.status(t, "old").Status.ID, old.machine(t, "old-1").Spec.ID}
		processes := slices.Concat(rig.ProcessTree(sandboxState(t, old.planeDir(t)).PID), rig.ProcessTree(old.machineSandbox(t, "old-1").PID))

		h.Wetdock.Run(t, "cluster", "delete", "old", "--yes")
		awaitGone(t, processes...)
		assertEqual(t, "sandboxes", h.sandboxPIDs(t), sandboxesBefore)
		assertEqual(t, "the host", h.state(t), hostBefore)
		assertEqual(t, "cgroups", cgroupsNamed(ids...), nil)
		assertEqual(t, "loaded images", entries(t, filepath.Join(h.Home.Images(), ids[0])), nil)
		remaining := first.management.Run(t, "get", "clusters,machines,secrets", "-A", "-o", "name")
		if matches(remaining, `/old\b|`+strings.Join(ids, "|")) == nil {
			t.Errorf("objects are left:\n%s", remaining)
		}
		eventually(t, func() error {
			return succeeded(first.management.Try("get", "volumes", "-l", v1.ClusterLabel+"=old", "-o", "name"), "^$")
		})
		assertEqual(t, "the machine's files", entries(t, filepath.Join(h.Home.Machines(), ids[1])), nil)
		merged, err := os.ReadFile(h.Kubeconfig)
		must(t, err)
		if text := string(merged); strings.Contains(text, "wetdock-old") || !strings.Contains(text, "wetdock-dev") {
			t.Error("the kubeconfig should have lost the entries of old, and kept those of dev")
		}
		h.assertOtherEntriesKept(t)
	})
	t.Run("leaves nothing to a new cluster of its name", func(t *testing.T) {
		first.management.Run(t, "delete", "cluster/old", "--ignore-not-found")
		h.Wetdock.Run(t, "cluster", "create", "old")
		again := h.Cluster(t, "old")
		assertFails(t, again.Try("get", "namespace", old.namespace), "NotFound")
		assertFails(t, fromSecret.Try("get", "--raw", "/api/v1/nodes", "--request-timeout=10s"))

		status := h.status(t, "old").Status
		must(t, hasCondition(status.Conditions, v1.ConditionReady, metav1.ConditionTrue, `(?i)no nodes|nothing can run`))
		assertEqual(t, "images", status.Images, nil)
		assertEqual(t, "nodes and add-ons", again.Run(t, "get", "nodes,deployments", "-A", "-o", "name"), "")
	})
}

// withUser returns the kubeconfig with the user of another one or, if that is empty, with only a token.
func withUser(t *testing.T, kubeconfig, other, token string) string {
	t.Helper()
	config, err := clientcmd.Load([]byte(kubeconfig))
	must(t, err)
	donor, err := clientcmd.Load([]byte(other))
	must(t, err)
	for _, user := range config.AuthInfos {
		user.ClientCertificateData = nil
		user.ClientKeyData = nil
		user.Token = token
		for _, theirs := range donor.AuthInfos {
			*user = *theirs
		}
	}
	text, err := clientcmd.Write(*config)
	must(t, err)
	return string(text)
}
