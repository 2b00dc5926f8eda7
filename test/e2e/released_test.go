//go:build e2e && linux

package e2e

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/linux/nstest"
	"github.com/wetdock/wetdock/test/rig"
)

// releasedHome is a home that a released wetdock has created, with the cluster "far". That cluster has a local machine
// and the joined machines ann and bob, each with a pod that is named after it and has a volume. Both joined machines
// run the released agent, but bob's never updates itself.
type releasedHome struct {
	*fleet
	build       string   // the directory that hack/released has filled
	old, today  rig.Tool // the two wetdocks, on the service's host
	userLaptop  laptop   // signed in with the released wetdock
	external    string   // the URL of a load balancer on the internet
	builtIn     string   // the URL of a load balancer from the built-in pool
	joinToken   string
	store, key  string // copies of the backups and their key, as the release left them
	backupState objects
}

var releasedNodes = []string{localNode, "ann", "bob"}

// releasedMinor is older than the default, so that the management API has an upgrade to make.
const releasedMinor = "1.33"

func TestReleased(t *testing.T) { forEachRelease(t, replaceRelease) }

// forEachRelease gives a test the directory that hack/released has filled for each released commit.
func forEachRelease(t *testing.T, test func(t *testing.T, build string)) {
	longTest(t, "test-released")
	commits, err := os.ReadFile(rig.Built(t, "test/released/commits"))
	must(t, err)
	for commit := range strings.FieldsSeq(string(commits)) {
		t.Run(commit[:7], func(t *testing.T) { test(t, rig.Built(t, ".tools/released/"+commit)) })
	}
}

func replaceRelease(t *testing.T, build string) {
	r := newReleasedHome(t, build)
	containers, addresses := r.allContainers(t), r.addresses(t)
	inCluster, inManagement, surface := objectsOf(t, r.kubectl), objectsOf(t, r.management), r.surfaceOf(t, r.old)

	stop := keepRequesting(t, map[string]func() error{
		"the external load balancer": func() error { return get(r.internet, r.external, "Hello from web") },
		"the built-in load balancer": func() error { return get(r.net, r.builtIn, "Hello from web") },
	})
	r.Wetdock = r.today
	r.Wetdock.Run(t, "up", "far")
	awaitTodaysAgent(t, r.machineSandbox(t, localNode).PID)
	awaitTodaysAgent(t, r.ann.pid)
	r.awaitManagementVersion(t, `Kubernetes `+rig.Minor+`\.\d+$`)
	r.awaitReady(t, "far")
	stop()

	// r.kubectl and r.management use the kubeconfigs that the release has printed.
	t.Run("every object survives", func(t *testing.T) {
		assertObjectsSurvive(t, inCluster, objectsOf(t, r.kubectl))
		assertObjectsSurvive(t, wetdockObjects(inManagement), objectsOf(t, r.management))
	})
	t.Run("every address survives", func(t *testing.T) {
		assertEqual(t, "the addresses", r.addresses(t), addresses)
		r.awaitPodTraffic(t, releasedNodes...)
	})
	t.Run("volumes keep their data", r.testVolumesKeepData)
	t.Run("sign-ins and tokens survive", r.testSignInsSurvive)
	t.Run("the released agent follows the service", r.testOldAgent)
	t.Run("nothing that the release offered is missing", func(t *testing.T) {
		assertSurfaceKept(t, "today's wetdock", surface, r.surfaceOf(t, r.today))
		assertSurfaceKept(t, "the released client with today's service", surface, r.surfaceOf(t, r.old))
		for _, example := range glob(build + "/examples/*.yaml") {
			r.management.Run(t, "apply", "--dry-run=server", "-f", example)
		}
	})
	t.Run("a script with the released client", func(t *testing.T) { r.runScript(t, "released", build) })
	t.Run("a script with today's client", func(t *testing.T) { r.runScript(t, "today", rig.Checkout(t)) })
	t.Run("new defaults", r.testNewDefaults)
	t.Run("no pod has restarted", func(t *testing.T) { assertEqual(t, "the containers", r.allContainers(t), containers) })
	t.Run("a released backup of the cluster restores", r.testClusterRestore)
	t.Run("a released backup of a deleted cluster restores with its firewall rules", r.testDeletedClusterRestore)
	t.Run("a released backup of the management data restores", r.testRebuild)
}

func newReleasedHome(t *testing.T, build string) *releasedHome {
	h := newHost(t, nstest.NewHost(t))
	r := &releasedHome{fleet: &fleet{}, build: build, old: h.Env.With(build + "/bin/wetdock"), today: h.Wetdock}
	h.Wetdock = r.old
	h.Wetdock.WithInput(clusterFile("far", `{version: "`+releasedMinor+`", nodes: 1}`)).Run(t, append(upShared, "-f", "-")...)
	r.cluster = h.defaultNamespace(t, "far")
	h.loadBusybox(t, "far")

	r.first = h.newOffice(t, 1)
	r.joinToken = h.Wetdock.Run(t, "node", "token", "far")
	r.ann = r.first.newComputer(t, "ann", "192.168.1.10")
	r.bob = r.first.newComputer(t, "bob", "192.168.1.11")
	for _, m := range []*computer{r.ann, r.bob} {
		rig.Tool{}.Run(t, "cp", build+"/bin/wetdock", build+"/bin/wetdock-pinned", m.files)
		m.launch(t, "exec /test/wetdock node join "+r.joinToken+" --foreground")
	}
	eventually(t, func() error { return r.kubectl.Try("get", "nodes", "ann", "bob").Err })
	r.bob.launch(t, "exec /test/wetdock-pinned agent")
	eventually(t, func() error { return matches(r.machine(t, "bob").Status.Agent.Version, "-pinned$") })
	r.management.Run(t, "wait", "machines", "--all", "--for=condition=Ready", "--timeout=150s")

	r.createSampleObjects(t)
	pods := []*corev1.Pod{pod("web", localNode, helloImage)}
	for _, node := range releasedNodes {
		pods = append(pods, r.podWithVolume(t, node, node))
	}
	r.startPods(t, pods...)
	r.awaitPodTraffic(t, releasedNodes...)
	r.builtIn = r.exposeWeb(t, "built-in")
	h.Wetdock.Run(t, "pool", "create", "public", "--range", "203.0.113.16-203.0.113.31", "--default")
	h.Wetdock.Run(t, "firewall", "deny", "--name", "no-databases", "--port", "5432")
	r.external = r.exposeWeb(t, "external")
	eventually(t, func() error { return get(h.internet, r.external, "Hello from web") })

	h.Wetdock.Run(t, "project", "create", tenantProject)
	h.Wetdock.Run(t, "project", "grant", "default", "alice", "--role", "member")
	r.userLaptop = h.signInWithRelease(t, build, "alice")
	must(t, os.WriteFile(filepath.Join(r.userLaptop.dir, "kubeconfig"), []byte(r.userLaptop.wetdock.Run(t, "cluster", "kubeconfig", "far")),
		0o600))

	store := filepath.Join(t.TempDir(), "store")
	h.Wetdock.Run(t, "backup", "store", store)
	r.key = h.WriteFile(t, h.Wetdock.Run(t, "backup", "key"))
	h.awaitReady(t, "far")
	r.backupState = objectsOf(t, r.kubectl)
	h.Wetdock.Run(t, "backup", "create", "far", "--name", "released")
	h.Wetdock.Run(t, "backup", "create", "--management", "--name", "released")
	r.store = store + "-copy"
	rig.Tool{}.Run(t, "cp", "-a", store, r.store)

	h.applyCluster(t, "asleep", "{"+noMetricsServer+"}")
	h.Wetdock.Run(t, "firewall", "allow", "--cluster", "asleep", "--from", "192.0.2.0/24", "--name", "office")
	h.Wetdock.Run(t, "backup", "create", "asleep", "--name", "asleep")
	h.Wetdock.Run(t, "cluster", "stop", "asleep")
	return r
}

// signInWithRelease signs a user in with a released wetdock.
func (h *host) signInWithRelease(t *testing.T, build, user string) laptop {
	l := newLaptop(t, h.internet)
	l.wetdock.Argv[len(l.wetdock.Argv)-1] = build + "/bin/wetdock"
	l.wetdock.WithInput(h.Wetdock.Run(t, "invite", user)).Run(t, "login")
	return l
}

// podWithVolume describes a pod for fleet.awaitPodTraffic. The pod writes its name to a new volume at /NAME.
func (c *cluster) podWithVolume(t *testing.T, name, node string) *corev1.Pod {
	script := fmt.Sprintf("echo written by %[1]s >>/%[1]s/note; head -c 1000000 /dev/urandom >/tmp/large; exec httpd -f -p 8080 -h /tmp", name)
	// A pod that names its node bypasses the scheduler, and without the scheduler a claim gets no volume.
	return pod(name, "", busyboxImage, running(script), c.claim(t, name), func(p *corev1.Pod) {
		p.Spec.NodeSelector = map[string]string{corev1.LabelHostname: node}
	})
}

func (c *cluster) allContainers(t *testing.T) []string {
	const each = `{range .items[*]}{.metadata.name},{.status.containerStatuses[*].containerID},{.status.containerStatuses[*].restartCount} {end}`
	return strings.Fields(c.kubectl.Run(t, "get", "pods", "-A", "-o", "jsonpath="+each))
}

func (r *releasedHome) addresses(t *testing.T) []string {
	const each = `{range .items[*]}{.metadata.name},{.status.addresses},{.spec.podCIDR},{.status.podIP},{.spec.clusterIP},{.status.loadBalancer.ingress[*].ip} {end}`
	status := r.status(t, "far").Status
	return append(strings.Fields(r.kubectl.Run(t, "get", "nodes,pods,services", "-A", "-o", "jsonpath="+each)), status.Endpoint,
		fmt.Sprint(status.Network))
}

// awaitTodaysAgent waits until the agent of the machine with this init has replaced itself.
func awaitTodaysAgent(t *testing.T, init int) {
	want, err := os.Stat(rig.Built(t, "bin/wetdock"))
	must(t, err)
	eventually(t, func() error {
		pids := agents(init)
		if len(pids) == 0 {
			return errors.New("a machine has no agent")
		}
		if got, err := os.Stat(fmt.Sprintf("/proc/%d/exe", pids[0])); err != nil || got.Size() != want.Size() {
			return fmt.Errorf("%q does not run today's wetdock", rig.Args(pids[0]))
		}
		return nil
	})
}

func (c *cluster) awaitDailyBackup(t *testing.T) {
	eventually(t, func() error {
		if coming := c.status(t, c.name).Status.ComingBackup; coming == nil || time.Until(coming.Due.Time) > 24*time.Hour {
			return fmt.Errorf("the coming backup is %+v", coming)
		}
		return nil
	})
}

func (r *releasedHome) testVolumesKeepData(t *testing.T) {
	for _, node := range releasedNodes {
		must(t, succeeded(r.exec(node, "cat /%s/note", node), "^written by "+node+"\n$"))
	}
}

func (r *releasedHome) testSignInsSurvive(t *testing.T) {
	must(t, succeeded(r.userLaptop.kubectl.Try("auth", "whoami"), `Username +alice\n`))
	must(t, succeeded(r.userLaptop.wetdock.Try("cluster", "list"), `far +Ready`))
	upgraded := rig.Tool{Argv: r.internet.Command(rig.Built(t, "bin/wetdock")).Args, Env: r.userLaptop.wetdock.Env}
	must(t, succeeded(upgraded.Try("cluster", "list"), `far +Ready`))
	r.Kubectl.Run(t, "--context=wetdock-far", "get", "nodes")
	assertEqual(t, "a ServiceAccount's token is accepted", r.acceptsToken(t, r.serviceAccountToken(t)), true)
	r.Wetdock.Run(t, "node", "token", "far", "--revoke", r.joinToken)
}

// testOldAgent makes bob do everything that the service asks of an agent: a new configuration, an image, a volume, logs
// and metrics.
func (r *releasedHome) testOldAgent(t *testing.T) {
	r.bob.launch(t, "exec /test/wetdock-pinned agent")
	r.loadEcho(t)
	r.startPods(t, echoPod("echo", "bob"), r.podWithVolume(t, "later", "bob"))
	must(t, succeeded(r.exec("later", "cat /later/note"), "written by later"))
	r.fetch(t, "later", "http://built-in", "Hello from web")
	must(t, succeeded(r.Wetdock.Try("cluster", "logs", "far", "agent", "--node", "bob"), "-pinned"))
	must(t, succeeded(r.Wetdock.Try("cluster", "metrics", "far", "bob"), "wetdock_agent_tunnel_connected"))
	volume := r.field(t, "pvc/later", ".spec.volumeName")
	r.kubectl.Run(t, "delete", "pod/echo", "pod/later", "pvc/later")
	r.kubectl.Run(t, "wait", "--for=delete", "pv/"+volume, "--timeout=90s")
	r.awaitReady(t, "far")
	assertMatches(t, r.machine(t, "bob").Status.Agent.Version, "-pinned$")
}

func (r *releasedHome) runScript(t *testing.T, project, prefix string) {
	r.Env.WithEnv("PATH="+prefix+"/bin:"+os.Getenv("PATH")).Run(t, "sh", rig.Built(t, "test/released/script.sh"), project)
}

func (r *releasedHome) testNewDefaults(t *testing.T) {
	t.Run("backups are on, and go to the release's store", func(t *testing.T) {
		r.awaitDailyBackup(t)
		if next := rig.Get[struct{ Next time.Time }](t, r.Wetdock, "backup", "schedule", "--management").Next; next.IsZero() ||
			time.Until(next) > time.Hour {
			t.Errorf("the management data is next backed up at %v", next)
		}
		must(t, succeeded(r.Wetdock.Try("backup", "list", "--management"),
			`management-before-\S+ +management +upgrade +`+releasedMinor+`.* stored`))
	})
	t.Run("the cluster gets its node pool and its phase", func(t *testing.T) {
		eventually(t, func() error {
			return errors.Join(
				succeeded(r.management.Try("get", "nodepool", "far.default"), "1 of 1 machines exist"),
				succeeded(r.management.Try("get", "cluster", "far", "-o", "jsonpath={.status.phase}"), "^Ready$"))
		})
	})
	t.Run("traffic between hosts is encrypted", func(t *testing.T) { r.awaitPaths(t, "relay", "ann bob") })
	t.Run("the project gets no quota", func(t *testing.T) {
		assertEqual(t, "its quota", rig.Get[v1.Project](t, r.management, "get", "project", tenantProject).Spec.Quota, v1.Quota{})
	})
	t.Run("the project's namespace is guarded", func(t *testing.T) {
		assertFails(t, r.management.Try("delete", "namespace", tenantProject), "wetdock project delete")
	})
	t.Run("a load balancer's node port is closed", func(t *testing.T) {
		neighbour, port := echoClient{Host: rig.NetworkOf(t, r.first.router.PID)}, r.field(t, "service/external", ".spec.ports[0].nodePort")
		for _, machine := range []string{"192.168.1.10", "192.168.1.11"} {
			must(t, neighbour.checkClosed(machine+":"+port))
		}
	})
	t.Run("the volume holds its machine", func(t *testing.T) {
		for _, node := range releasedNodes {
			eventually(t, func() error {
				return succeeded(r.Wetdock.Try("volume", "list"), "far +"+node+" +default/"+node+" +Delete +Bound")
			})
		}
		id := r.machine(t, localNode).Spec.ID
		r.management.Run(t, "scale", "cluster/far", "--replicas=0")
		eventually(t, func() error {
			return hasCondition(r.status(t, "far").Status.Conditions, v1.ConditionStalled, metav1.ConditionTrue, "default/"+localNode)
		})
		r.management.Run(t, "scale", "cluster/far", "--replicas=1")
		r.awaitReady(t, "far")
		assertEqual(t, "the machine", r.machine(t, localNode).Spec.ID, id)
		r.testVolumesKeepData(t)
	})
}

func (r *releasedHome) testClusterRestore(t *testing.T) {
	r.changeSampleObjects(t)
	r.Wetdock.Run(t, "backup", "verify", "released")
	r.Wetdock.Run(t, "backup", "restore", "released", "--yes")
	assertObjectsSurvive(t, r.backupState, objectsOf(t, r.kubectl))
	assertFails(t, r.kubectl.Try("get", "namespace/later"), "not found")
	r.testVolumesKeepData(t)
	eventually(t, func() error { return get(r.internet, r.external, "Hello from web") })
}

// testDeletedClusterRestore uses a cluster that was stopped all through the upgrade.
func (r *releasedHome) testDeletedClusterRestore(t *testing.T) {
	r.defaultNamespace(t, "asleep").triggerScheduledBackup(t, 1)
	r.Wetdock.Run(t, "cluster", "start", "asleep")
	r.Wetdock.Run(t, "cluster", "delete", "asleep", "--yes")
	eventually(t, func() error { return failed(r.management.Try("get", "firewallrule/office"), "NotFound") })
	r.Wetdock.Run(t, "backup", "restore", "asleep")
	assertEqual(t, "the rule's cluster", r.management.Run(t, "get", "firewallrule/office", "-o", "jsonpath={.spec.cluster}"), "asleep")
}

// testRebuild deletes the host's home, and rebuilds it only from the backups that the release has stored.
func (r *releasedHome) testRebuild(t *testing.T) {
	r.Wetdock.Run(t, "down", "--purge", "--yes")
	r.Wetdock.Run(t, "backup", "rebuild", r.store, "--key", r.key, "--from", "released")
	r.awaitReady(t, "far")
	assertEqual(t, "the Secret", r.kubectl.Run(t, "get", "secret/password", "-o", "go-template={{base64decode .data.word}}"), "sesame")
	r.management.Run(t, "get", "project/"+tenantProject, "firewallrule/no-databases", "addresspool/public")
	must(t, succeeded(r.userLaptop.kubectl.Try("auth", "whoami"), `Username +alice\n`))
	for _, node := range []string{"ann", "bob"} {
		eventually(t, func() error { return succeeded(r.exec(node, "cat /%s/note", node), "^written by "+node+"\n$") })
	}
	assertEqual(t, "the load balancer", "http://"+r.addressOf(t, "external"), r.external)
}
