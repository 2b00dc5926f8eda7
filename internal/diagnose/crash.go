package diagnose

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
)

const (
	// loopRuns is how many failed runs make a loop. The kubelet gets there in about 15 s.
	loopRuns = 3
	// steadyRun is a run after which the kubelet forgets earlier failures.
	steadyRun = 10 * time.Minute
	// maxProof bounds how long a restarted container must run before it is believed.
	maxProof = 30 * time.Second
)

func length(run *corev1.ContainerStateTerminated) time.Duration {
	if run.StartedAt.Unix() <= 0 {
		return 0 // It never started.
	}
	return run.FinishedAt.Sub(run.StartedAt.Time)
}

// crashes judges a container that has ended, or has been restarted. It tells whether that still matters.
func (p *pass) crashes(s *Status, pod *corev1.Pod, c container) bool {
	state := c.status.State
	run := cmp.Or(state.Terminated, c.status.LastTerminationState.Terminated)
	switch {
	case run == nil, run.Reason == "Unknown", run.Reason == "ContainerStatusUnknown": // The node was restarted.
		return false
	case run.ExitCode == 0 && (c.init || pod.Spec.RestartPolicy != corev1.RestartPolicyAlways):
		return false
	case state.Running != nil:
		return p.restarted(s, pod, c, run)
	}
	f, failures := p.death(pod, c, run), c.status.RestartCount+1
	switch {
	case pod.Spec.RestartPolicy == corev1.RestartPolicyNever && !isSidecar(*c.Container):
	case failures < loopRuns, length(run) > steadyRun:
		f.patience = endless
	case failures > loopRuns:
		f.since = pod.CreationTimestamp.Time
	}
	s.wait("%s", sentence(cmp.Or(c.waitingFor().Reason, run.Reason), count(c.status.RestartCount, "restart")))
	if f.Code == CrashLoop {
		p.allowForDependency(s, pod, c, p.logOfRun(pod, c, run), &f)
	}
	p.flagPod(s, pod, "crash "+c.Name, f)
	return true
}

// restarted judges a container that runs again. It must outlive its last run, unless a probe vouches for it after a single restart.
func (p *pass) restarted(s *Status, pod *corev1.Pod, c container, last *corev1.ContainerStateTerminated) bool {
	restarts, running := c.status.RestartCount, p.age(c.status.State.Running.StartedAt.Time)
	proof := length(last) + 4*time.Second
	if length(last) > steadyRun || running > proof || restarts == 1 && c.status.Ready && c.ReadinessProbe != nil {
		return false
	}
	f := p.death(pod, c, last)
	switch {
	case c.status.Ready && running > maxProof && restarts < loopRuns:
		return false
	case c.status.Ready && running > maxProof:
		f.effect = advises
	case restarts >= loopRuns && length(last) > p.Grace:
		// Its back-offs are short beside its runs, so it is seldom seen to wait.
		f.since = last.FinishedAt.Time
		s.wait("running again after %s", count(restarts, "restart"))
	default:
		f.patience = endless
		s.wait("running again after %s", count(restarts, "restart"))
	}
	p.flagPod(s, pod, "crash "+c.Name, f)
	return true
}

func (p *pass) logOfRun(pod *corev1.Pod, c container, run *corev1.ContainerStateTerminated) tail {
	topic := Log
	if c.status.State.Running != nil {
		topic = PreviousLog
	}
	return p.log(pod, c.Name, topic, fmt.Sprint(pod.UID, run.ContainerID, run.FinishedAt.Unix()))
}

// death says why a run of a container ended.
func (p *pass) death(pod *corev1.Pod, c container, run *corev1.ContainerStateTerminated) Finding {
	f := Finding{Code: CrashLoop, since: run.FinishedAt.Time}
	if run.Reason == "StartError" || run.Reason == "ContainerCannotRun" {
		f.Code, f.Message = ContainerCannotStart, fmt.Sprintf("%s cannot be started: %s", c, p.quote(pod, run.Message))
		f.Remedy = "Check the container's command and mounts against what its image holds."
		return f
	}
	log := p.logOfRun(pod, c, run)
	f.Evidence = log.evidence()
	if len(f.Evidence) == 0 || c.TerminationMessagePolicy != corev1.TerminationMessageFallbackToLogsOnError {
		f.Evidence = append(f.Evidence, p.quote(pod, run.Message))
	}
	f.Remedy = "See the whole log: " + p.command(pod.Namespace, "logs %s -c %s", pod.Name, c.Name)
	if c.status.State.Running != nil {
		f.Remedy += " --previous"
	}
	limit, limited := c.Resources.Limits[corev1.ResourceMemory]
	before := c.status.LastTerminationState.Terminated
	killed, _ := find(p.events(pod), func(e *corev1.Event) bool {
		return c.isAbout(e) && (e.Reason == "FailedPostStartHook" || e.Reason == "Killing" && strings.Contains(e.Message, " probe"))
	})
	switch oom := run.Reason == "OOMKilled" || run.ExitCode == 137 && before != nil && before.Reason == "OOMKilled"; {
	case oom && limited:
		f.Code, f.Message = OutOfMemory, fmt.Sprintf("%s runs out of memory at its limit of %s (OOMKilled)", c, &limit)
		f.Remedy = "Raise resources.limits.memory, or make the program use less."
	case oom:
		f.Code, f.Message = OutOfMemory, fmt.Sprintf("%s has no memory limit, and was OOMKilled when node %s ran out of memory", c, pod.Spec.NodeName)
		f.Remedy = "Set resources.requests.memory to what the program needs."
	case killed != nil && killed.Reason == "FailedPostStartHook":
		f.Message = fmt.Sprintf("%s is stopped because its postStart hook fails", c)
		f.Evidence = append(f.Evidence, p.quote(pod, killed.Message))
	case killed != nil && (run.ExitCode == 0 || run.ExitCode > 128 || !lastSeen(killed).Before(run.StartedAt.Time)):
		p.killedByProbe(pod, c, strings.Contains(killed.Message, "startup"), &f)
	case run.ExitCode == 0:
		f.Message = fmt.Sprintf("%s exits with code 0 and is restarted, since its pod is meant to keep running", c)
		f.Remedy = "Run the program in the foreground, or use a Job for work that ends."
	case run.ExitCode == 137 && limited:
		f.Message = fmt.Sprintf("%s is killed (exit code 137), perhaps for running out of memory at its limit of %s", c, &limit)
	default:
		f.Message, f.logLine = fmt.Sprintf("%s exits with code %d", c, run.ExitCode), log.telling()
	}
	return f
}

func (c container) isAbout(e *corev1.Event) bool {
	return strings.HasSuffix(e.InvolvedObject.FieldPath, "{"+c.Name+"}")
}
