package diagnose

// oldPodServes makes web's pod the new one of a rollout.
var oldPodServes = both(webService, object(depWeb, `status: {replicas: 2, readyReplicas: 1, availableReplicas: 1}`),
	object("Pod/old", `metadata: {labels: {app: web}}, spec: {nodeName: a, containers: [{name: main, `+tcpProbe+`}]}, status: {`+serving+`}`))

const (
	jobWeb    = "Job/web"
	failedRun = `phase: Failed, containerStatuses: [{name: main, state: {terminated: {exitCode: 9, finishedAt: T+0}}}]`
	gaveUp    = `status: {conditions: [{type: Failed, status: "True", reason: BackoffLimitExceeded}]}`
)

var runsNowhereAtAll = both(app{name: "gpu", kind: "DaemonSet", spec: `nodeSelector: {gpu: any}`, state: noPod}.add, object("DaemonSet/gpu", `status: {desiredNumberScheduled: 0}`))

var workloadScenes = []scene{
	{name: "scaled to zero", of: depWeb, given: given(app{state: noPod}.add, object(depWeb, `spec: {replicas: 0}`)), want: fine},
	{name: "its status is of an older spec", of: depWeb, given: given(web, object(depWeb, `metadata: {generation: 2}`)), want: progressingUntil(never), says: says("waiting for its controller")},
	{name: "a rollout crashes while an old pod serves", of: depWeb + " " + svcWeb, given: given(app{state: crashing(3, `exitCode: 2`)}.add, oldPodServes),
		want: blocked(CrashLoop, certain), says: says("old pods that still serve: 1")},
	{name: "a rollout is under way", of: depWeb, given: given(app{state: creating}.add, oldPodServes), want: progressingUntil(never)},
	{name: "a paused rollout", of: depWeb, given: given(web, object(depWeb, `spec: {paused: true}, status: {updatedReplicas: 0}`)),
		want: blocked(RolloutPaused, certain), says: says("rollout resume deployment/web")},
	{name: "paused with nothing to roll out", of: depWeb, given: given(web, object(depWeb, `spec: {paused: true}`)), want: fine},
	{name: "past its deadline", of: depWeb, want: blocked(RolloutStuck, certain),
		given: given(app{state: noPod}.add, object(depWeb, `status: {conditions: [{type: Progressing, status: "False", reason: ProgressDeadlineExceeded}]}`))},
	{name: "a StatefulSet", of: "StatefulSet/web", given: given(app{kind: "StatefulSet"}.add), want: fine},
	{name: "a StatefulSet keeps a broken pod after its template is fixed", of: "StatefulSet/web", want: blocked(RolloutStuck, certain), says: says("delete pod/web-0"),
		given: given(app{kind: "StatefulSet", state: crashing(5, `exitCode: 1`)}.add, object("StatefulSet/web", `status: {updateRevision: two, updatedReplicas: 0}`))},
	{name: "a partition holds an update back", of: "StatefulSet/web", want: fine,
		given: given(app{kind: "StatefulSet"}.add, object("StatefulSet/web", `spec: {updateStrategy: {rollingUpdate: {partition: 1}}}, status: {updatedReplicas: 0}`))},
	{name: "a DaemonSet crashes", of: "DaemonSet/web", given: given(app{kind: "DaemonSet", state: crashing(3, `exitCode: 1`)}.add), want: blocked(CrashLoop, certain)},
	{name: "a DaemonSet runs nowhere", of: "DaemonSet/gpu", given: given(runsNowhereAtAll), want: blocked(NoNodeMatches, certain), says: says("gpu=any")},
	{name: "a chart's DaemonSet for other nodes", of: "DaemonSet/gpu " + depWeb, given: given(web, runsNowhereAtAll), want: readyWith(Info, NoNodeMatches, atOnce)},
	{name: "a Job has failed", of: jobWeb, given: given(app{kind: "Job", state: failedRun, log: says("error: bad row")}.add, object(jobWeb, gaveUp)),
		want: blocked(JobFailed, atOnce), says: says("code 9: error: bad row")},
	{name: "a Job has attempts left", of: jobWeb, given: given(app{kind: "Job", state: failedRun}.add), want: progressingUntil(never), says: says("1 failed attempt")},
	{name: "a Job runs", of: jobWeb, given: given(app{kind: "Job"}.add), want: progressingUntil(never)},
	{name: "a Job is complete after a failure", of: jobWeb, want: fine,
		given: given(app{kind: "Job", state: failedRun}.add, object(jobWeb, `status: {conditions: [{type: Complete, status: "True"}]}`))},
	{name: "a Job is suspended", of: jobWeb, given: given(object(jobWeb, `spec: {suspend: true}`)), want: blocked(JobSuspended, certain)},
	{name: "a CronJob", of: "CronJob/nightly", given: given(object("CronJob/nightly")), want: fine},
}

const cache = "Cache.example.test/hot"

func reports(condition string) part { return object(cache, `status: {conditions: [{`+condition+`}]}`) }

var resourceScenes = []scene{
	{name: "ready", of: cache, given: given(reports(`type: Ready, status: "True"`)), want: fine},
	{name: "ready on an older spec", of: cache, given: given(object(cache, `metadata: {generation: 2}, status: {observedGeneration: 1, conditions: [{type: Ready, status: "True"}]}`)), want: progressingUntil(never)},
	{name: "stalled", of: cache, given: given(reports(`type: Stalled, status: "True", message: no such tier`)), want: blocked(ConditionFailed, certain), says: says("no such tier")},
	{name: "failing", of: cache, given: given(reports(`type: Ready, status: "False", reason: InvalidSpec`)), want: blocked(ConditionFailed, soon), says: says("describe cache.example.test/hot")},
	{name: "busy", of: cache, given: given(reports(`type: Ready, status: "False", reason: Provisioning`)), want: progressingUntil(never)},
	{name: "only a phase", of: cache, given: given(object(cache, `status: {phase: Failed}`)), want: blocked(ConditionFailed, soon)},
	{name: "never gets a status", of: cache, given: given(object(cache)), want: readyWith(Info, NotChecked, 20)},
	{name: "a route is refused", of: "HTTPRoute.gateway.networking.k8s.io/r", want: blocked(ConditionFailed, soon),
		given: given(object("HTTPRoute.gateway.networking.k8s.io/r", `status: {parents: [{conditions: [{type: ResolvedRefs, status: "False", reason: BackendNotFound}]}]}`))},
}
