package diagnose

import (
	"cmp"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
)

func jobCondition(job *batchv1.Job, kinds ...batchv1.JobConditionType) (batchv1.JobCondition, bool) {
	return find(job.Status.Conditions, func(c batchv1.JobCondition) bool {
		return slices.Contains(kinds, c.Type) && c.Status == corev1.ConditionTrue
	})
}

func newest[T Object](objects []T) T {
	return slices.MaxFunc(objects, func(a, b T) int { return a.GetCreationTimestamp().Compare(b.GetCreationTimestamp().Time) })
}

func (d *diagnosis) checkJob(s *Status, job *batchv1.Job) {
	if _, ok := jobCondition(job, batchv1.JobComplete); ok {
		s.note("complete")
		return
	}
	pods, _ := owned[*corev1.Pod](d, podKind, job)
	failed := filter(pods, func(pod *corev1.Pod) bool { return pod.Status.Phase == corev1.PodFailed })
	f := Finding{Code: JobFailed, Key: "job " + s.Object.id(), Remedy: "See: " + d.command(job.Namespace, "describe job/%s", job.Name)}
	if len(failed) > 0 {
		last := d.explainPodFailure(newest(failed))
		f.since = last.since
		f.Message = last.Message
		f.logLine = last.logLine
		f.Evidence = last.Evidence
		f.Remedy = last.Remedy
	}
	d.addLastJobFailure(job, pods, &f)
	if c, ok := jobCondition(job, batchv1.JobFailed, batchv1.JobFailureTarget); ok {
		s.wait("failed")
		f.extraGrace = noGrace
		f.Message = sentence("the Job has failed ("+c.Reason+")", f.Message)
		f.Evidence = append(f.Evidence, c.Message)
		d.addFinding(s, f)
		return
	}
	if job.Spec.Suspend != nil && *job.Spec.Suspend {
		d.explainSuspended(s, job)
		return
	}
	s.wait("running")
	live := d.addPods(s, job)
	if len(live) == 0 && job.Status.Active == 0 {
		d.checkPodCreation(s, job, &job.Spec.Template.Spec, refusal{})
	}
	if len(failed) > 0 && job.Status.Succeeded == 0 && !s.explained() {
		s.wait("%s so far", count(len(failed), "failed attempt"))
		f.Message = sentence("the Job's attempts fail", f.Message)
		if len(failed) < loopRuns*int(max(replicas(job.Spec.Parallelism), 1)) || len(live) > 0 {
			f.extraGrace = graceForever
		}
		d.addFinding(s, f)
	}
	if d.Scope.Survey && len(live) > 0 {
		s.waiting = false
	}
}

// addLastJobFailure fills in f with the last failure that was seen of a Job whose pod is restarted in place.
func (d *diagnosis) addLastJobFailure(job *batchv1.Job, pods []*corev1.Pod, f *Finding) {
	if job.Spec.Template.Spec.RestartPolicy != corev1.RestartPolicyOnFailure {
		return
	}
	last := d.jobFailures[job.UID]
	for _, pod := range pods {
		for _, c := range containersOf(pod) {
			run := cmp.Or(c.status.State.Terminated, c.status.LastTerminationState.Terminated)
			if run != nil && run.ExitCode != 0 && run.Reason != "ContainerStatusUnknown" {
				// Once the pod is being deleted, its log may be lost.
				failure := d.explainTermination(pod, c, run)
				if last.Message == "" || !deleted(pod) && len(failure.Evidence) >= len(last.Evidence) {
					last = failure
				}
			}
		}
	}
	d.nextJobFailures[job.UID] = last
	if last.Message != "" {
		f.Message = last.Message
		f.logLine = last.logLine
		f.Evidence = slices.Clone(last.Evidence)
	}
	f.Remedy = "The Job deletes its pod when it gives up. To keep the whole log, run it with restartPolicy: Never."
}

func (d *diagnosis) explainSuspended(s *Status, job *batchv1.Job) {
	s.note("suspended")
	f := Finding{
		Code: JobSuspended, since: lastChanged(job), Message: "the Job is suspended, so it makes no pods",
		Remedy: d.command(job.Namespace, `patch job/%s -p '{"spec":{"suspend":false}}'`, job.Name),
	}
	if job.Labels["kueue.x-k8s.io/queue-name"] != "" || hasController(job) {
		f.extraGrace = graceForever
		f.Remedy = "Its queue or controller resumes it."
	}
	if d.Scope.Survey {
		f.effect = informs
	}
	d.addFinding(s, f)
}

// checkCronJob has nothing to wait for. A survey warns if the last run has problems.
func (d *diagnosis) checkCronJob(s *Status, cron *batchv1.CronJob) {
	s.note("scheduled for %s", cron.Spec.Schedule)
	if !d.Scope.Survey {
		return
	}
	if jobs, _ := owned[*batchv1.Job](d, jobKind, cron); len(jobs) > 0 {
		d.addAsWarnings(s, d.checkObject(jobKind, newest(jobs)), "its last run is in trouble")
	}
}

// addAsWarnings repeats the errors of other, which s can do without, as warnings on s.
func (d *diagnosis) addAsWarnings(s, other *Status, consequence string) {
	other.has(func(f Finding) bool {
		if f.Severity == Error {
			f.effect = advises
			f.Evidence = append([]string{s.Object.String() + ": " + consequence}, f.Evidence...)
			d.addFinding(s, f)
		}
		return false
	})
}
