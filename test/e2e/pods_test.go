//go:build e2e && linux

package e2e

import (
	"encoding/json"
	"fmt"
	"net"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/wetdock/wetdock/test/rig"
)

const (
	helloImage   = "wetdock.local/hello:1"
	busyboxImage = "loaded.test/busybox:1" // no registry has it
)

func (h *host) loadBusybox(t testing.TB, cluster string) {
	t.Helper()
	h.Wetdock.Run(t, "image", "load", cluster, rig.Archive(t, busyboxImage, rig.Busybox(t, "busybox")))
}

// pod describes a pod on the node or, if that is empty, wherever the scheduler puts it.
func pod(name, node, image string, options ...func(*corev1.Pod)) *corev1.Pod {
	p := &corev1.Pod{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"},
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"app": name}},
		Spec: corev1.PodSpec{
			NodeName:                      node,
			TerminationGracePeriodSeconds: new(int64(1)),
			Containers:                    []corev1.Container{{Name: "main", Image: image}},
		},
	}
	for _, option := range options {
		option(p)
	}
	return p
}

func running(script string) func(*corev1.Pod) {
	return func(p *corev1.Pod) {
		p.Spec.Containers[0].Command = []string{"sh", "-c", script}
		p.Spec.Containers[0].Stdin = true
	}
}

// mounting mounts a volume at /NAME.
func mounting(name string, source corev1.VolumeSource) func(*corev1.Pod) {
	return func(p *corev1.Pod) {
		p.Spec.Volumes = append(p.Spec.Volumes, corev1.Volume{Name: name, VolumeSource: source})
		p.Spec.Containers[0].VolumeMounts = append(p.Spec.Containers[0].VolumeMounts, corev1.VolumeMount{Name: name, MountPath: "/" + name})
	}
}

func hostPath(name, path string) func(*corev1.Pod) {
	return mounting(name, corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: path,
		Type: new(corev1.HostPathDirectoryOrCreate)}})
}

// claim creates a PersistentVolumeClaim of the default class, and returns the option that mounts it at /NAME.
func (c *cluster) claim(t testing.TB, name string) func(*corev1.Pod) {
	t.Helper()
	c.apply(t, `
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: %s}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 10Mi}}}
`, name)
	return mounting(name, corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: name}})
}

// startPods creates the pods and waits until they are Ready.
func (c *cluster) startPods(t testing.TB, pods ...*corev1.Pod) {
	t.Helper()
	list, err := json.Marshal(map[string]any{"apiVersion": "v1", "kind": "List", "items": pods})
	must(t, err)
	kubectl := c.kubectl.WithInput(string(list))
	// Validation downloads the OpenAPI document within a fixed 32 s, which an emulated machine can miss.
	kubectl.Run(t, "create", "--validate=false", "-f", "-")
	kubectl.Run(t, "wait", "--for=condition=Ready", fmt.Sprint("--timeout=", rig.Timeout/2), "-f", "-")
}

// deploy runs hello as a Deployment with at most one pod on a node, behind a Service of the same name on port 80.
func (c *cluster) deploy(t testing.TB, name string, replicas int) {
	t.Helper()
	c.apply(t, `
apiVersion: apps/v1
kind: Deployment
metadata: {name: %[1]s}
spec:
  replicas: %[2]d
  selector: {matchLabels: {app: %[1]s}}
  template:
    metadata: {labels: {app: %[1]s}}
    spec:
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
          - {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: %[1]s}}}
      containers:
      - {name: main, image: %[3]q, readinessProbe: {httpGet: {port: 8080}, periodSeconds: 1, timeoutSeconds: 10}}
---
apiVersion: v1
kind: Service
metadata: {name: %[1]s}
spec: {selector: {app: %[1]s}, ports: [{port: 80, targetPort: 8080}]}
`, name, replicas, helloImage)
	c.kubectl.Run(t, "rollout", "status", "deployment/"+name, "--timeout=90s")
}

// exec runs a shell script in a busybox pod.
func (c *cluster) exec(pod, format string, args ...any) rig.Result {
	return c.kubectl.Try("exec", pod, "--", "sh", "-ec", fmt.Sprintf(format, args...))
}

// fetch waits until the pod gets a response from the URL that matches the patterns.
func (c *cluster) fetch(t testing.TB, pod, url string, patterns ...string) {
	t.Helper()
	eventually(t, func() error { return succeeded(c.exec(pod, "timeout 5 wget -qO- %s", url), patterns...) })
}

// reachable lists those of the addresses to which the pod can connect.
func (c *cluster) reachable(t testing.TB, pod string, addrs ...string) []string {
	t.Helper()
	var script strings.Builder
	for _, addr := range addrs {
		host, port, err := net.SplitHostPort(addr)
		must(t, err)
		fmt.Fprintf(&script, "nc -w 3 %s %s -e true && echo %s &\n", host, port, addr)
	}
	r := c.exec(pod, "%swait", &script)
	must(t, r.Err)
	return strings.Fields(r.Stdout)
}

// containers returns the IDs of the namespace's containers, which change with a restart.
func (c *cluster) containers(t testing.TB) []string {
	t.Helper()
	return strings.Fields(c.kubectl.Run(t, "get", "pods", "-o", "jsonpath={.items[*].status.containerStatuses[*].containerID}"))
}

// execSession is an open kubectl exec or attach, whose other end repeats each line after the word "heard".
type execSession struct{ *rig.Process }

const echoScript = `while read -r line; do echo "heard $line"; done`

func (c *cluster) startExecSession(t testing.TB, pod string) execSession {
	t.Helper()
	session := execSession{c.kubectl.Start(t, "exec", "-i", pod, "--", "sh", "-c", echoScript)}
	session.roundTrip(t, "the first line")
	return session
}

func (c execSession) roundTrip(t testing.TB, line string) {
	t.Helper()
	if _, err := fmt.Fprintln(c.Stdin, line); err != nil {
		t.Fatalf("%v\n%s", err, c.Output())
	}
	c.Await(t, "heard "+line)
}
