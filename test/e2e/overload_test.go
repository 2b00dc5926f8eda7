//go:build e2e && linux

package e2e

import (
	"fmt"
	"runtime"
	"testing"
	"time"

	"github.com/wetdock/wetdock/test/rig"
)

// One cluster runs and another starts, while busy loops leave each sandbox about a hundredth of a CPU.
func TestOverloadedHostRecovers(t *testing.T) {
	longTest(t, "test-walls")
	const loopsForEachCPU, span = 90, 4 * time.Minute
	c := dev(t)
	c.startPods(t, pod("steady", "dev-1", helloImage))
	c.createCluster(t, "late", "--nodes", "1", "--no-wait")
	eventually(t, func() error {
		return succeeded(c.management.Try("get", "machine/late.late-1", "-o", "jsonpath={.spec.id}"), ".")
	})
	identities := func() []string {
		return []string{
			c.management.Run(t, "get", "machines", "-o", "jsonpath={.items[*].metadata.uid}"),
			c.field(t, "pod/steady", ".status.containerStatuses[0].containerID"),
			fmt.Sprint(programPID(t, c.planeDir(t), "kube-apiserver"), programPID(t, c.machineDir(t, "dev-1"), "agent")),
			fmt.Sprint(c.machineSandbox(t, "dev-1").PID, c.machineSandbox(t, "dev-2").PID),
		}
	}
	before := identities()

	// timeout kills its whole process group, whatever happens to the test.
	load := rig.Tool{}.Start(t, "timeout", "--signal=KILL", fmt.Sprint(span.Seconds()), "sh", "-c",
		fmt.Sprintf("for _ in $(seq %d); do while :; do :; done & done; wait", loopsForEachCPU*runtime.NumCPU()))
	<-load.Done()
	ended := time.Now()
	t.Log("load average:", rig.Tool{}.Run(t, "cat", "/proc/loadavg"))

	c.awaitReady(t, "dev")
	c.awaitReady(t, "late")
	c.startPods(t, pod("after", "dev-2", helloImage))
	t.Logf("all is ready %.0f s after the load", time.Since(ended).Seconds())
	assertEqual(t, "the machines, pod and processes", identities(), before)
	for dir := range c.sandboxPIDs(t) {
		for _, program := range sandboxState(t, dir).Programs {
			if program.Restarts > 1 {
				t.Errorf("%s in %s has restarted %d times: %s %s", program.Name, dir, program.Restarts, program.LastExit, program.LastOutput)
			}
		}
	}
}
