//go:build e2e && linux

package e2e

import (
	"context"
	"flag"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/base/pause"
	"github.com/wetdock/wetdock/internal/linux/nstest"
	"github.com/wetdock/wetdock/test/rig"
)

var upgradeFrom = flag.String("from", "1.33", "the minor at which TestUpgrade begins")

// webDeployment has no disruption budget, no spreading and no hook, like most Deployments.
const webDeployment = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 2
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: main, image: "` + helloImage + `"}], nodeSelector: {%s}}
`

const strictBudget = `{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: strict}, spec: {maxUnavailable: 0, selector: {matchLabels: {app: web}}}}`

// keepCalling repeats a call until stop is called, which fails the test if any call has failed.
func keepCalling(t *testing.T, what string, call func(context.Context) error) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var (
		wg       sync.WaitGroup
		calls    int
		failures []string
	)
	wg.Go(func() {
		for ; pause.For(ctx, 20*time.Millisecond); calls++ {
			if err := call(context.Background()); err != nil {
				failures = append(failures, fmt.Sprintf("%s: %v", time.Now().Format("15:04:05.000"), err))
			}
		}
	})
	stop = sync.OnceFunc(func() {
		cancel()
		wg.Wait()
		t.Logf("%d calls to %s, of which %d failed", calls, what, len(failures))
		if len(failures) > 0 || calls < 10 {
			if len(failures) > 40 {
				failures = slices.Concat(failures[:20], []string{"..."}, failures[len(failures)-20:])
			}
			t.Errorf("calls to %s:\n%s", what, strings.Join(failures, "\n"))
		}
	})
	t.Cleanup(stop)
	return stop
}

// callAPI writes with client-go over one long connection, and reads over a new one each time, with no retry.
func (c *cluster) callAPI(t *testing.T) (stop func()) {
	config, err := clientcmd.RESTConfigFromKubeConfig([]byte(c.Wetdock.Run(t, "cluster", "kubeconfig", c.name)))
	must(t, err)
	config.Dial = c.net.Dial
	config.QPS = -1
	config.Timeout = 30 * time.Second
	api, err := kubernetes.NewForConfig(config)
	must(t, err)
	_, err = api.CoreV1().ConfigMaps("default").Create(t.Context(), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "written"}},
		metav1.CreateOptions{})
	must(t, err)
	bare, err := bareClient(config)
	must(t, err)
	return keepCalling(t, "the API", func(ctx context.Context) error {
		written := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "written"}, Data: map[string]string{"at": time.Now().String()}}
		if _, err := api.CoreV1().ConfigMaps("default").Update(ctx, written, metav1.UpdateOptions{}); err != nil {
			return err
		}
		resp, err := bare.Get(config.Host + "/api/v1/namespaces/default/configmaps/written")
		if err != nil {
			return err
		}
		defer resp.Body.Close()
		if body, err := io.ReadAll(resp.Body); err != nil || resp.StatusCode != http.StatusOK {
			return fmt.Errorf("%s: %s: %w", resp.Status, body, err)
		}
		return nil
	})
}

func bareClient(config *rest.Config) (*http.Client, error) {
	tls, err := rest.TLSConfigFor(config)
	return &http.Client{Timeout: config.Timeout,
		Transport: &http.Transport{TLSClientConfig: tls, DialContext: config.Dial, DisableKeepAlives: true}}, err
}

func (c *cluster) lastOperation(t testing.TB) (op v1.Operation) {
	t.Helper()
	if all := rig.Get[v1.Cluster](t, c.management, "get", "cluster", c.name).Status.Operations; len(all) > 0 {
		op = all[0]
	}
	return op
}

// awaitOperation waits until the last operation, written as "summary|requester|outcome|message", matches.
func (c *cluster) awaitOperation(t testing.TB, pattern string) {
	t.Helper()
	nstest.Eventually(t, 4*time.Minute, func() error {
		op := c.lastOperation(t)
		time.Sleep(200 * time.Millisecond)
		return matches(strings.Join([]string{op.Summary, op.RequestedBy, string(op.Outcome), op.Message}, "|"), pattern)
	})
}

func (c *cluster) kubelets(t testing.TB) string {
	t.Helper()
	return c.kubectl.Run(t, "get", "nodes", "--no-headers", "-o",
		"custom-columns=A:.metadata.name,B:.status.nodeInfo.kubeletVersion,C:.spec.unschedulable")
}

func TestUpgrade(t *testing.T) {
	t.Parallel()
	h := newHost(t, nstest.NewHost(t))
	h.Wetdock.With(upShared...).Run(t, "old", "--nodes", "1", "--version", *upgradeFrom)
	c := &cluster{host: h, name: "old", namespace: "default", management: h.Management(t), kubectl: h.Cluster(t, "old")}
	// Both replicas start on one node, which is the hardest case.
	c.apply(t, webDeployment, "")
	c.startPods(t, pod("bare", "old-1", helloImage))
	url := c.exposeWeb(t, "web")
	far := h.newOffice(t, 2)
	token := h.Wetdock.Run(t, "node", "token", "old")
	h.newOffice(t, 1).newComputer(t, "near", "192.168.1.10").join(t, token)
	far.newComputer(t, "far", "192.168.1.10").join(t, token)
	h.Wetdock.Run(t, "cluster", "scale", "old", "--joined-nodes", "2")
	c.kubectl.Run(t, "drain", "far", "--ignore-daemonsets", "--delete-emptydir-data")
	reconnect := far.addChain(t, "type filter hook forward priority filter - 1; drop")
	eventually(t, func() error {
		return hasCondition(c.machine(t, "far").Status.Conditions, v1.ConditionTunnelConnected, metav1.ConditionFalse)
	})
	upgrade := h.Wetdock.With("cluster", "upgrade", "old", "--version", "1.34")

	t.Run("is refused for a budget, and for a node that would fall too far behind", func(t *testing.T) {
		c.apply(t, strictBudget)
		eventually(t, func() error {
			return succeeded(c.kubectl.Try("get", "pdb/strict", "-o", "jsonpath={.status.currentHealthy}"), "2")
		})
		assertFails(t, upgrade.Try(), `default/strict allows no disruption.*old-1.*--ignore disruption-budgets`)
		must(t, succeeded(upgrade.Try("--dry-run", "--ignore", "disruption-budgets"), "ignored: a PodDisruptionBudget"))
		c.kubectl.Run(t, "delete", "pdb/strict")

		setVersion := c.management.With("patch", "machine/old.far", "--subresource=status", "--type=merge", "-p")
		has := c.machine(t, "far").Status.Version
		setVersion.Run(t, `status: {version: "1.30.3"}`)
		eventually(t, func() error { return failed(upgrade.Try("--dry-run"), "would be refused") })
		assertFails(t, upgrade.Try(), `at most 3 minors behind.*far \(1.30.3\)`)
		setVersion.Run(t, "status: {version: "+has+"}")
	})
	t.Run("prints its plan, and changes nothing", func(t *testing.T) {
		eventually(t, func() error {
			return succeeded(upgrade.Try("--dry-run"),
				`(?s)✓ removed APIs.*✓ disruption budgets.*back up.*control plane to 1\.34.*node near to 1\.34.*node old-1 to 1\.34.*node far is offline`)
		})
		assertEqual(t, "operations", h.status(t, "old").Status.Operations, nil)
	})
	if !t.Run("fails no request", func(t *testing.T) {
		bare := c.field(t, "pod/bare", ".status.containerStatuses[0].containerID")
		defer c.callAPI(t)()
		defer keepCalling(t, "the load balancer", func(context.Context) error { return get(h.net, url, "Hello from web") })()
		upgrade.Run(t, "--no-wait")
		assertFails(t, h.Wetdock.Try("cluster", "stop", "old"), `busy with another operation \(upgrade from`)
		assertFails(t, upgrade.Try(), "busy with another operation")
		c.awaitOperation(t, `\|(Succeeded|Failed|Halted)\|`)

		assertMatches(t, h.Wetdock.Run(t, "cluster", "status", "old"),
			`upgrade from `+*upgradeFrom+`\S+ to 1\.34\S+ .* wetdock:admin +Succeeded .*far is not ready`)
		assertMatches(t, c.kubectl.Run(t, "version"), `Server Version: v1\.34\.`)
		assertMatches(t, c.kubelets(t), `near +v1\.34\S+ +<none>`, `old-1 +v1\.34\S+ +<none>`, `far +v`+*upgradeFrom)
		assertEqual(t, "the spec's version", h.status(t, "old").Spec.Version, "1.34")
		assertEqual(t, "the pod that has no controller", c.field(t, "pod/bare", ".status.containerStatuses[0].containerID"), bare)
		assertMatches(t, h.Wetdock.Run(t, "backup", "list"), `old-before-1-34`)
	}) {
		return
	}
	t.Run("takes along a machine that returns, and leaves its cordon", func(t *testing.T) {
		reconnect()
		c.awaitOperation(t, `remaining nodes to 1\.34\S+\|wetdock, for nodes that are behind\|Succeeded`)
		assertMatches(t, c.kubelets(t), `far +v1\.34\S+ +true`)
		h.awaitReady(t, "old")
	})
	t.Run("stops, and starts with its data and addresses", func(t *testing.T) {
		id, before := h.status(t, "old").Status.ID, c.nodeAddress(t, "old-1")
		machineID := c.machine(t, "old-1").Spec.ID
		processes := slices.Concat(rig.ProcessTree(sandboxState(t, c.planeDir(t)).PID), rig.ProcessTree(c.machineSandbox(t, "old-1").PID))
		h.Wetdock.Run(t, "cluster", "stop", "old")
		awaitGone(t, processes...)
		assertEqual(t, "the cgroups of its plane, router and machine", cgroupsNamed(id, machineID), nil)
		h.assertClosed(t, url)
		assertMatches(t, h.Wetdock.Run(t, "cluster", "list"), `old +Stopped`)
		assertMatches(t, h.Wetdock.Run(t, "lb", "list"), strings.TrimPrefix(url, "http://"))
		assertFails(t, upgrade.Try(), "is stopped; first run wetdock cluster start old")

		h.Wetdock.Run(t, "cluster", "start", "old")
		assertEqual(t, "the node's address", c.nodeAddress(t, "old-1"), before)
		c.kubectl.Run(t, "get", "configmap/written")
		h.awaitWeb(t, url)
	})
}
