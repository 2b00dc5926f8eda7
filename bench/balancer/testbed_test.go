//go:build bench && linux

package balancer

import (
	"fmt"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	typedv1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/clientcmd"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/linux/nstest"
	"github.com/wetdock/wetdock/internal/linux/sandbox"
	"github.com/wetdock/wetdock/test/rig"
)

const (
	hostAddress = "203.0.113.1"
	image       = "loaded.test/echo:1"
	cluster     = "{apiVersion: wetdock.io/v1, kind: Cluster, metadata: {name: dev}, spec: {nodes: 1, addons: {metricsServer: {enabled: false}}}}"
	// These are the echo server's ports.
	echoPort, bulkPort = 7000, 7001
)

// testbed is a host with a cluster of one node, whose one pod runs the echo server. The test's own namespace is the client's.
type testbed struct {
	*rig.Service
	host, router *nstest.Host
	routerDir    string
	services     typedv1.ServiceInterface
}

func newTestbed(t *testing.T) *testbed {
	w, self := &testbed{host: nstest.NewHost(t)}, nstest.Self(t)
	self.Connect("eth0", "203.0.113.254/24", w.host, "wan", hostAddress+"/24")
	t.Cleanup(func() { self.Run("ip link del eth0") })
	self.Run("ip route add default via " + hostAddress)
	w.host.Run("echo 1 >/proc/sys/net/ipv4/ip_forward")
	w.Service = rig.New(t, "nsenter", "--net="+w.host.Path())
	w.Wetdock.Run(t, "up", "-f", w.WriteFile(t, cluster), "--listen", "0.0.0.0:7443", "--advertise", hostAddress+":7443")
	w.Wetdock.Run(t, "pool", "create", "routed", "--range", "100.64.0.0/20", "--default")
	w.Wetdock.Run(t, "image", "load", "dev", rig.Archive(t, image, rig.ToolImage(t, "echo")))
	w.Kubectl.Run(t, "run", "echo", "--image", image)
	w.Kubectl.Run(t, "wait", "pod/echo", "--for=condition=Ready", "--timeout=90s")

	config, err := clientcmd.RESTConfigFromKubeConfig([]byte(w.Wetdock.Run(t, "cluster", "kubeconfig", "dev")))
	must(t, err)
	config.Host = "https://" + hostAddress + ":7443"
	config.QPS = -1
	w.services = typedv1.NewForConfigOrDie(config).Services("default")
	w.routerDir = filepath.Join(w.Home.Routers(), rig.Get[v1.Cluster](t, w.Wetdock, "cluster", "status", "dev").Status.ID)
	state, err := sandbox.Sandbox{Dir: w.routerDir}.State()
	must(t, err)
	w.router = nstest.Self(t)
	w.router.PID = state.PID
	return w
}

// create creates a LoadBalancer Service for the pod, with the first few of these ports: echoPort over TCP, bulkPort,
// and echoPort over UDP.
func (w *testbed) create(t *testing.T, name string, ports int, nodePorts bool) *corev1.Service {
	s := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.ServiceSpec{
		Type: corev1.ServiceTypeLoadBalancer, Selector: map[string]string{"run": "echo"}, AllocateLoadBalancerNodePorts: &nodePorts,
		Ports: []corev1.ServicePort{
			{Name: "ask", Port: echoPort, TargetPort: intstr.FromInt(echoPort)},
			{Name: "bulk", Port: bulkPort, TargetPort: intstr.FromInt(bulkPort)},
			{Name: "udp", Port: echoPort, TargetPort: intstr.FromInt(echoPort), Protocol: corev1.ProtocolUDP},
		}[:ports],
	}}
	s, err := w.services.Create(t.Context(), s, metav1.CreateOptions{})
	must(t, err)
	return s
}

// address watches a new Service until it has an address.
func (w *testbed) address(t *testing.T, s *corev1.Service) string {
	changes, err := w.services.Watch(t.Context(), metav1.ListOptions{
		FieldSelector: "metadata.name=" + s.Name, ResourceVersion: s.ResourceVersion, TimeoutSeconds: new(int64(rig.Timeout.Seconds())),
	})
	must(t, err)
	defer changes.Stop()
	for change := range changes.ResultChan() {
		if s, ok := change.Object.(*corev1.Service); ok && len(s.Status.LoadBalancer.Ingress) > 0 {
			return s.Status.LoadBalancer.Ingress[0].IP
		}
	}
	t.Fatalf("%s gets no address", s.Name)
	return ""
}

// freeze suspends the service and the router until the test ends, so that they restore no rules.
func (w *testbed) freeze(t *testing.T) {
	program, err := rig.ProgramPID(w.routerDir, "router")
	must(t, err)
	var service int
	_, err = fmt.Sscan(w.Env.Run(t, "cat", w.Home.PID()), &service)
	must(t, err)
	for _, pid := range []int{service, program} {
		must(t, syscall.Kill(pid, syscall.SIGSTOP))
		t.Cleanup(func() { must(t, syscall.Kill(pid, syscall.SIGCONT)) })
	}
}

// awaitAnswer tries a new connection every 10 ms: TCP itself would wait a second before it sent a lost SYN again.
func awaitAnswer(t *testing.T, addr string) {
	const pace = 10 * time.Millisecond
	for deadline := time.Now().Add(rig.Timeout); ; {
		next := time.Now().Add(pace)
		err := echoOnce(addr, pace)
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatal(err)
		}
		time.Sleep(time.Until(next))
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
