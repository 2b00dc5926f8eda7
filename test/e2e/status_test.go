//go:build e2e && linux

package e2e

import (
	"fmt"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kstatus "sigs.k8s.io/cli-utils/pkg/kstatus/status"

	"github.com/wetdock/wetdock/internal/linux/nstest"
	"github.com/wetdock/wetdock/test/rig"
)

// checkStatus returns an error unless kstatus, kubectl wait and cluster status agree, and the output of cluster status
// matches the patterns.
func (c *cluster) checkStatus(want kstatus.Status, patterns ...string) error {
	var object unstructured.Unstructured
	if err := c.management.Decode(&object, "get", "cluster", c.name); err != nil {
		return err
	}
	if got, err := kstatus.Compute(&object); err != nil {
		return err
	} else if got.Status != want {
		return fmt.Errorf("kstatus says %+v, want %s", got, want)
	}
	if r := c.management.Try("wait", "cluster/"+c.name, "--for=condition=Ready",
		"--timeout=0"); (r.Err == nil) != (want == kstatus.CurrentStatus) {
		return fmt.Errorf("kstatus says %s, and kubectl wait: %s%s", want, r.Stdout, r.Stderr)
	}
	word := map[kstatus.Status]string{kstatus.CurrentStatus: "Ready", kstatus.InProgressStatus: "(NotReady|Unknown)",
		kstatus.FailedStatus: "Stalled"}[want]
	return succeeded(c.Wetdock.Try("cluster", "status", c.name), append(patterns, "Status: +"+word)...)
}

// awaitNotReady waits for the cluster to stop being Ready, which is documented to take at most 10 s.
func (c *cluster) awaitNotReady(t *testing.T, patterns ...string) {
	t.Helper()
	start := time.Now()
	nstest.Eventually(t, deadlineFactor*10*time.Second, func() error {
		return succeeded(c.Wetdock.Try("cluster", "status", c.name), append(patterns, "Status: +(NotReady|Unknown)")...)
	})
	t.Logf("noticed after %.1f s", time.Since(start).Seconds())
}

// suspend makes a program hang, which is harder to notice than its death.
func suspend(t *testing.T, pid int) (resume func()) {
	t.Helper()
	must(t, syscall.Kill(pid, syscall.SIGSTOP))
	resume = func() { _ = syscall.Kill(pid, syscall.SIGCONT) } // The test may have ended it.
	t.Cleanup(resume)
	return resume
}

// pidOf finds a program of the cluster's plane, or of its first node.
func (c *cluster) pidOf(t *testing.T, program string) (pid int) {
	t.Helper()
	if slices.Contains(planePrograms, program) {
		return programPID(t, c.planeDir(t), program)
	}
	machine := c.machineDir(t, c.name+"-1")
	eventually(t, func() error {
		pid = programPID(t, machine, "agent")
		if program == "agent" {
			return nil
		}
		for _, pid = range rig.ProcessTree(pid) {
			if filepath.Base(rig.Args(pid)[0]) == program {
				return nil
			}
		}
		return fmt.Errorf("%s does not run", program)
	})
	return pid
}

func TestStatusIsHonest(t *testing.T) {
	h := sharedHost(t)
	h.deleteAfter(t, "frail")
	c := h.applyCluster(t, "frail", "{"+noMetricsServer+"}")
	t.Run("with no nodes", func(t *testing.T) { must(t, c.checkStatus(kstatus.CurrentStatus, "nothing can run")) })

	h.Wetdock.Run(t, "cluster", "scale", "frail", "--nodes", "1")
	t.Run("nothing temporary is left at Ready", func(t *testing.T) { c.assertNoJoinToken(t) })
	t.Run("a joined node is missing", func(t *testing.T) {
		c.patchSpec(t, "{joinedNodes: 1}")
		eventually(t, func() error {
			return c.checkStatus(kstatus.InProgressStatus, `control plane +yes`,
				`nodes +no .*1 of 2 nodes admitted.*wetdock node token frail`)
		})
	})
	t.Run("a stale generation", func(t *testing.T) {
		defer suspend(t, h.servicePID(t))()
		c.patchSpec(t, "{nodeLabels: {new: spec}}")
		must(t, c.checkStatus(kstatus.InProgressStatus))
	})
	t.Run("the service hangs", func(t *testing.T) {
		resume := suspend(t, h.servicePID(t))
		c.awaitNotReady(t, "the service is down.*wetdock up")
		must(t, c.checkStatus(kstatus.InProgressStatus))
		resume()
		h.awaitReady(t, "dev")
	})
	for _, hung := range []struct{ program, wantStatus string }{
		{"etcd", "etcd is suspended.*cluster logs frail"},
		{"kube-apiserver", "kube-apiserver is suspended"},
		{"kube-scheduler", "kube-scheduler is suspended.*cluster logs frail kube-scheduler"},
		{"agent", "frail-1: "},
		{"kubelet", "frail-1: .*kubelet is suspended"},
		{"containerd", "frail-1: .*containerd is suspended.*cluster logs frail containerd --node frail-1"},
	} {
		t.Run(hung.program+" hangs", func(t *testing.T) {
			c.awaitCondition(t, "Ready")
			defer suspend(t, c.pidOf(t, hung.program))()
			c.awaitNotReady(t, hung.wantStatus)
		})
	}
	eventually(t, func() error { return c.checkStatus(kstatus.CurrentStatus, "1 of 1 nodes ready") })
}

func TestMachineThatIsNotAdmitted(t *testing.T) {
	longTest(t, "test-slow")
	h := sharedHost(t)
	h.deleteAfter(t, "shut")
	c := h.applyCluster(t, "shut", "{"+noMetricsServer+"}")
	machines := entries(t, h.Home.Machines())
	c.kubectl.Run(t, "create", "service", "loadbalancer", "first", "--tcp=80") // It makes the cluster take its node range.
	var nodeRange string
	eventually(t, func() error {
		nodeRange = h.status(t, "shut").Status.Network.NodeRange
		return matches(nodeRange, "/22$")
	})
	lift := office{h.net}.addChain(t, "type filter hook input priority -5; ip saddr "+nodeRange+" tcp dport 7443 reject with tcp reset")
	c.management.Run(t, "patch", "cluster/shut", "--type=merge", "-p", "spec: {nodes: 1, localMachines: {admissionTimeoutSeconds: 4}}")

	c.awaitCondition(t, "Stalled")
	must(t, c.checkStatus(kstatus.FailedStatus,
		`0 of 1 nodes admitted; shut-1: not admitted in 3 attempts \(.*refused.*wetdock node remove shut shut-1`))
	c.assertNoJoinToken(t)
	assertEqual(t, "machine directories", entries(t, h.Home.Machines()), machines)
	assertEqual(t, "cgroups", cgroupsNamed(c.machine(t, "shut-1").Spec.ID), nil)

	lift()
	c.management.Run(t, "patch", "cluster/shut", "--type=merge", "-p", "spec: {localMachines: null}")
	c.awaitCondition(t, "Ready")
	c.assertNoJoinToken(t)
}
