//go:build bench && linux

package diagnose

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"path/filepath"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"golang.org/x/sync/errgroup"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/yaml"

	"github.com/wetdock/wetdock/internal/diagnose"
	"github.com/wetdock/wetdock/internal/linux/nstest"
	"github.com/wetdock/wetdock/test/rig"
)

const (
	podsEach     = 5
	perNamespace = 20
	// One Service in faultEvery has a typo in its selector. One in unprobedEvery has no readiness probe, so doctor must
	// connect to it.
	faultEvery, unprobedEvery = 50, 5
)

// fakeCluster is a real API server with objects that nothing runs. This process answers for all their pods and kubelets.
type fakeCluster struct {
	api              client.Client
	wetdock, kubectl rig.Tool
	services         int
}

func newFakeCluster(t *testing.T) *fakeCluster {
	log.SetLogger(logr.Discard())
	self, answer := nstest.Self(t), http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})
	self.Run("ip route add local 10.128.0.0/9 dev lo")
	for port, start := range map[string]func(*httptest.Server){":8080": (*httptest.Server).Start, ":10250": (*httptest.Server).StartTLS} {
		server := &httptest.Server{Listener: self.Listen(port), Config: &http.Server{Handler: answer}}
		start(server)
		t.Cleanup(server.Close)
	}
	config, _ := rig.BareAPIServer(t, "--disable-admission-plugins=ServiceAccount,TaintNodesByCondition")
	config.QPS = -1
	api, err := client.New(config, client.Options{})
	must(t, err)
	home := t.TempDir()
	must(t, clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:  map[string]*clientcmdapi.Cluster{"c": {Server: config.Host, CertificateAuthorityData: config.CAData}},
		AuthInfos: map[string]*clientcmdapi.AuthInfo{"c": {Token: config.BearerToken}},
		Contexts:  map[string]*clientcmdapi.Context{"c": {Cluster: "c", AuthInfo: "c"}}, CurrentContext: "c",
	}, filepath.Join(home, ".kube/config")))
	env := rig.Tool{Env: []string{"HOME=" + home}}
	return &fakeCluster{api: api, wetdock: env.With(rig.Built(t, "bin/wetdock")), kubectl: env.With(rig.Upstream(t, "kubectl"))}
}

// grow adds Services, each with its Deployment and pods, and a namespace and a node for every few. They are then left to age.
func (c *fakeCluster) grow(t *testing.T, services int) {
	g, ctx := errgroup.WithContext(t.Context())
	g.SetLimit(16)
	for ; c.services < services; c.services++ {
		i := c.services
		if i%perNamespace == 0 {
			must(t, c.create(ctx, &corev1.Namespace{}, `metadata: {name: team%d}`, i/perNamespace))
			must(t, c.create(ctx, &corev1.Node{}, `{metadata: {name: node%d}, status: {addresses: [{type: InternalIP, address: 10.255.0.1}],
				daemonEndpoints: {kubeletEndpoint: {Port: 10250}}, conditions: [{type: Ready, status: "True"}]}}`, i/perNamespace))
		}
		g.Go(func() error { return c.createApplication(ctx, i) })
	}
	must(t, g.Wait())
	time.Sleep(diagnose.DefaultGrace + 2*time.Second)
}

// create creates an object from YAML and then, as its controller would, writes the status that the API server has dropped.
func (c *fakeCluster) create(ctx context.Context, o client.Object, format string, args ...any) error {
	if err := yaml.UnmarshalStrict(fmt.Appendf(nil, format, args...), o); err != nil {
		return err
	}
	withStatus := o.DeepCopyObject().(client.Object)
	if err := c.api.Create(ctx, o); err != nil {
		return err
	}
	switch o.(type) {
	case *corev1.Pod, *appsv1.Deployment, *appsv1.ReplicaSet:
		return c.api.Status().Update(ctx, withStatus)
	}
	return nil
}

const fakePodSpec = `{nodeName: node%d, volumes: [{name: settings, configMap: {name: settings}}], containers: [{
	name: main, image: "registry.example.test/team/server:1.2.3", args: [--listen=:8080, --settings=/etc/settings], ports: [{name: http, containerPort: 8080}],
	env: [{name: LEVEL, value: info}, {name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}], volumeMounts: [{name: settings, mountPath: /etc/settings}],
	resources: {requests: {cpu: 100m, memory: 128Mi}, limits: {memory: 256Mi}}, %s}]}`

const fakePodStatus = `{phase: Running, podIP: %s, hostIP: 10.255.0.1, qosClass: Burstable, startTime: %[2]s, conditions: [
	{type: PodScheduled, status: "True", lastTransitionTime: %[2]s}, {type: Initialized, status: "True", lastTransitionTime: %[2]s},
	{type: ContainersReady, status: "True", lastTransitionTime: %[2]s}, {type: Ready, status: "True", lastTransitionTime: %[2]s}],
	containerStatuses: [{name: main, ready: true, started: true, image: "registry.example.test/team/server:1.2.3", imageID: "sha256:%064[3]d",
	containerID: "containerd://%064[3]d", state: {running: {startedAt: %[2]s}}}]}`

func (c *fakeCluster) createApplication(ctx context.Context, i int) error {
	name, namespace, probe := fmt.Sprint("app", i), fmt.Sprint("team", i/perNamespace), "readinessProbe: {httpGet: {port: http}}"
	if i%unprobedEvery == 1 {
		probe = ""
	}
	labels, spec := fmt.Sprintf("{app: %s, tier: web, release: stable}", name), fmt.Sprintf(fakePodSpec, i/perNamespace, probe)
	var owners []metav1.OwnerReference
	meta := func(name string) metav1.ObjectMeta {
		return metav1.ObjectMeta{Name: name, Namespace: namespace, OwnerReferences: owners}
	}
	for _, kind := range []string{"Deployment", "ReplicaSet"} {
		o, updated := client.Object(&appsv1.ReplicaSet{ObjectMeta: meta(name)}), ""
		if kind == "Deployment" {
			o = &appsv1.Deployment{ObjectMeta: meta(name)}
			updated = fmt.Sprint("updatedReplicas: ", podsEach)
		}
		if err := c.create(ctx, o, `{spec: {replicas: %d, selector: {matchLabels: %s}, template: {metadata: {labels: %[2]s}, spec: %s}},
			status: {observedGeneration: 1, replicas: %[1]d, readyReplicas: %[1]d, availableReplicas: %[1]d, %[4]s}}`, podsEach, labels, spec, updated); err != nil {
			return err
		}
		owners = []metav1.OwnerReference{*metav1.NewControllerRef(o, appsv1.SchemeGroupVersion.WithKind(kind))}
	}
	endpoints := ""
	for n := i * podsEach; n < (i+1)*podsEach; n++ {
		pod, ip := &corev1.Pod{ObjectMeta: meta(fmt.Sprint(name, "-", n))}, netip.AddrFrom4([4]byte{10, 128, byte(n / 250), byte(n%250 + 1)})
		if err := c.create(ctx, pod, `{metadata: {labels: %s}, spec: %s, status: %s}`, labels, spec,
			fmt.Sprintf(fakePodStatus, ip, "2020-01-01T00:00:00Z", n)); err != nil {
			return err
		}
		endpoints += fmt.Sprintf("{addresses: [%s], conditions: {ready: true}, targetRef: {kind: Pod, name: %s}},", ip, pod.Name)
	}
	owners = nil
	selected := name
	if i%faultEvery == 0 {
		selected = name + "x"
		endpoints = ""
	}
	if err := c.create(ctx, &corev1.Service{ObjectMeta: meta(name)},
		`spec: {selector: {app: %s, tier: web}, ports: [{port: 80, targetPort: http}]}`, selected); err != nil {
		return err
	}
	return c.create(ctx, &discoveryv1.EndpointSlice{ObjectMeta: meta(name)},
		`{metadata: {labels: {kubernetes.io/service-name: %s}}, addressType: IPv4, ports: [{port: 8080}], endpoints: [%s]}`, name, endpoints)
}
