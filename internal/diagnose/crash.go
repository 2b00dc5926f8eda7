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
	// stableRun is the length of a run after which the kubelet forgets earlier failures.
	stableRun = 10 * time.Minute
	// maxProbation bounds how long a restarted container must run before it counts as healthy.
	maxProbation = 30 * time.Second
)

func runDuration(run *corev1.ContainerStateTerminated) time.Duration {
	if run.StartedAt.Unix() <= 0 {
		return 0 // It never started.
	}
	return run.FinishedAt.Sub(run.StartedAt.Time)
}

// checkCrashes checks a container that has terminated or was restarted. It reports whether that still matters.
func (d *diagnosis) checkCrashes(s *Status, pod *corev1.Pod, c container) bool {
	state := c.status.State
	run := cmp.Or(state.Terminated, c.status.LastTerminationState.Terminated)
	switch {
	case run == nil, run.Reason == "Unknown", run.Reason == "ContainerStatusUnknown": // The node was restarted.
		return false
	case run.ExitCode == 0 && (c.init || pod.Spec.RestartPolicy != corev1.RestartPolicyAlways):
		return false
	case state.Running != nil:
		return d.checkRestarted(s, pod, c, run)
	}
	f := d.explainTermination(pod, c, run)
	failures := c.status.RestartCount + 1
	switch {
	case pod.Spec.RestartPolicy == corev1.RestartPolicyNever && !isSidecar(*c.Container):
	case failures < loopRuns, runDuration(run) > stableRun:
		f.extraGrace = graceForever
	case failures > loopRuns:
		f.since = pod.CreationTimestamp.Time
	}
	s.wait("%s", sentence(cmp.Or(c.waitingFor().Reason, run.Reason), count(c.status.RestartCount, "restart")))
	if f.Code == CrashLoop {
		d.allowForDependency(s, pod, c, d.logOfRun(pod, c, run), &f)
	}
	d.addPodFinding(s, pod, "crash "+c.Name, f)
	return true
}

// checkRestarted checks a container that runs again. It must outlive its last run, unless it
// passes a readiness probe after a single restart.
func (d *diagnosis) checkRestarted(s *Status, pod *corev1.Pod, c container, last *corev1.ContainerStateTerminated) bool {
	restarts, running := c.status.RestartCount, d.age(c.status.State.Running.StartedAt.Time)
	probation := runDuration(last) + 4*time.Second
	if runDuration(last) > stableRun || running > probation || restarts == 1 && c.status.Ready && c.ReadinessProbe != nil {
		return false
	}
	f := d.explainTermination(pod, c, last)
	switch {
	case c.status.Ready && running > maxProbation && restarts < loopRuns:
		return false
	case c.status.Ready && running > maxProbation:
		f.effect = advises
	case restarts >= loopRuns && runDuration(last) > d.Grace:
		// Its back-offs are short compared with its runs, so it is seldom seen waiting.
		f.since = last.FinishedAt.Time
		s.wait("running again after %s", count(restarts, "restart"))
	default:
		f.extraGrace = graceForever
		s.wait("running again after %s", count(restarts, "restart"))
	}
	d.addPodFinding(s, pod, "crash "+c.Name, f)
	return true
}

func (d *diagnosis) logOfRun(pod *corev1.Pod, c container, run *corev1.ContainerStateTerminated) logTail {
	topic := Log
	if c.status.State.Running != nil {
		topic = PreviousLog
	}
	return d.log(pod, c.Name, topic, fmt.Sprint(pod.UID, run.ContainerID, run.FinishedAt.Unix()))
}

// explainTermination explains why a run of a container terminated.
func (d *diagnosis) explainTermination(pod *corev1.Pod, c container, run *corev1.ContainerStateTerminated) Finding {
	f := Finding{Code: CrashLoop, since: run.FinishedAt.Time}
	if run.Reason == "StartError" || run.Reason == "ContainerCannotRun" {
		f.Code = ContainerCannotStart
		f.Message = fmt.Sprintf("%s cannot be started: %s", c, d.redact(pod, run.Message))
		f.Remedy = "Check the container's command and mounts against what its image holds."
		return f
	}
	log := d.logOfRun(pod, c, run)
	f.Evidence = log.evidence()
	if len(f.Evidence) == 0 || c.TerminationMessagePolicy != corev1.TerminationMessageFallbackToLogsOnError {
		f.Evidence = append(f.Evidence, d.redact(pod, run.Message))
	}
	f.Remedy = "See the whole log: " + d.command(pod.Namespace, "logs %s -c %s", pod.Name, c.Name)
	if c.status.State.Running != nil {
		f.Remedy += " --previous"
	}
	limit, limited := c.Resources.Limits[corev1.ResourceMemory]
	before := c.status.LastTerminationState.Terminated
	killed, _ := find(d.events(pod), func(e *corev1.Event) bool {
		return c.isAbout(e) && (e.Reason == "FailedPostStartHook" || e.Reason == "Killing" && strings.Contains(e.Message, " probe"))
	})
	switch oom := run.Reason == "OOMKilled" || run.ExitCode == 137 && before != nil && before.Reason == "OOMKilled"; {
	case oom && limited:
		f.Code = OutOfMemory
		f.Message = fmt.Sprintf("%s runs out of memory at its limit of %s (OOMKilled)", c, &limit)
		f.Remedy = "Raise resources.limits.memory, or make the program use less."
	case oom:
		f.Code = OutOfMemory
		f.Message = fmt.Sprintf("%s has no memory limit, and was OOMKilled when node %s ran out of memory", c, pod.Spec.NodeName)
		f.Remedy = "Set resources.requests.memory to what the program needs."
	case killed != nil && killed.Reason == "FailedPostStartHook":
		f.Message = fmt.Sprintf("%s is stopped because its postStart hook fails", c)
		f.Evidence = append(f.Evidence, d.redact(pod, killed.Message))
	case killed != nil && (run.ExitCode == 0 || run.ExitCode > 128 || !lastSeen(killed).Before(run.StartedAt.Time)):
		d.explainProbeKill(pod, c, strings.Contains(killed.Message, "startup"), &f)
	case run.ExitCode == 0:
		f.Message = fmt.Sprintf("%s exits with code 0 and is restarted, since its pod is meant to keep running", c)
		f.Remedy = "Run the program in the foreground, or use a Job for work that ends."
	case run.ExitCode == 137 && limited:
		f.Message = fmt.Sprintf("%s is killed (exit code 137), perhaps for running out of memory at its limit of %s", c, &limit)
	default:
		f.Message = fmt.Sprintf("%s exits with code %d", c, run.ExitCode)
		f.logLine = log.errorLine()
	}
	return f
}

func (c container) isAbout(e *corev1.Event) bool {
	return strings.HasSuffix(e.InvolvedObject.FieldPath, "{"+c.Name+"}")
}
