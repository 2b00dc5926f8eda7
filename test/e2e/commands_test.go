//go:build e2e && linux

package e2e

import (
	"os"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/test/rig"
)

func TestUpGivesAReadyCluster(t *testing.T) {
	h := sharedHost(t)
	assertMatches(t, shared.up.Stderr, `(?i)control plane.*\d(\.\d+)? ?m?s`, `(?i)nodes.*\d(\.\d+)? ?m?s`)
	assertMatches(t, shared.up.Stdout+shared.up.Stderr, `(?s)kubectl .*\n.*(kubectl|wetdock) `)

	assertEqual(t, "the current context", h.Kubectl.Run(t, "config", "current-context"), "wetdock-dev")
	assertMatches(t, h.Kubectl.Run(t, "get", "nodes"), `dev-1 +Ready .* v`+rig.Minor, `dev-2 +Ready .* v`+rig.Minor)
	h.assertOtherEntriesKept(t)

	status := h.status(t, "dev").Status
	alone := slices.DeleteFunc(v1.ClusterSteps(), func(step string) bool { return step == v1.ConditionReplicasReady })
	for _, step := range append(alone, v1.ConditionReady) {
		must(t, hasCondition(status.Conditions, step, metav1.ConditionTrue))
	}
	assertEqual(t, "ready nodes", status.ReadyNodes, 2)
}

func (h *host) assertOtherEntriesKept(t *testing.T) {
	t.Helper()
	config, err := clientcmd.LoadFromFile(h.Kubeconfig)
	must(t, err)
	if config.Clusters["work"] == nil || config.AuthInfos["work"] == nil || config.Contexts["work"] == nil {
		t.Fatal("the kubeconfig has lost entries that are not wetdock's")
	}
	assertEqual(t, "the other entries",
		[]string{config.Clusters["work"].Server, config.AuthInfos["work"].Token, config.Contexts["work"].Namespace},
		[]string{"https://work.example.test", "keep-me", "shop"})
}

func TestUpAgainChangesNothing(t *testing.T) {
	h := sharedHost(t)
	state := func() []any {
		kubeconfig, err := os.Stat(h.Kubeconfig)
		must(t, err)
		c := h.status(t, "dev")
		return []any{h.servicePID(t), h.sandboxPIDs(t), c.UID, c.Generation, kubeconfig.Size(), h.state(t)}
	}
	before := state()
	h.Wetdock.Run(t, "up")
	assertEqual(t, "after a second up", state(), before)
}

func TestCommandsReport(t *testing.T) {
	c := dev(t)
	for command, patterns := range map[string][]string{
		"cluster list":                          {`dev .*` + rig.Minor},
		"cluster status dev":                    {`dev`, `(?i)ready`, rig.Minor},
		"cluster kubeconfig dev":                {`tls-server-name: `, `server: https://`},
		"cluster logs dev":                      {`\w`},
		"cluster logs dev kube-apiserver":       {`\.go:\d+\]`},
		"cluster logs dev kube-scheduler":       {`(?i)scheduler`},
		"cluster logs dev --node dev-1":         {`\w`},
		"cluster logs dev kubelet --node dev-2": {`\.go:\d+\]`},
		"cluster metrics dev":                   {`# TYPE wetdock_\w+ `},
		"cluster metrics dev dev-1":             {`# TYPE wetdock_\w+ `},
		"node list dev":                         {`(?i)connected|since`, `dev-1 .*\d ?[mµ]?s.*route`, `dev-2 `},
		"kubectl get nodes":                     {`dev-1 +Ready`},
		"version":                               {`\w`},
		"completion bash":                       {`complete .*wetdock`},
		"completion zsh":                        {`compdef`},
	} {
		if err := succeeded(c.Wetdock.Try(strings.Fields(command)...), patterns...); err != nil {
			t.Errorf("wetdock %s: %v", command, err)
		}
	}

	clusters := rig.Get[v1.ClusterList](t, c.Wetdock, "cluster", "list").Items
	if len(clusters) != 1 || clusters[0].Name != "dev" {
		t.Errorf("cluster list -o json holds %+v, want dev alone", clusters)
	}
	machines := rig.Get[v1.MachineList](t, c.Wetdock, "node", "list", "dev").Items
	assertEqual(t, "machines in node list -o json", len(machines), 2)
	for _, m := range machines {
		tunnel := m.Status.Tunnel
		if tunnel == nil || tunnel.ConnectedSince.IsZero() || tunnel.RoundTrip.Duration <= 0 || m.Status.Agent.Version == "" {
			t.Errorf("%s does not describe its tunnel and agent: %+v", m.Name, m.Status)
		}
		assertEqual(t, "the InternalIP of "+m.Name, c.nodeAddress(t, m.Spec.NodeName), m.Spec.Address)
		must(t, c.checkTunnelCondition(m.Spec.NodeName, corev1.ConditionTrue))
	}
	assertMatches(t, c.management.Run(t, "get", "clusters"), `NAME +READY +VERSION +NODES`, `dev +True +v?`+rig.Minor)
	assertMatches(t, c.management.Run(t, "get", "machines"), `dev\.dev-1 +dev +dev-1 +Local +True +True`)
}

// checkTunnelCondition checks the tunnel's condition on both the Machine and its Node.
func (c *cluster) checkTunnelCondition(node string, want corev1.ConditionStatus) error {
	path := `jsonpath={.status.conditions[?(@.type=="` + v1.ConditionTunnelConnected + `")].status}`
	if err := succeeded(c.management.Try("get", "machine", v1.MachineName(c.name, node), "-o", path), string(want)); err != nil {
		return err
	}
	return succeeded(c.kubectl.Try("get", "node", node, "-o", path), string(want))
}

func TestExitCodes(t *testing.T) {
	h := sharedHost(t)
	for command, want := range map[string]int{
		"cluster create":                 2,
		"cluster list --no-such-flag":    2,
		"no-such-command":                2,
		"cluster status absent":          1,
		"kubectl get node absent":        1,
		"cluster create dev":             1,
		"cluster logs dev --node absent": 1,
		"cluster scale absent --nodes 1": 1,
	} {
		r := h.Wetdock.Try(strings.Fields(command)...)
		if r.Code != want || r.Stdout != "" || r.Stderr == "" {
			t.Errorf("wetdock %s: want exit code %d and only standard error, got %+v", command, want, r)
		}
	}
}

func TestDestroyingNeedsYes(t *testing.T) {
	h := sharedHost(t)
	assertFails(t, h.Wetdock.Try("cluster", "delete", "dev"), "--yes")
	assertFails(t, h.Wetdock.Try("down", "--purge"), "--yes")
	if c := h.status(t, "dev"); c.DeletionTimestamp != nil {
		t.Error("the cluster is being deleted")
	}
}
