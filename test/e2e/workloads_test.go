//go:build e2e && linux

package e2e

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/wetdock/wetdock/internal/base/randomid"
	"github.com/wetdock/wetdock/internal/wire"
	"github.com/wetdock/wetdock/test/rig"
)

func TestPodNetwork(t *testing.T) {
	c := dev(t)
	c.deploy(t, "web", 2)
	c.startPods(t, pod("client", "dev-1", busyboxImage))
	client := c.field(t, "pod/client", ".status.podIP")

	var nodes []string
	for _, p := range rig.Get[corev1.PodList](t, c.kubectl, "get", "pods", "-l", "app=web").Items {
		nodes = append(nodes, p.Spec.NodeName)
		c.fetch(t, "client", "http://"+p.Status.PodIP+":8080", p.Name, "Your address is "+client+`\n`)
		// The Service picks a pod by chance, so this goes on until it has picked this one.
		c.fetch(t, "client", "http://web", p.Name)
	}
	slices.Sort(nodes)
	assertEqual(t, "the Deployment's nodes", nodes, []string{"dev-1", "dev-2"})
	c.fetch(t, "client", "http://web."+c.namespace+".svc.cluster.local", "Hello from web-")

	t.Run("the outside, by a name from the host's resolver", func(t *testing.T) {
		c.fetch(t, "client", webURL, "The internet sees "+hostAddress)
	})
	t.Run("a name from the host's hosts file", func(t *testing.T) {
		c.fetch(t, "client", "http://listed.hosts.test", "The internet sees")
	})
	t.Run("the host's name", func(t *testing.T) {
		must(t, succeeded(c.exec("client", "nslookup -type=a %s.", wire.HostName), "Address: "+c.innerAddress(t)+`\n`))
	})
	t.Run("a node port, from a pod and from the host", func(t *testing.T) {
		c.kubectl.Run(t, "expose", "deployment/web", "--name=port", "--type=NodePort", "--port=8080")
		port := c.field(t, "service/port", ".spec.ports[0].nodePort")
		for _, node := range nodes {
			url := "http://" + c.nodeAddress(t, node) + ":" + port
			c.fetch(t, "client", url, "Hello from web-")
			eventually(t, func() error { return get(c.net, url, "Hello from web-") })
		}
	})
	t.Run("a hostPort", func(t *testing.T) {
		c.startPods(t, pod("bound", "dev-2", helloImage, func(p *corev1.Pod) {
			p.Spec.Containers[0].Ports = []corev1.ContainerPort{{ContainerPort: 8080, HostPort: 8088}}
		}))
		c.fetch(t, "client", "http://"+c.nodeAddress(t, "dev-2")+":8088", "Hello from bound")
	})
}

// The pod makes the connection and supplies the CA and the token; the test only speaks TLS for it.
func TestPodUsesTheKubernetesService(t *testing.T) {
	c := dev(t)
	c.startPods(t, pod("client", "dev-2", busyboxImage))
	c.kubectl.Run(t, "create", "rolebinding", "view", "--clusterrole=view", "--serviceaccount="+c.namespace+":default")
	mounted := func(name string) string {
		return c.kubectl.Run(t, "exec", "client", "--", "cat", "/var/run/secrets/kubernetes.io/serviceaccount/"+name)
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(mounted("ca.crt")))
	token := mounted("token")

	for _, host := range []string{"kubernetes.default.svc",
		c.kubectl.Run(t, "exec", "client", "--", "sh", "-c", "echo $KUBERNETES_SERVICE_HOST")} {
		near, far := net.Pipe()
		nc := c.kubectl.Command(t.Context(), "exec", "-i", "client", "--", "nc", host, "443")
		nc.Stdin = far
		nc.Stdout = far
		nc.Stderr = t.Output()
		must(t, nc.Start())
		t.Cleanup(func() {
			near.Close()
			_ = nc.Wait()
		})
		client := http.Client{Timeout: rig.Timeout / 4, Transport: &http.Transport{
			DialContext:     func(context.Context, string, string) (net.Conn, error) { return near, nil },
			TLSClientConfig: &tls.Config{RootCAs: roots},
		}}
		req, err := http.NewRequest(http.MethodGet, "https://"+host+"/api/v1/namespaces/"+c.namespace+"/pods/client", nil)
		must(t, err)
		req.Header.Set("Authorization", "Bearer "+token)
		resp, err := client.Do(req)
		must(t, err)
		resp.Body.Close()
		assertEqual(t, "the answer of "+host, resp.Status, "200 OK")
	}
}

func TestVolumeOutlivesItsPod(t *testing.T) {
	c := dev(t)
	assertMatches(t, c.kubectl.Run(t, "get", "storageclass"), `local \(default\) .* WaitForFirstConsumer`)
	data := c.claim(t, "data")
	c.startPods(t, pod("writer", "", busyboxImage, data, func(p *corev1.Pod) {
		p.Spec.SecurityContext = &corev1.PodSecurityContext{RunAsUser: new(int64(1000))}
	}))
	must(t, c.exec("writer", "echo kept >/data/note").Err)
	node := c.field(t, "pod/writer", ".spec.nodeName")
	c.kubectl.Run(t, "delete", "pod/writer")

	c.startPods(t, pod("reader", "", busyboxImage, data))
	must(t, succeeded(c.exec("reader", "cat /data/note"), "kept"))
	assertEqual(t, "the reader's node", c.field(t, "pod/reader", ".spec.nodeName"), node)

	volume := "persistentvolume/" + c.field(t, "pvc/data", ".spec.volumeName")
	path := c.kubectl.Run(t, "get", volume, "-o", "jsonpath={.spec.local.path}{.spec.hostPath.path}")
	note := filepath.Join(rootOf(c.machineSandbox(t, node).PID), path, "note")
	_, err := os.Stat(note)
	must(t, err)
	c.kubectl.Run(t, "delete", "pod/reader", "pvc/data")
	eventually(t, func() error { return failed(c.kubectl.Try("get", volume), "NotFound") })
	if _, err := os.Stat(note); !os.IsNotExist(err) {
		t.Errorf("the deleted volume's data: %v, want it gone", err)
	}
}

func TestHostPathStaysInTheMachine(t *testing.T) {
	c := dev(t)
	name := "wetdock-test-" + randomid.New()
	dirs := []string{"etc", "tmp", "opt", "var/lib", "var/log"}
	var mounts []func(*corev1.Pod)
	for _, dir := range dirs {
		mounts = append(mounts, hostPath("node-"+strings.ReplaceAll(dir, "/", "-"), "/"+dir))
	}
	c.startPods(t, pod("writer", "dev-1", busyboxImage, mounts...), pod("neighbour", "dev-2", busyboxImage, mounts...))
	must(t, c.exec("writer", "for dir in /node-*; do echo written >$dir/%s; done", name).Err)
	for _, dir := range dirs {
		if err := os.Remove(filepath.Join(c.root, dir, name)); !os.IsNotExist(err) {
			t.Errorf("the pod's write to /%s appeared on the host", dir)
		}
	}
	assertFails(t, c.exec("neighbour", "ls /node-*/%s", name), "No such file")
}

func TestTopAndAutoscaler(t *testing.T) {
	longTest(t, "test-slow")
	c := dev(t)
	c.deploy(t, "web", 1)
	// Any pod uses more memory than this, so the test needs no load.
	c.apply(t, `
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: web}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
  maxReplicas: 2
  metrics: [{type: Resource, resource: {name: memory, target: {type: AverageValue, averageValue: 10Ki}}}]
`)
	eventually(t, func() error {
		return succeeded(c.kubectl.Try("top", "nodes"), `dev-1 +\d+m .* \d+Mi`, `dev-2 +\d+m .* \d+Mi`)
	})
	eventually(t, func() error { return succeeded(c.kubectl.Try("top", "pods"), `web-\S+ +\d+m +\d+Mi`) })
	c.kubectl.Run(t, "wait", "deployment/web", "--for=jsonpath={.status.readyReplicas}=2", "--timeout=90s")
}
