//go:build e2e && linux

package e2e

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordination "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"

	"github.com/wetdock/wetdock/internal/linux/nstest"
)

// When the test binary runs under this name in a pod, it is a controller that exits when it loses its lease.
const leaderProgram = "leader"

func init() {
	if filepath.Base(os.Args[0]) != leaderProgram {
		return
	}
	config, err := rest.InClusterConfig()
	if err != nil {
		log.Fatal(err)
	}
	leaderelection.RunOrDie(context.Background(), leaderelection.LeaderElectionConfig{
		Lock: &resourcelock.LeaseLock{
			LeaseMeta: metav1.ObjectMeta{Namespace: "default", Name: "leader"}, Client: coordination.NewForConfigOrDie(config),
			LockConfig: resourcelock.ResourceLockConfig{Identity: fmt.Sprint(time.Now().UnixNano())},
		},
		// Kubernetes' own controllers use these durations.
		LeaseDuration: 15 * time.Second, RenewDeadline: 10 * time.Second, RetryPeriod: 2 * time.Second,
		Callbacks: leaderelection.LeaderCallbacks{OnStartedLeading: func(context.Context) {}, OnStoppedLeading: func() {}},
	})
	log.Fatal("lost the lease")
}

func TestOutageOfTheService(t *testing.T) {
	longTest(t, "test-slow")
	t.Parallel()
	h := newHost(t, nstest.NewHost(t))
	h.Wetdock.WithInput(clusterFile("dev", "{"+noMetricsServer+"}")).With(upShared...).Run(t, "-f", "-")
	h.Wetdock.Run(t, "pool", "create", "public", "--range", "203.0.113.16/28", "--default")
	m := h.newOffice(t, 1).newComputer(t, "ann", "192.168.1.10")
	m.join(t, h.Wetdock.Run(t, "node", "token", "dev"))
	c := h.applyCluster(t, "dev", "{joinedNodes: 1, "+noMetricsServer+"}")
	h.loadBusybox(t, "dev")
	h.sh(t, "cp /proc/%d/exe %s/%s", os.Getpid(), m.files, leaderProgram)
	c.kubectl.Run(t, "create", "rolebinding", "leader", "--clusterrole=admin", "--serviceaccount=default:default")
	c.startPods(t, pod("web", "ann", helloImage),
		pod("leader", "ann", busyboxImage, hostPath("test", "/test"), running("exec /test/"+leaderProgram)))
	url, session := c.exposeWeb(t, "web"), c.startExecSession(t, "leader")
	c.kubectl.Run(t, "wait", "lease/leader", "--for=create", "--timeout=90s")

	unchanged := func() []any {
		programs := []int{}
		for _, name := range planePrograms {
			programs = append(programs, c.pidOf(t, name))
		}
		return []any{h.sandboxPIDs(t), programs, agents(m.pid), c.containers(t), c.field(t, "lease/leader", ".spec.holderIdentity")}
	}
	before, renewed := unchanged(), c.field(t, "lease/leader", ".spec.renewTime")
	// Nothing here is retried.
	assertWorks := func(moment string) {
		t.Helper()
		session.roundTrip(t, moment)
		must(t, c.exec("leader", "true").Err)
		must(t, get(h.internet, url, "Hello from web"))
	}

	h.killService(t)
	for start := time.Now(); time.Since(start) < 90*time.Second; time.Sleep(3 * time.Second) {
		assertWorks(fmt.Sprintf("%.0f s into the outage", time.Since(start).Seconds()))
	}
	assertMatches(t, h.Wetdock.Run(t, "cluster", "list"), "Unknown .*the service is down")
	if c.field(t, "lease/leader", ".spec.renewTime") == renewed {
		t.Error("the lease was not renewed")
	}

	h.Wetdock.Run(t, upShared...)
	assertWorks("after it")
	assertEqual(t, "sandboxes, programs, containers and the leader", unchanged(), before)
}
