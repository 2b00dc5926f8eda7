//go:build e2e && linux

package e2e

import (
	"fmt"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/test/rig"
)

// removedIn134 is an API that is off by default, and that 1.33 is the last minor to serve.
const removedIn134 = "admissionregistration.k8s.io/v1beta1"

func TestChannelsAndRefusals(t *testing.T) {
	longTest(t, "test-upgrade")
	h := sharedHost(t)
	h.deleteAfter(t, "slow")
	defer h.Management(t).Run(t, "delete", "backups", "--all")
	c := h.applyCluster(t, "slow", "{channel: stable, extraAPIs: ["+removedIn134+"]}")
	upgrade, channel := h.Wetdock.With("cluster", "upgrade", "slow", "--version"), h.Wetdock.With("cluster", "channel", "slow")
	edit := c.management.With("patch", "cluster/slow", "--type=merge", "-p")
	serves := func(t *testing.T, minor string) {
		t.Helper()
		assertMatches(t, c.kubectl.Run(t, "get", "--raw", "/version"), `"gitVersion": "v`+minor)
	}

	t.Run("channels stand at the versions on offer", func(t *testing.T) {
		assertMatches(t, h.Wetdock.Run(t, "cluster", "versions"), `1\.32\S+ +stable`, `1\.33\S+ +regular`, `1\.34\S+ +rapid`)
		serves(t, "1.32")
	})
	t.Run("bad input changes nothing", func(t *testing.T) {
		assertFails(t, upgrade.Try("1.32.0"), "cannot be downgraded")
		assertFails(t, upgrade.Try("1.99"), `unknown Kubernetes version "1.99"`)
		assertFails(t, channel.Try("--window", "Caturday 02:00-04:00"), `"Caturday" is no day`)
		assertFails(t, edit.Try(`spec: {version: "1.33"}`), "cannot stand beside version")
		edit.Run(t, `spec: {upgrades: {window: "at night"}}`)
		c.awaitCondition(t, "Stalled")
		assertMatches(t, h.Wetdock.Run(t, "cluster", "status", "slow"), `spec.upgrades.window: the window "at night" cannot be read`)
		edit.Run(t, `spec: {upgrades: null}`)
		h.awaitReady(t, "slow")
		assertEqual(t, "operations", h.status(t, "slow").Status.Operations, nil)
	})
	t.Run("a backup that would not fit is named", func(t *testing.T) {
		h.Wetdock.Run(t, "project", "set", "default", "--backup-space", "1Ki")
		defer h.Wetdock.Run(t, "project", "set", "default", "--backup-space", "unset")
		assertFails(t, upgrade.Try("1.33"), "cannot be backed up first.*quota.*--ignore backup")
	})
	t.Run("a coming upgrade is announced, and waits for its window and the end of a pause", func(t *testing.T) {
		later := time.Now().UTC().Add(49 * time.Hour)
		closed := fmt.Sprintf("%s %02d:00-%02[2]d:59", later.Weekday(), later.Hour())
		assertMatches(t, channel.Run(t, "regular", "--notice", "0s", "--window", closed),
			`Coming upgrade: +to 1\.33\S+, not before `+later.Format("2006-01-02 15:00"))
		eventually(t, func() error {
			return succeeded(c.management.Try("events", "--for", "cluster/slow"), `UpgradeAnnounced.* to 1\.33.*not before`)
		})
		eventually(t, func() error { return succeeded(c.kubectl.Try("events"), `UpgradeAnnounced`) })
		assertMatches(t, channel.Run(t, "--pause", "--window", "00:00-24:00"), "upgrades are paused", `to 1\.33\S+$`)
		time.Sleep(time.Second)
		assertEqual(t, "operations", h.status(t, "slow").Status.Operations, nil)
		channel.Run(t, "--resume")
		c.awaitOperation(t, `to 1\.33\S+\|the channel regular\|Succeeded`)
		serves(t, "1.33")
		channel.Run(t, "none")
		assertFails(t, edit.Try(`spec: {version: "1.32"}`), "cannot be downgraded")
	})
	t.Run("an API that is removed and in use is named", func(t *testing.T) {
		h.awaitReady(t, "slow")
		must(t, succeeded(upgrade.Try("1.34", "--dry-run"), "✓ removed APIs"))
		c.kubectl.Run(t, "get", "--raw", "/apis/"+removedIn134+"/validatingadmissionpolicies")
		named := removedIn134 + ` validatingadmissionpolicies \(gone in 1.34\), called by wetdock:admin with kubectl`
		eventually(t, func() error { return matches(upgrade.Try("1.34", "--dry-run").Stdout, named) })
		assertFails(t, upgrade.Try("1.34"), named+".*--ignore removed-apis")
		edit.Run(t, `spec: {version: "1.34"}`)
		c.awaitCondition(t, "Stalled")
		must(t, hasCondition(h.status(t, "slow").Status.Conditions, v1.ConditionStalled, metav1.ConditionTrue, named))
	})
	t.Run("the old API server serves on if the new one does not come up", func(t *testing.T) {
		// The last upgrade has left the first of the two ports free.
		inTheWay := rig.NetworkOf(t, sandboxState(t, c.planeDir(t)).PID).Listen("127.0.0.1:6444")
		stop := c.callAPI(t)
		edit.Run(t, `spec: {upgrades: {ignore: [removed-apis]}}`)
		c.awaitOperation(t, `\|wetdock:admin with kubectl-patch\|Failed\|the cluster goes on serving at 1\.33.*address already in use`)
		c.awaitCondition(t, "Stalled")
		c.awaitCondition(t, "ControlPlaneReady")
		serves(t, "1.33")

		must(t, inTheWay.Close())
		upgrade.Run(t, "1.34")
		stop()
		serves(t, "1.34")
		h.awaitReady(t, "slow")
	})
}

func TestUpgradeHalts(t *testing.T) {
	longTest(t, "test-upgrade")
	h := sharedHost(t)
	h.deleteAfter(t, "frail")
	c := h.applyCluster(t, "frail", `{version: "1.32", nodes: 2, `+noMetricsServer+"}")
	c.kubectl.Run(t, "label", "node/frail-1", "disk=fast")
	c.apply(t, webDeployment, "disk: fast")
	c.kubectl.Run(t, "rollout", "status", "deployment/web")
	c.kubectl.Run(t, "create", "deployment", "never-worked", "--image", "absent.example.test/absent")
	upgrade := h.Wetdock.With("cluster", "upgrade", "frail")

	t.Run("at what was healthy and no longer is, and goes on once that is mended", func(t *testing.T) {
		c.kubectl.Run(t, "label", "node/frail-1", "disk-") // The pods run on, but could not start again.
		result := upgrade.Try("--version", "1.33")
		assertFails(t, result, `halted: what was healthy before no longer is: Deployment.web in default: .*disk`,
			"wetdock backup restore frail-before-1-33")
		if matches(result.Stderr, "never-worked") == nil {
			t.Errorf("it blames what never worked:\n%s", result.Stderr)
		}
		assertMatches(t, c.kubelets(t), `frail-1 +v1\.33`, `frail-2 +v1\.32`)
		assertFails(t, upgrade.Try("--version", "1.33"), "is halted")
		c.kubectl.Run(t, "label", "node/frail-1", "disk=fast")
		c.awaitOperation(t, `\|Succeeded\|`)
		assertMatches(t, c.kubelets(t), `frail-2 +v1\.33`)
	})
	t.Run("at a budget that came after the checks, until that is overridden", func(t *testing.T) {
		upgrade.Run(t, "--version", "1.34", "--no-wait")
		c.apply(t, strictBudget)
		c.awaitOperation(t, `\|Halted\|frail-1 stays cordoned.*budget strict.*--ignore disruption-budgets.*backup restore frail-before-1-34`)
		assertFails(t, h.Wetdock.Try("backup", "delete", c.lastOperation(t).Upgrade.Backup), "relies on this backup")
		upgrade.Run(t, "--ignore", "disruption-budgets")
		assertMatches(t, c.kubelets(t), `frail-1 +v1\.34\S+ +<none>`, `frail-2 +v1\.34\S+ +<none>`)
	})
}
