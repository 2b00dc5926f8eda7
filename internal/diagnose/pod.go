package diagnose

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

func podCondition(pod *corev1.Pod, kind corev1.PodConditionType) corev1.PodCondition {
	c, _ := find(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == kind })
	return c
}

func podReady(pod *corev1.Pod) bool {
	return podCondition(pod, corev1.PodReady).Status == corev1.ConditionTrue
}

func isTerminated(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

// container is a container with its status.
type container struct {
	*corev1.Container
	status *corev1.ContainerStatus
	init   bool // it must finish before the others start
}

func (c container) String() string {
	if c.init {
		return "init container " + c.Name
	}
	return "container " + c.Name
}

func containersOf(pod *corev1.Pod) (all []container) {
	add := func(specs []corev1.Container, statuses []corev1.ContainerStatus, init bool) {
		for i := range specs {
			c := container{Container: &specs[i], status: &corev1.ContainerStatus{}, init: init && !isSidecar(specs[i])}
			if j := slices.IndexFunc(statuses, func(s corev1.ContainerStatus) bool { return s.Name == c.Name }); j >= 0 {
				c.status = &statuses[j]
			}
			all = append(all, c)
		}
	}
	add(pod.Spec.InitContainers, pod.Status.InitContainerStatuses, true)
	add(pod.Spec.Containers, pod.Status.ContainerStatuses, false)
	return all
}

// addPodFinding adds a cause for a pod's workload, so that it is one finding however many pods share it.
func (d *diagnosis) addPodFinding(s *Status, pod *corev1.Pod, topic string, f Finding) {
	f.Object = cmp.Or(f.Object, d.workloadOf(pod).Ref)
	f.Key = cmp.Or(f.Key, topic+" "+f.Object.id())
	d.addFinding(s, f)
}

func (d *diagnosis) checkPod(s *Status, pod *corev1.Pod) {
	switch {
	case pod.Status.Phase == corev1.PodSucceeded:
		s.note("completed")
	case pod.Status.Phase == corev1.PodFailed:
		s.wait("failed")
		f := d.explainPodFailure(pod)
		f.extraGrace = noGrace
		d.addPodFinding(s, pod, "failure", f)
	case podReady(pod):
		s.note("ready")
		for _, c := range containersOf(pod) {
			if !c.init && !d.checkCrashes(s, pod, c) {
				d.checkJustStarted(s, pod, c)
			}
		}
	case pod.Spec.NodeName == "":
		s.wait("not scheduled")
		d.checkConfigRefs(s, pod)
		if !d.blockedByClaims(s, pod) {
			d.checkScheduling(s, pod)
		}
	default:
		s.wait("starting")
		if !d.blockedByNode(s, pod) {
			d.checkStartingPod(s, pod)
		}
	}
}

// checkStartingPod checks a pod that has a working node, in the order in which the kubelet works.
func (d *diagnosis) checkStartingPod(s *Status, pod *corev1.Pod) {
	d.checkConfigRefs(s, pod)
	containers := containersOf(pod)
	if !slices.ContainsFunc(containers, container.begun) {
		if !d.blockedByClaims(s, pod) && !s.explained() {
			d.checkSandbox(s, pod)
		}
		return
	}
	for _, c := range containers {
		switch state := c.status.State; {
		case c.init && state.Terminated != nil && state.Terminated.ExitCode == 0:
		case d.checkCannotStart(s, pod, c), d.checkCrashes(s, pod, c):
		case state.Running == nil:
		case c.init:
			d.checkInitContainer(s, pod, c)
		case !c.status.Ready && !s.explained():
			d.checkUnready(s, pod, c)
		}
	}
	if podCondition(pod, corev1.ContainersReady).Status == corev1.ConditionTrue {
		d.checkReadinessGates(s, pod)
	}
}

func (c container) waitingFor() corev1.ContainerStateWaiting {
	if w := c.status.State.Waiting; w != nil {
		return *w
	}
	return corev1.ContainerStateWaiting{}
}

// begun reports whether the kubelet has got as far as this container.
func (c container) begun() bool {
	return c.status.State != corev1.ContainerState{} && !slices.Contains([]string{"ContainerCreating", "PodInitializing"}, c.waitingFor().Reason)
}

// explainPodFailure explains why a pod has failed.
func (d *diagnosis) explainPodFailure(pod *corev1.Pod) Finding {
	c, ok := find(containersOf(pod), func(c container) bool {
		return c.status.State.Terminated != nil && c.status.State.Terminated.ExitCode != 0
	})
	if pod.Status.Reason != "" || !ok {
		return Finding{
			Code: PodFailed, since: pod.CreationTimestamp.Time,
			Message: sentence("pod "+pod.Name+" failed", pod.Status.Reason, pod.Status.Message),
			Remedy:  "See: " + d.command(pod.Namespace, "describe pod/%s", pod.Name),
		}
	}
	f := d.explainTermination(pod, c, c.status.State.Terminated)
	if f.Code == CrashLoop {
		f.Code = PodFailed
	}
	return f
}

// checkSandbox reads the Events of a pod whose containers the kubelet has not reached. A healthy pod
// gets such Events too, so they count only if they persist.
func (d *diagnosis) checkSandbox(s *Status, pod *corev1.Pod) {
	if podCondition(pod, corev1.PodReadyToStartContainers).Status == corev1.ConditionTrue {
		return
	}
	e := d.event(pod, "FailedMount", "FailedAttachVolume", "FailedMapVolume", "FailedCreatePodSandBox", "NetworkNotReady",
		"Pulling", "Pulled", "SuccessfulAttachVolume")
	if e == nil || e.Type != corev1.EventTypeWarning {
		if e != nil && e.Reason == "Pulling" {
			s.wait("pulling its image")
		}
		return
	}
	f := Finding{
		Code: VolumeUnavailable, since: pod.CreationTimestamp.Time, extraGrace: d.graceOrCloud(graceRetries),
		Message: "a volume cannot be mounted: " + e.Message, Remedy: "See: " + d.command(pod.Namespace, "describe pod/%s", pod.Name),
	}
	f.since = latest(f.since, podCondition(pod, corev1.PodScheduled).LastTransitionTime.Time)
	switch {
	case e.Reason == "FailedCreatePodSandBox", e.Reason == "NetworkNotReady":
		f.Code = SandboxFails
		f.Message = fmt.Sprintf("node %s cannot set the pod up: %s", pod.Spec.NodeName, e.Message)
	case d.kubeletReportsMissingConfig(s, pod, e.Message):
		return
	case strings.Contains(e.Message, "hostPath type check failed"):
		f.extraGrace = 0
		f.Remedy = "Create the path on node " + pod.Spec.NodeName + ", or correct the volume's hostPath."
	case containsAny(e.Message, "failed to sync", "not registered"):
		f.extraGrace = graceMinutes
	case strings.Contains(e.Message, "Multi-Attach"):
		f.extraGrace = graceMinutes
		f.Remedy = "The volume can be on one node only. Use the strategy Recreate, or a ReadWriteMany volume."
	}
	s.wait("%s", e.Reason)
	d.addPodFinding(s, pod, "sandbox", f)
}
