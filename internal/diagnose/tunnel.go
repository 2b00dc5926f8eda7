package diagnose

import (
	"errors"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// tunnels are the workloads in kube-system that carry an API server's connections to its nodes.
var tunnels = []struct{ workload, name string }{
	{"konnectivity-agent", "the Konnectivity tunnel"},
	{"tunnelfront", "the tunnelfront tunnel"},
	{"aks-link", "the aks-link tunnel"},
	{"vpn-shoot", "Gardener's VPN tunnel"},
}

// tunnel names the cluster's tunnel, if it has one, and returns the workload that runs it.
func (d *diagnosis) tunnel() (string, workload) {
	for _, w := range d.servers("kube-system").all {
		for _, t := range tunnels {
			if strings.HasPrefix(w.Name, t.workload) && !strings.Contains(w.Name, "autoscaler") {
				return t.name, w
			}
		}
	}
	if d.platform() == onWetdock {
		return "wetdock's tunnel", workload{}
	}
	return "", workload{}
}

// maxKubelets bounds how many nodes are tried.
const maxKubelets = 20

// checkKubelets probes the connection from the API server to each node, which logs, exec and port-forward use.
func (d *diagnosis) checkKubelets(nodes []*corev1.Node) *Status {
	s := &Status{Object: clusterRef("kubelets")}
	name, carrier := d.tunnel()
	var failed, silent []string
	f := Finding{Code: KubeletUnreachable, Remedy: "Check that the control plane may connect to port 10250 of the nodes."}
	nodes = filter(nodes, func(node *corev1.Node) bool { return d.checkObject(nodeKind, node).ready() })
	if len(nodes) > maxKubelets {
		d.known("the kubelets of the other nodes", fmt.Errorf("only %d nodes are tried", maxKubelets))
		nodes = nodes[:maxKubelets]
	}
	for _, node := range nodes {
		switch answer, err := d.askKubelet(node); {
		case errors.Is(err, ErrTimeout):
			silent = append(silent, node.Name)
		case d.known("the way to node "+node.Name, err) && answer.Refused != "":
			failed = append(failed, node.Name)
			f.Evidence = []string{answer.Refused}
			f.since = latest(f.since, nodeCondition(node, corev1.NodeReady).LastTransitionTime.Time)
		}
	}
	if name == "" && containsAny(strings.Join(f.Evidence, ""), "No agent available", "konnectivity") {
		name = tunnels[0].name
	}
	through := ""
	if name != "" {
		through = " through " + name
		f.Remedy = "Check that the tunnel's agents run, and that they may connect to the control plane."
	}
	var broken *Status
	if carrier.object != nil && len(failed)+len(silent) > 0 {
		f.Remedy += " See: " + d.command(carrier.Namespace, "describe %s", carrier.arg())
		broken = d.checkObject(carrier.GroupKind(), carrier.object)
		if !broken.ready() || carrier.scaledToZero {
			failed = append(failed, silent...)
			silent = nil
			f.Evidence = append(f.Evidence, broken.line())
		}
	}
	for _, node := range silent {
		d.known("the way to node "+node+through, ErrTimeout)
	}
	s.note("%d of %d tried without a failure", len(nodes)-len(failed), len(nodes))
	if len(failed) == 0 {
		return s
	}
	f.Message = fmt.Sprintf("the API server cannot reach the kubelet of %s%s", joinFirstFew(failed), through)
	s.wait("logs, exec and port-forward fail")
	if broken != nil && broken.has(func(f Finding) bool { return f.effect == blocks && f.extraGrace != graceForever }) {
		s.wait("%s", f.Message)
		s.addChildren(broken)
	} else {
		d.addFinding(s, f)
	}
	return s
}

// askKubelet falls back on a pod's log, which needs fewer permissions than a node's proxy.
func (d *diagnosis) askKubelet(node *corev1.Node) (Answer, error) {
	if d.Probing == ProbeNone {
		return Answer{}, errProbesOff
	}
	answer, err := d.view.Ask(Question{Topic: Kubelet, Object: refOf(nodeKind, node)})
	if errors.Is(err, ErrForbidden) {
		pods, _ := list[*corev1.Pod](d, podKind, d.Scope.Namespace)
		if pod, ok := find(pods, func(pod *corev1.Pod) bool { return pod.Spec.NodeName == node.Name && podReady(pod) }); ok {
			return d.view.Ask(Question{Topic: Kubelet, Object: refOf(podKind, pod), Container: pod.Spec.Containers[0].Name})
		}
	}
	return answer, err
}
