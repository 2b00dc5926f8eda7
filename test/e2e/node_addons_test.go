//go:build e2e && linux

package e2e

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

// awaitCAdvisor waits for the series and labels that the usual Prometheus rules match.
func (c *cluster) awaitCAdvisor(t *testing.T, node, pod string) {
	t.Helper()
	labels := fmt.Sprintf(`image="[^"]+",.*namespace="%s",pod="%s"`, c.namespace, pod)
	eventually(t, func() error {
		return succeeded(c.kubectl.Try("get", "--raw", "/api/v1/nodes/"+node+"/proxy/metrics/cadvisor"),
			`container_cpu_usage_seconds_total\{container="[^"]+",.*`+labels,
			`container_network_receive_bytes_total\{.*`+labels)
	})
}

func TestNodeAddons(t *testing.T) {
	c := dev(t)
	t.Run("cAdvisor names containers", func(t *testing.T) {
		c.startPods(t, pod("web", "dev-1", helloImage))
		c.awaitCAdvisor(t, "dev-1", "web")
	})
	t.Run("the usual host paths", func(t *testing.T) {
		c.testHostPaths(t, "dev-1")
		must(t, c.exec("agent", "chroot /host test -d /var/lib/containerd/io.containerd.content.v1.content").Err)
	})
	t.Run("a user namespace, and seccomp", func(t *testing.T) { c.testPodConfinement(t, "dev-1") })
	t.Run("a chained CNI plugin", func(t *testing.T) {
		// The plugin logs each pod, and passes on the result that it was given.
		const install = `cd /host; list=$(ls etc/cni/net.d/*.conflist | head -n 1); cp $list /tmp/list
cat >opt/cni/bin/mesh <<'END'
#!/bin/sh
input=$(cat); echo "$CNI_COMMAND $CNI_NETNS $CNI_ARGS" >>/var/log/mesh
case $CNI_COMMAND in ADD) echo "$input" | sed 's/.*"prevResult"://; s/,"type":"mesh"}$//' ;; esac
END
chmod +x opt/cni/bin/mesh; tr -d ' \n' </tmp/list | sed 's/]}$/,{"type":"mesh"}]}/' >$list.new; mv $list.new $list`
		c.startPods(t, pod("installer", "dev-1", busyboxImage, running("exec sleep 3600"), hostPath("host", "/")))
		must(t, c.exec("installer", "%s", install).Err)
		t.Cleanup(func() { must(t, c.exec("installer", "cp /tmp/list /host/etc/cni/net.d/10-wetdock.conflist").Err) })
		attempt := 0
		eventually(t, func() error { // containerd follows the file a moment later.
			attempt++
			c.startPods(t, pod(fmt.Sprint("meshed-", attempt), "dev-1", helloImage))
			return succeeded(c.exec("installer", "cat /host/var/log/mesh"), `ADD /var/run/netns/cni-.*K8S_POD_NAME=meshed-`)
		})
	})
}

// testHostPaths mounts what log shippers, exporters, CSI and CNI plugins and security agents do, in a pod named agent.
func (c *cluster) testHostPaths(t *testing.T, node string) {
	t.Helper()
	options := []func(*corev1.Pod){running("echo shipped; exec sleep 3600"), hostPath("host", "/")}
	for name, path := range map[string]corev1.HostPathVolumeSource{
		"log":        {Path: "/var/log", Type: new(corev1.HostPathDirectory)},
		"machine-id": {Path: "/etc/machine-id", Type: new(corev1.HostPathFile)},
		"os-release": {Path: "/etc/os-release", Type: new(corev1.HostPathFile)},
		"kmsg":       {Path: "/dev/kmsg", Type: new(corev1.HostPathCharDev)},
		"runtime":    {Path: "/run/containerd/containerd.sock", Type: new(corev1.HostPathSocket)},
		"registry":   {Path: "/var/lib/kubelet/plugins_registry", Type: new(corev1.HostPathDirectory)},
		"devices":    {Path: "/var/lib/kubelet/device-plugins/kubelet.sock", Type: new(corev1.HostPathSocket)},
		"resources":  {Path: "/var/lib/kubelet/pod-resources/kubelet.sock", Type: new(corev1.HostPathSocket)},
		"networks":   {Path: "/etc/cni/net.d", Type: new(corev1.HostPathDirectory)},
		"plugins":    {Path: "/opt/cni/bin", Type: new(corev1.HostPathDirectory)},
		"netns":      {Path: "/var/run/netns", Type: new(corev1.HostPathDirectory)},
		"pods":       {Path: "/var/lib/kubelet/pods", Type: new(corev1.HostPathDirectory)},
	} {
		options = append(options, mounting(name, corev1.VolumeSource{HostPath: &path}))
	}
	c.startPods(t, pod("agent", node, busyboxImage, append(options, func(p *corev1.Pod) {
		main := &p.Spec.Containers[0]
		main.SecurityContext = &corev1.SecurityContext{Privileged: new(true)}
		for i, mount := range main.VolumeMounts {
			if mount.Name == "pods" { // CSI plugins mount it this way, which needs a shared mount.
				main.VolumeMounts[i].MountPropagation = new(corev1.MountPropagationBidirectional)
			}
		}
	})...))
	eventually(t, func() error {
		return succeeded(c.exec("agent", "chroot /host sh -c 'cat /var/log/containers/agent_%s_*.log'; ls /networks /netns", c.namespace),
			"shipped", "wetdock.conflist", "cni-")
	})
	must(t, c.exec("agent", "test -S /host/run/containerd/containerd.sock").Err)
}

func (c *cluster) testPodConfinement(t *testing.T, node string) {
	t.Helper()
	c.startPods(t, pod("confined", node, busyboxImage, running("exec sleep 3600"), func(p *corev1.Pod) {
		p.Spec.HostUsers = new(false)
		p.Spec.SecurityContext = &corev1.PodSecurityContext{SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault}}
	}))
	must(t, succeeded(c.exec("confined", "cat /proc/1/uid_map /proc/1/status"), `^\s*0\s+[1-9]\d{4,}\s+65536`, `Seccomp:\s+2`))
}
