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
func (p *pass) tunnel() (string, workload) {
	for _, w := range p.servers("kube-system").all {
		for _, t := range tunnels {
			if strings.HasPrefix(w.Name, t.workload) && !strings.Contains(w.Name, "autoscaler") {
				return t.name, w
			}
		}
	}
	if p.platform() == onWetdock {
		return "wetdock's tunnel", workload{}
	}
	return "", workload{}
}

// maxKubelets bounds how many nodes are tried.
const maxKubelets = 20

// kubelets tries the way from the API server to each node, which logs, exec and port-forward take.
func (p *pass) kubelets(nodes []*corev1.Node) *Status {
	s := &Status{Object: clusterRef("kubelets")}
	name, carrier := p.tunnel()
	var failed, silent []string
	f := Finding{Code: KubeletUnreachable, Remedy: "Check that the control plane may connect to port 10250 of the nodes."}
	nodes = filter(nodes, func(node *corev1.Node) bool { return p.object(nodeKind, node).ready() })
	if len(nodes) > maxKubelets {
		p.known("the kubelets of the other nodes", fmt.Errorf("only %d nodes are tried", maxKubelets))
		nodes = nodes[:maxKubelets]
	}
	for _, node := range nodes {
		switch answer, err := p.askKubelet(node); {
		case errors.Is(err, ErrTimeout):
			silent = append(silent, node.Name)
		case p.known("the way to node "+node.Name, err) && answer.Refused != "":
			failed, f.Evidence = append(failed, node.Name), []string{answer.Refused}
			f.since = latest(f.since, nodeCondition(node, corev1.NodeReady).LastTransitionTime.Time)
		}
	}
	if name == "" && containsAny(strings.Join(f.Evidence, ""), "No agent available", "konnectivity") {
		name = tunnels[0].name
	}
	through := ""
	if name != "" {
		through, f.Remedy = " through "+name, "Check that the tunnel's agents run, and that they may connect to the control plane."
	}
	var broken *Status
	if carrier.object != nil && len(failed)+len(silent) > 0 {
		f.Remedy += " See: " + p.command(carrier.Namespace, "describe %s", carrier.arg())
		if broken = p.object(carrier.GroupKind(), carrier.object); !broken.ready() || carrier.off {
			failed, silent = append(failed, silent...), nil
			f.Evidence = append(f.Evidence, broken.line())
		}
	}
	for _, node := range silent {
		p.known("the way to node "+node+through, ErrTimeout)
	}
	s.note("%d of %d tried without a failure", len(nodes)-len(failed), len(nodes))
	if len(failed) == 0 {
		return s
	}
	f.Message = fmt.Sprintf("the API server cannot reach the kubelet of %s%s", some(failed), through)
	s.wait("logs, exec and port-forward fail")
	if broken != nil && broken.has(func(f Finding) bool { return f.effect == blocks && f.patience != endless }) {
		s.wait("%s", f.Message)
		s.adopt(broken)
	} else {
		p.flag(s, f)
	}
	return s
}

// askKubelet falls back on a pod's log, which takes fewer rights than a node's proxy.
func (p *pass) askKubelet(node *corev1.Node) (Answer, error) {
	if p.Probing == ProbeNone {
		return Answer{}, errProbesOff
	}
	answer, err := p.view.Ask(Question{Topic: Kubelet, Object: refOf(nodeKind, node)})
	if errors.Is(err, ErrForbidden) {
		pods, _ := list[*corev1.Pod](p, podKind, p.Scope.Namespace)
		if pod, ok := find(pods, func(pod *corev1.Pod) bool { return pod.Spec.NodeName == node.Name && podReady(pod) }); ok {
			return p.view.Ask(Question{Topic: Kubelet, Object: refOf(podKind, pod), Container: pod.Spec.Containers[0].Name})
		}
	}
	return answer, err
}
