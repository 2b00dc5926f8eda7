package diagnose

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// app is a workload with one pod, NAME-0, which by default is Ready and listens on 8080. Its text is YAML fields.
type app struct {
	name, kind, namespace string // web, Deployment and shop by default
	labels                string // app: NAME by default
	main, spec            string // of the container, and of the pod
	// state is the pod's status, or noPod.
	state           string
	ports, loopback []int32
	log             []string
}

const (
	noPod     = "none"
	scheduled = `{type: PodScheduled, status: "True", lastTransitionTime: T+0}`
	isReady   = `phase: Running, podIP: 10.0.0.9, conditions: [{type: Ready, status: "True", lastTransitionTime: T+0}]`
	serving   = isReady + `, containerStatuses: [{name: main, ready: true, state: {running: {startedAt: T+0}}}]`
	unready   = `phase: Running, podIP: 10.0.0.9, containerStatuses: [{name: main, state: {running: {startedAt: T+0}}}]`
	creating  = `phase: Pending, conditions: [` + scheduled + `], containerStatuses: [{name: main, state: {waiting: {reason: ContainerCreating}}}]`
	unplaced  = `phase: Pending`
	declares  = `ports: [{name: http, containerPort: 8080}]`
)

var closed = []int32{}

func held(reason, message string) string {
	return fmt.Sprintf(`phase: Pending, containerStatuses: [{name: main, state: {waiting: {reason: %s, message: %q}}}]`, reason, message)
}

func backOff(container string, restarts int, run string) string {
	return fmt.Sprintf(`[{name: %s, restartCount: %d, state: {waiting: {reason: CrashLoopBackOff}}, lastState: {terminated: {startedAt: T+0, finishedAt: T+0, %s}}}]`,
		container, restarts, run)
}

func crashing(restarts int, run string) string {
	return `phase: Running, containerStatuses: ` + backOff("main", restarts, run)
}

func unschedulable(message string) string {
	return fmt.Sprintf(`phase: Pending, conditions: [{type: PodScheduled, status: "False", message: %q}]`, message)
}

// add makes the objects, with the status that their controllers would write.
func (a app) add(w *world) {
	name, kind := cmp.Or(a.name, "web"), cmp.Or(a.kind, "Deployment")
	template := corev1.PodTemplateSpec{Spec: corev1.PodSpec{RestartPolicy: corev1.RestartPolicyAlways, Containers: []corev1.Container{{Name: "main", Image: "shop/web:1"}}}}
	merge(&template.Labels, cmp.Or(a.labels, "app: "+name))
	merge(&template.Spec, a.spec)
	merge(&template.Spec.Containers[0], a.main)
	text, _ := json.Marshal(template)
	state, pods, ready := cmp.Or(a.state, serving), 1, 0
	if state == noPod {
		pods = 0
	} else if strings.HasPrefix(state, isReady) {
		ready = 1
	}
	meta := "metadata: {namespace: " + cmp.Or(a.namespace, "shop") + "}"
	spec, owner := fmt.Sprintf("spec: {template: %s}", text), kind
	counts := fmt.Sprintf("replicas: %d, readyReplicas: %d, availableReplicas: %[2]d", pods, ready)
	object(kind+"/"+name, meta, spec, "status: {"+map[string]string{
		"Deployment":  fmt.Sprint(counts, ", updatedReplicas: ", pods),
		"StatefulSet": fmt.Sprint(counts, ", updatedReplicas: ", pods),
		"DaemonSet":   fmt.Sprintf("desiredNumberScheduled: 1, updatedNumberScheduled: %d, numberAvailable: %d", pods, ready),
	}[kind]+"}")(w)
	if kind == "Deployment" {
		owner = "ReplicaSet"
		object(owner+"/"+name, meta, spec, ownedBy(kind, name), "status: {"+counts+"}")(w)
	}
	pod := name + "-0"
	w.objects[podKind] = filter(w.objects[podKind], func(o Object) bool { return o.GetName() != pod })
	if state == noPod {
		return
	}
	object("Pod/"+pod, string(text[1:len(text)-1]), meta, ownedBy(owner, name), "status: {"+state+"}")(w)
	if state != unplaced && !strings.Contains(state, `PodScheduled, status: "False"`) && template.Spec.NodeName == "" {
		object("Pod/"+pod, "spec: {nodeName: a}")(w)
	}
	w.open[pod], w.loopback[pod], w.logs[pod] = a.ports, a.loopback, a.log
	if a.ports == nil {
		w.open[pod] = []int32{8080}
	}
}

func ownedBy(kind, name string) string {
	return fmt.Sprintf(`metadata: {ownerReferences: [{apiVersion: %s/v1, kind: %s, name: %s, uid: %[2]s/%[3]s, controller: true}]}`, named(kind+"/").Group, kind, name)
}

var web = app{main: declares}.add

func mounts(source string) app {
	return app{main: `volumeMounts: [{name: v}]`, spec: `volumes: [{name: v, ` + source + `}]`, state: creating}
}

func (a app) in(state string) app {
	a.state = state
	return a
}
