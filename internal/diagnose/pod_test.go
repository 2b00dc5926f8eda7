package diagnose

import "fmt"

const podWeb = "Pod/web-0"

func restartedOnce(since string) string {
	return isReady + `, containerStatuses: [{name: main, ready: true, restartCount: 1, state: {running: {startedAt: ` + since + `}},
		lastState: {terminated: {exitCode: 1, startedAt: T-2, finishedAt: T-1}}}]`
}

func initRuns(command string, log ...string) part {
	return app{
		spec:  `initContainers: [{name: prepare, command: [sh, -c, "` + command + `"]}]`,
		state: `phase: Pending, initContainerStatuses: [{name: prepare, state: {running: {startedAt: T+0}}}]`, log: log,
	}.add
}

var database = service("db", `selector: {app: db}, ports: [{port: 8080}]`)

var containerScenes = []scene{
	{name: "a crash loop", of: depWeb, given: given(app{state: crashing(2, `exitCode: 7`), log: says("starting", "panic: no licence", "goroutine 1")}.add),
		want: blocked(CrashLoop, certain), says: says("exits with code 7: panic: no licence", "log: goroutine 1", "logs web-0 -c main")},
	{name: "two failures are no loop", of: depWeb, given: given(app{state: crashing(1, `exitCode: 7`)}.add), want: progressingUntil(never)},
	{name: "one restart, and a probe vouches for it", of: depWeb, given: given(app{main: tcpProbe, state: restartedOnce("T+0")}.add), want: fine},
	{name: "one restart, and it outlives its last run", of: depWeb, given: given(app{state: restartedOnce("T+0")}.add), want: want{verdict: Ready, by: 6}},
	{name: "Ready for a moment is not served", of: svcWeb, given: given(app{state: restartedOnce("T+0")}.add, webService), want: want{verdict: Ready, by: 6}},
	{name: "just started, with no probe and no listener", of: depWeb, given: given(app{main: declares, ports: closed}.add), want: want{verdict: Ready, by: certain}},
	{name: "a program that ends", of: depWeb, given: given(app{state: crashing(3, `exitCode: 0`)}.add), want: blocked(CrashLoop, certain), says: says("use a Job")},
	{name: "out of memory", of: depWeb, given: given(app{main: `resources: {limits: {memory: 32Mi}}`, state: crashing(2, `exitCode: 137, reason: OOMKilled`)}.add),
		want: blocked(OutOfMemory, certain), says: says("32Mi")},
	{name: "no such command", of: depWeb, given: given(app{state: crashing(2, `exitCode: 128, reason: StartError, message: "/run: no such file"`)}.add),
		want: blocked(ContainerCannotStart, certain), says: says("/run: no such file")},
	{name: "must not run as root", of: depWeb, given: given(app{state: held("CreateContainerConfigError", "container has runAsNonRoot and image will run as root")}.add),
		want: blocked(ContainerCannotStart, certain), says: says("runAsUser")},
	{name: "crashes while its database starts", of: depWeb, want: progressingUntil(300),
		given: given(app{state: crashing(3, `exitCode: 1`), log: says("error: cannot reach db:8080")}.add, app{name: "db", state: creating}.add, database)},
	{name: "crashes because its database does", of: depWeb, want: blocked(ImageUnavailable, certain), says: says("Deployment web: 0 of 1 ready", "Service db"),
		given: given(app{state: crashing(3, `exitCode: 1`), log: says("error: cannot reach db:8080")}.add, app{name: "db", state: held("ErrImagePull", "not found")}.add, database)},
	{name: "no such tag", of: depWeb, given: given(app{state: held("ImagePullBackOff", "Back-off")}.add, warning(podWeb, "Failed", `Failed to pull image "shop/web:1": manifest unknown`)),
		want: blocked(ImageUnavailable, certain), says: says("shop/web:1", "no such image or tag")},
	{name: "a private image", of: depWeb, given: given(app{spec: `imagePullSecrets: [{name: login}]`, state: held("ErrImagePull", "401 Unauthorized")}.add),
		want: blocked(ImageUnavailable, certain), says: says("pull Secret login does not exist")},
	{name: "a registry that does not answer", of: depWeb, given: given(hostedByUs, app{state: held("ErrImagePull", "i/o timeout")}.add),
		want: blocked(ImageUnavailable, inAMinute), says: says("wetdock image load")},
	{name: "a long pull", of: depWeb, given: given(app{state: creating}.add, event(podWeb, "Normal", "Pulling", "")), want: progressingUntil(never), says: says("pulling its image")},
	{name: "an init container crashes", of: depWeb, want: blocked(CrashLoop, certain), says: says("init container prepare exits with code 3"),
		given: given(app{spec: `initContainers: [{name: prepare}]`, state: `phase: Pending, initContainerStatuses: ` + backOff("prepare", 2, `exitCode: 3`)}.add)},
	{name: "an init container waits in a loop", of: depWeb, given: given(initRuns("until ping queue; do sleep 1; done", "bad address")),
		want: blocked(InitContainerStuck, late), says: says("until ping queue", "log: bad address")},
	{name: "an init container works", of: depWeb, given: given(initRuns("migrate", "step 1")), want: progressingUntil(never)},
	{name: "no pod network", of: depWeb, given: given(app{state: creating}.add, warning(podWeb, "FailedCreatePodSandBox", "no IP addresses left")),
		want: blocked(SandboxFails, inAMinute), says: says("no IP addresses left")},
	{name: "an evicted pod", of: "Pod/once", given: given(object("Pod/once", `status: {phase: Failed, reason: Evicted, message: low on disk}`)),
		want: blocked(PodFailed, atOnce), says: says("low on disk")},
	{name: "an old Event on a healthy pod", of: depWeb, given: given(web, warning(podWeb, "FailedMount", "timed out")), want: fine},
}

const (
	tcpProbe  = `readinessProbe: {tcpSocket: {port: 8080}, periodSeconds: 2}`
	gatedSpec = `readinessGates: [{conditionType: %s}]`
	gated     = `phase: Running, conditions: [{type: ContainersReady, status: "True", lastTransitionTime: T+0}], containerStatuses: [{name: main, ready: true, state: {running: {}}}]`
)

func probed(a app, message string) part {
	return both(a.in(unready).add, warning(podWeb, "Unhealthy", message))
}

var probeScenes = []scene{
	{name: "the wrong port", of: depWeb, want: blocked(ProbeFailing, soon), says: says("TCP port 8088", "Point the probe at port 8080"),
		given: given(probed(app{main: declares + `, readinessProbe: {tcpSocket: {port: 8088}}`}, "Readiness probe failed: connection refused"))},
	{name: "the wrong path", of: depWeb, want: blocked(ProbeFailing, inAMinute), says: says("GET /health", "404"),
		given: given(probed(app{main: `readinessProbe: {httpGet: {port: 8080, path: /health}, periodSeconds: 2}`}, "Readiness probe failed: statuscode: 404"))},
	{name: "a port name that is not declared", of: depWeb, want: blocked(ProbeFailing, certain),
		given: given(probed(app{main: `readinessProbe: {httpGet: {port: www}}`}, `Readiness probe errored: strconv.Atoi: parsing "www"`))},
	{name: "a slow start gets over a minute", of: depWeb, given: given(probed(app{main: tcpProbe, ports: closed}, "Readiness probe failed: connection refused")),
		want: blocked(ProbeFailing, late)},
	{name: "a startup probe says how long a start may take", of: depWeb, want: progressingUntil(never),
		given: given(probed(app{main: `startupProbe: {tcpSocket: {port: 8080}}`, ports: closed}, "Startup probe failed: connection refused"))},
	{name: "an initial delay", of: depWeb, given: given(app{main: `readinessProbe: {tcpSocket: {port: 8080}, initialDelaySeconds: 3000}`, state: unready}.add), want: progressingUntil(never)},
	{name: "the program listens on loopback", of: depWeb, want: blocked(ListensOnLoopback, soon),
		given: given(probed(app{main: tcpProbe, ports: closed, loopback: []int32{8080}}, "Readiness probe failed: connection refused"))},
	{name: "liveness kills it", of: depWeb, want: blocked(ProbeKillsContainer, certain), says: says("liveness probe (TCP port 81)"),
		given: given(app{main: `livenessProbe: {tcpSocket: {port: 81}}`, state: crashing(2, `exitCode: 137`)}.add, event(podWeb, "Normal", "Killing", "Container main failed liveness probe"))},
	{name: "liveness is about to kill it", of: depWeb, want: blocked(ProbeKillsContainer, soon), says: says("Point the probe at port 8080"),
		given: given(app{main: declares + `, livenessProbe: {tcpSocket: {port: 81}, periodSeconds: 10, failureThreshold: 3}`}.add)},
	{name: "liveness passes", of: depWeb, given: given(app{main: `livenessProbe: {tcpSocket: {port: 8080}, periodSeconds: 10, failureThreshold: 3}`}.add), want: fine},
	{name: "a gate that nobody sets", of: depWeb, given: given(app{spec: fmt.Sprintf(gatedSpec, "example.test/open"), state: gated}.add),
		want: blocked(ReadinessGateUnmet, inAMinute), says: says("example.test/open")},
	{name: "a cloud's gate", of: depWeb, want: progressingUntil(never),
		given: given(onACloud, app{spec: fmt.Sprintf(gatedSpec, "cloud.google.com/load-balancer-neg-ready"), state: gated}.add)},
}

func certificate(secret, reason string) part {
	return object("Certificate.cert-manager.io/tls", `spec: {secretName: `+secret+`}, status: {conditions: [{type: Ready, status: "False", reason: `+reason+`}]}`)
}

var needsPassword = app{main: `env: [{name: PASS, valueFrom: {secretKeyRef: {name: login, key: password}}}]`, state: held("CreateContainerConfigError", `secret "login" not found`)}.add

var configurationScenes = []scene{
	{name: "a missing ConfigMap", of: depWeb, given: given(mounts(`configMap: {name: settings}`).add, object("ConfigMap/shop-settings")),
		want: blocked(ConfigMapMissing, certain), says: says("did you mean shop-settings?")},
	{name: "a missing Secret", of: depWeb, given: given(needsPassword), want: blocked(SecretMissing, certain), says: says("the variable PASS", "Secret login")},
	{name: "a missing key", of: depWeb, given: given(needsPassword, secret("login", "pasword")), want: blocked(KeyMissing, certain), says: says("did you mean pasword?")},
	{name: "a missing key of a projected volume", of: depWeb, want: blocked(KeyMissing, certain), says: says("ca.crt"),
		given: given(mounts(`projected: {sources: [{secret: {name: login, items: [{key: ca.crt}]}}]}`).add, secret("login", "tls.crt"))},
	{name: "the kubelet's Event outlasts its cause", of: depWeb, given: given(needsPassword, secret("login", "password")), want: progressingUntil(never)},
	{name: "an optional one", of: depWeb, given: given(mounts(`secret: {secretName: extra, optional: true}`).add), want: progressingUntil(never)},
	{name: "a certificate controller is about to write it", of: depWeb, given: given(mounts(`secret: {secretName: tls}`).add, certificate("tls", "DoesNotExist")), want: progressingUntil(never)},
	{name: "the certificate controller has failed", of: depWeb, given: given(mounts(`secret: {secretName: tls}`).add, certificate("tls", "Failed")), want: blocked(ConditionFailed, soon)},
	{name: "two workloads miss the same Secret", of: depWeb + " Deployment/mail", want: blocked(SecretMissing, certain), says: says("Deployment web", "Deployment mail"),
		given: given(needsPassword, app{name: "mail", main: `envFrom: [{secretRef: {name: login}}]`, state: creating}.add)},
}

func refusedPods(message string) part {
	return both(app{state: noPod}.add, warning("ReplicaSet/web", "FailedCreate", `Error creating: pods "web-0" is forbidden: `+message))
}

func webhookTo(service, policy string) part {
	return object("ValidatingWebhookConfiguration/policy",
		`webhooks: [{name: check.example.test, failurePolicy: `+policy+`, clientConfig: {service: {namespace: shop, name: `+service+`, port: 8080}}}]`)
}

const (
	overQuota  = "exceeded quota: small, requested: pods=1, used: pods=2, limited: pods=2"
	unanswered = `Internal error occurred: failed calling webhook "check.example.test": no endpoints available`
)

var admissionScenes = []scene{
	{name: "a missing ServiceAccount", of: depWeb, given: given(app{spec: `serviceAccountName: robot`, state: noPod}.add),
		want: blocked(ServiceAccountMissing, certain), says: says("create serviceaccount robot")},
	{name: "the ServiceAccount has come since", of: depWeb, given: given(refusedPods("error looking up service account shop/default")), want: progressingUntil(never)},
	{name: "a full quota", of: depWeb, given: given(refusedPods(overQuota), object("ResourceQuota/small", `spec: {hard: {pods: 2}}, status: {used: {pods: 2}}`)),
		want: blocked(QuotaRefuses, certain), says: says("ResourceQuota small", "limited: pods=2")},
	{name: "the quota has been raised since", of: depWeb, want: progressingUntil(never),
		given: given(refusedPods(overQuota), object("ResourceQuota/small", `spec: {hard: {pods: 9}}, status: {used: {pods: 2}}`))},
	{name: "a quota wants requests", of: depWeb, given: given(refusedPods("failed quota: small: must specify requests.cpu"), object("ResourceQuota/small")),
		want: blocked(QuotaRefuses, certain), says: says("requests.cpu")},
	{name: "a missing PriorityClass", of: depWeb, want: blocked(AdmissionRefuses, certain), says: says("did you mean urgent?"),
		given: given(refusedPods("no PriorityClass with name urgnet was found"), app{spec: `priorityClassName: urgnet`, state: noPod}.add, object("PriorityClass/urgent"))},
	{name: "the RuntimeClass has come since", of: depWeb, want: progressingUntil(never),
		given: given(refusedPods(`RuntimeClass "kata" not found`), app{spec: `runtimeClassName: kata`, state: noPod}.add, object("RuntimeClass/kata"))},
	{name: "pod security", of: depWeb, given: given(refusedPods(`violates PodSecurity "baseline:latest": hostPort`)), want: blocked(AdmissionRefuses, certain), says: says("hostPort")},
	{name: "a StatefulSet's pods are refused", of: "StatefulSet/web", want: blocked(AdmissionRefuses, certain),
		given: given(app{kind: "StatefulSet", state: noPod}.add, warning("StatefulSet/web", "FailedCreate", "denied the request"))},
	{name: "a webhook's Service is gone", of: depWeb, given: given(refusedPods(unanswered), webhookTo("db", "Fail")),
		want: blocked(WebhookUnavailable, certain), says: says("check.example.test", "shop/db does not exist")},
	{name: "a webhook's pods crash", of: depWeb, want: blocked(CrashLoop, certain), says: says("check.example.test has no backend"),
		given: given(refusedPods(unanswered), webhookTo("db", "Fail"), database, app{name: "db", state: crashing(5, `exitCode: 1`)}.add)},
	{name: "a webhook's pods are starting", of: depWeb, given: given(refusedPods(unanswered), webhookTo("db", "Fail"), database, app{name: "db", state: creating}.add), want: progressingUntil(never)},
	{name: "the webhook has been removed since", of: depWeb, given: given(refusedPods(unanswered)), want: progressingUntil(never)},
}
