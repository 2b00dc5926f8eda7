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

func (p *pass) job(s *Status, job *batchv1.Job) {
	if _, ok := jobCondition(job, batchv1.JobComplete); ok {
		s.note("complete")
		return
	}
	pods, _ := owned[*corev1.Pod](p, podKind, job)
	failed := filter(pods, func(pod *corev1.Pod) bool { return pod.Status.Phase == corev1.PodFailed })
	f := Finding{Code: JobFailed, Key: "job " + s.Object.id(), Remedy: "See: " + p.command(job.Namespace, "describe job/%s", job.Name)}
	if len(failed) > 0 {
		last := p.failure(newest(failed))
		f.since, f.Message, f.logLine, f.Evidence, f.Remedy = last.since, last.Message, last.logLine, last.Evidence, last.Remedy
	}
	p.recall(job, pods, &f)
	if c, ok := jobCondition(job, batchv1.JobFailed, batchv1.JobFailureTarget); ok {
		s.wait("failed")
		f.patience, f.Message = final, sentence("the Job has failed ("+c.Reason+")", f.Message)
		f.Evidence = append(f.Evidence, c.Message)
		p.flag(s, f)
		return
	}
	if job.Spec.Suspend != nil && *job.Spec.Suspend {
		p.suspended(s, job)
		return
	}
	s.wait("running")
	live := p.adoptPods(s, job)
	if len(live) == 0 && job.Status.Active == 0 {
		p.creation(s, job, &job.Spec.Template.Spec, refusal{})
	}
	if len(failed) > 0 && job.Status.Succeeded == 0 && !s.explained() {
		s.wait("%s so far", count(len(failed), "failed attempt"))
		f.Message = sentence("the Job's attempts fail", f.Message)
		if len(failed) < loopRuns*int(max(replicas(job.Spec.Parallelism), 1)) || len(live) > 0 {
			f.patience = endless
		}
		p.flag(s, f)
	}
	if p.Scope.Survey && len(live) > 0 {
		s.waiting = false
	}
}

// recall tells of the last failure that was seen of a Job whose pod is restarted in place.
func (p *pass) recall(job *batchv1.Job, pods []*corev1.Pod, f *Finding) {
	if job.Spec.Template.Spec.RestartPolicy != corev1.RestartPolicyOnFailure {
		return
	}
	last := p.lastWords[job.UID]
	for _, pod := range pods {
		for _, c := range containersOf(pod) {
			if run := cmp.Or(c.status.State.Terminated, c.status.LastTerminationState.Terminated); run != nil && run.ExitCode != 0 && run.Reason != "ContainerStatusUnknown" {
				// Once the pod is on its way out, so is its log.
				if death := p.death(pod, c, run); last.Message == "" || !deleted(pod) && len(death.Evidence) >= len(last.Evidence) {
					last = death
				}
			}
		}
	}
	if p.heard[job.UID] = last; last.Message != "" {
		f.Message, f.logLine, f.Evidence = last.Message, last.logLine, slices.Clone(last.Evidence)
	}
	f.Remedy = "The Job deletes its pod when it gives up. To keep the whole log, run it with restartPolicy: Never."
}

func (p *pass) suspended(s *Status, job *batchv1.Job) {
	s.note("suspended")
	f := Finding{
		Code: JobSuspended, since: changed(job), Message: "the Job is suspended, so it makes no pods",
		Remedy: p.command(job.Namespace, `patch job/%s -p '{"spec":{"suspend":false}}'`, job.Name),
	}
	if job.Labels["kueue.x-k8s.io/queue-name"] != "" || hasController(job) {
		f.patience, f.Remedy = endless, "Its queue or controller resumes it."
	}
	if p.Scope.Survey {
		f.effect = informs
	}
	p.flag(s, f)
}

// cronJob has nothing to wait for. A survey warns if its last run is in trouble.
func (p *pass) cronJob(s *Status, cron *batchv1.CronJob) {
	s.note("scheduled for %s", cron.Spec.Schedule)
	if !p.Scope.Survey {
		return
	}
	if jobs, _ := owned[*batchv1.Job](p, jobKind, cron); len(jobs) > 0 {
		p.warnOf(s, p.object(jobKind, newest(jobs)), "its last run is in trouble")
	}
}

// warnOf repeats the errors of what s can do without as warnings.
func (p *pass) warnOf(s, other *Status, consequence string) {
	other.has(func(f Finding) bool {
		if f.Severity == Error {
			f.effect, f.Evidence = advises, append([]string{s.Object.String() + ": " + consequence}, f.Evidence...)
			p.flag(s, f)
		}
		return false
	})
}
