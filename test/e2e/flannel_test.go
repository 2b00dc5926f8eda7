//go:build e2e && linux

package e2e

import (
	"testing"

	"github.com/wetdock/wetdock/test/rig"
)

const flannelImage = "loaded.test/flannel:1"

// flannel is installed as usual: its plugin goes to /opt/cni/bin and its list to /etc/cni/net.d.
// --iface makes it tunnel between the nodes' wetdock addresses.
const flannel = `
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: flannel}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
subjects: [{kind: ServiceAccount, namespace: %[1]s, name: default}]
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: flannel}
spec:
  selector: {matchLabels: {app: flannel}}
  template:
    metadata: {labels: {app: flannel}}
    spec:
      hostNetwork: true
      tolerations: [{operator: Exists}]
      containers:
      - name: flannel
        image: ` + flannelImage + `
        securityContext: {capabilities: {add: [NET_ADMIN, NET_RAW]}}
        env:
        - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
        - {name: POD_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
        - {name: NODE_IP, valueFrom: {fieldRef: {fieldPath: status.hostIP}}}
        command:
        - sh
        - -ec
        - |
          cp /bin/flannel /plugins
          echo '{"name": "cbr0", "cniVersion": "0.3.1", "plugins": [{"type": "flannel", "delegate": {"hairpinMode": true, "ipMasq": false, "isDefaultGateway": true}}]}' >/networks/10-flannel.conflist
          echo '{"Network": "%[2]s", "Backend": {"Type": "vxlan"}}' >/tmp/network
          exec flanneld --kube-subnet-mgr --net-config-path /tmp/network --iface $(NODE_IP) --iptables-forward-rules=false
        volumeMounts:
        - {name: plugins, mountPath: /plugins}
        - {name: networks, mountPath: /networks}
        - {name: run, mountPath: /run/flannel}
      volumes:
      - {name: plugins, hostPath: {path: /opt/cni/bin}}
      - {name: networks, hostPath: {path: /etc/cni/net.d}}
      - {name: run, hostPath: {path: /run/flannel}}`

func TestClusterWithoutAPodNetworkTakesFlannel(t *testing.T) {
	longTest(t, "test-slow")
	h := sharedHost(t)
	h.createCluster(t, "bare", "--nodes", "2", "--cni", "none")
	c := h.newNamespace(t, "bare")
	eventually(t, func() error {
		return succeeded(c.kubectl.Try("get", "node/bare-1", "-o", `jsonpath={.status.conditions[?(@.type=="Ready")].message}`),
			"NetworkPluginNotReady")
	})

	h.Wetdock.Run(t, "image", "load", "bare", rig.Archive(t, flannelImage, rig.Busybox(t, "flannel", "flannel", "flanneld")))
	c.apply(t, flannel, c.namespace, h.status(t, "bare").Status.Network.PodRange)
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(c.kubectl.Try("logs", "daemonset/flannel", "--tail=20").Stdout, c.kubectl.Try("get", "events").Stdout)
		}
	})
	c.kubectl.Run(t, "wait", "nodes", "--all", "--for=condition=Ready", "--timeout=90s")
	c.startPods(t, pod("web", "bare-1", helloImage), pod("client", "bare-2", flannelImage))
	c.kubectl.Run(t, "expose", "pod/web", "--port=80", "--target-port=8080")
	eventually(t, func() error {
		return succeeded(c.exec("client", "timeout 5 wget -qO- http://web.%s.svc.cluster.local", c.namespace), "web",
			c.field(t, "pod/client", ".status.podIP"))
	})
}
