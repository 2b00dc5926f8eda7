package diagnose

import "k8s.io/apimachinery/pkg/labels"

var (
	everything = Scope{Survey: true, Cluster: true}
	dnsService = object("Service/kube-dns", `metadata: {namespace: kube-system}, spec: {type: ClusterIP, selector: {app: coredns}, ports: [{port: 53, protocol: UDP}]}`)
	working    = both(web, dnsService, app{name: "coredns", namespace: "kube-system"}.add)

	cutOff part = func(w *world) { w.unreachable["a"] = "error dialing backend" }
)

const (
	metricsAPI = "APIService.apiregistration.k8s.io/v1.metrics.test"
	deleting   = `metadata: {deletionTimestamp: T+0, finalizers: [example.test/sweep]}`
)

var deadAPI = object(metricsAPI, `spec: {service: {namespace: shop, name: metrics}}, status: {conditions: [{type: Available, status: "False"}]}`)

func leaving(condition string) part {
	return object("Namespace/shop", `metadata: {deletionTimestamp: T+0}, status: {conditions: [{status: "True", `+condition+`}]}`)
}

var clusterScenes = []scene{
	{name: "all is well", scope: everything, given: given(working), want: fine},
	{name: "a running Job is well", scope: everything, given: given(working, app{name: "batch", kind: "Job"}.add), want: fine},
	{name: "a node is down, and its pods with it", scope: everything, want: blocked(NodeNotReady, inAMinute), says: says("Deployment web", "node a is not ready"),
		given: given(working, app{state: unready}.add, node("a", `status: {conditions: [{status: Unknown, lastTransitionTime: T+0}]}`))},
	{name: "a node's disk is full", scope: everything, given: given(working, node("b", `status: {conditions: [{}, {type: DiskPressure, status: "True"}]}`)),
		want: readyWith(Warning, NodeUnderPressure, atOnce)},
	{name: "wetdock's tunnel is down", scope: everything, want: blocked(TunnelDown, certain), says: says("wetdock's tunnel to node b", "agent is gone"),
		given: given(working, node("b", `status: {conditions: [{}, {type: TunnelConnected, status: "False", message: agent is gone, lastTransitionTime: T+0}]}`))},
	{name: "a kubelet is behind a firewall", scope: everything, given: given(working, cutOff), want: blocked(KubeletUnreachable, atOnce), says: says("kubelet of a", "port 10250")},
	{name: "a kubelet is behind wetdock's tunnel", scope: everything, given: given(working, hostedByUs, cutOff), want: blocked(KubeletUnreachable, atOnce), says: says("through wetdock's tunnel")},
	{name: "a kubelet is behind Konnectivity", scope: everything, want: blocked(KubeletUnreachable, atOnce), says: says("through the Konnectivity tunnel"),
		given: given(working, cutOff, app{name: "konnectivity-agent", kind: "DaemonSet", namespace: "kube-system"}.add)},
	{name: "tunnelfront cannot start", scope: everything, want: blocked(ImageUnavailable, certain), says: says("through the tunnelfront tunnel"),
		given: given(working, failing(ErrTimeout, Kubelet), app{name: "tunnelfront", namespace: "kube-system", state: held("ErrImagePull", "not found")}.add)},
	{name: "a kubelet that is only slow", scope: everything, given: given(working, failing(ErrTimeout, Kubelet)), want: readyWith(Info, NotChecked, atOnce)},
	{name: "DNS crashes", scope: everything, given: given(working, app{name: "coredns", namespace: "kube-system", state: crashing(9, `exitCode: 1`)}.add),
		want: blocked(CrashLoop, certain), says: says("pods cannot resolve names")},
	{name: "no DNS", scope: everything, given: given(web), want: readyWith(Warning, DNSMissing, atOnce)},
	{name: "a webhook that was left behind", scope: everything, given: given(working, webhookTo("gone", "Fail")), want: blocked(WebhookUnavailable, certain)},
	{name: "one that may be skipped", scope: everything, given: given(working, webhookTo("gone", "Ignore"), object("ValidatingWebhookConfiguration/policy", `metadata: {creationTimestamp: T-99}`)),
		want: readyWith(Warning, WebhookUnavailable, atOnce)},
	{name: "an aggregated API with no backend", scope: everything, given: given(working, deadAPI), want: blocked(APIUnavailable, certain), says: says("shop/metrics does not exist")},
	{name: "a finalizer", scope: everything, given: given(working, object("Secret/old", deleting)), want: blocked(StuckOnFinalizer, soon), says: says("example.test/sweep")},
	{name: "a namespace waits for what is in it", of: "Namespace/shop", want: blocked(StuckOnFinalizer, soon), says: says("Cache hot", "Namespace shop: being deleted"),
		given: given(object(cache, deleting), leaving(`type: NamespaceContentRemaining, message: "caches.example.test has 1 resource instances"`))},
	{name: "a namespace waits for an aggregated API", of: "Namespace/shop", given: given(deadAPI, leaving(`type: NamespaceDeletionDiscoveryFailure`)), want: blocked(APIUnavailable, certain)},
	{name: "a name that a shell would act on", of: "Cache.example.test/a;b'c", given: given(object("Cache.example.test/a;b'c", deleting)),
		want: blocked(StuckOnFinalizer, soon), says: says(`edit 'cache.example.test/a;b'\\''c'`)},
}

func release(state string, objects ...string) part {
	return both(object("Secret/sh.helm.release.v1.store.v1", `metadata: {labels: {owner: helm, name: store, version: "1", status: `+state+`}}`), func(w *world) {
		for _, name := range objects {
			w.release = append(w.release, named(name))
		}
	})
}

var (
	store      = Scope{Release: "store"}
	brokenMail = app{name: "mail", state: held("ErrImagePull", "not found")}.add
	failedHook = both(app{name: "hook", kind: "Job", state: failedRun}.add, object("Job/hook", gaveUp, `metadata: {annotations: {helm.sh/hook: pre-install}}`))
	failedTest = object("Pod/test", `metadata: {annotations: {helm.sh/hook: test}}, status: {phase: Failed}`)
)

var subjectScenes = []scene{
	{name: "a misspelt name", of: "Service/wbe", given: given(web, webService), want: blocked(NotFound, certain), says: says("did you mean web?")},
	{name: "a misspelt namespace", given: given(func(w *world) { w.objects[namespaceKind][0].SetName("shops") }), want: blocked(NotFound, certain), says: says("did you mean shops?")},
	{name: "an unknown kind", of: "Deploymnet.apps/web", want: blocked(KindUnknown, certain), says: says("did you mean Deployment.apps?")},
	{name: "an empty namespace", want: blocked(NothingMatches, certain)},
	{name: "a selector that matches nothing", scope: Scope{Selector: labels.Set{"app": "x"}.AsSelector()}, given: given(web), want: blocked(NothingMatches, certain)},
	{name: "a selector leaves others out", scope: Scope{Selector: labels.Set{"app": "web"}.AsSelector()}, given: given(web, brokenMail), want: fine},
	{name: "a whole namespace", given: given(web, brokenMail), want: blocked(ImageUnavailable, certain)},
	{name: "hooks and tests are not waited for", given: given(web, failedHook, failedTest), want: fine},
	{name: "hooks count while Helm runs", scope: Scope{Hooks: true}, given: given(web, failedHook, failedTest), want: blocked(JobFailed, atOnce)},
	{name: "a release", scope: store, given: given(web, brokenMail, release("deployed", depWeb)), want: fine},
	{name: "a release lacks an object", scope: store, given: given(web, release("deployed", depWeb, svcWeb)), want: blocked(NotFound, certain)},
	{name: "a misspelt release", scope: Scope{Release: "stroe"}, given: given(web, release("deployed", depWeb)), want: blocked(NothingMatches, certain), says: says("did you mean store?")},
	{name: "Helm was killed", scope: store, given: given(web, release("pending-upgrade", depWeb)), want: blocked(ReleaseStuck, never)},
	{name: "Helm gave up too soon", scope: store, given: given(web, release("failed", depWeb)), want: readyWith(Warning, ReleaseFailed, atOnce)},
}

var permissionScenes = []scene{
	{name: "no permission to connect", of: svcWeb, given: given(app{ports: closed}.add, webService, failing(ErrForbidden, Connect)), want: readyWith(Info, NotChecked, atOnce)},
	{name: "no permission for logs", of: depWeb, given: given(app{state: crashing(3, `exitCode: 1`)}.add, failing(ErrForbidden, Log)),
		want: blocked(CrashLoop, certain), says: says("could not check the log of Deployment web")},
	{name: "no permission for Secrets, so the kubelet is believed", of: depWeb, given: given(needsPassword, failing(ErrForbidden, secretKind)),
		want: blocked(SecretMissing, inAMinute), says: says("login")},
	{name: "no permission for nodes, so the scheduler is believed", of: depWeb, given: given(wantsSSD, failing(ErrForbidden, nodeKind)),
		want: blocked(Unschedulable, inAMinute), says: says("disk=ssd")},
	{name: "no permission for pods is not blamed on the selector", of: svcWeb, given: given(webService, failing(ErrForbidden, podKind)), want: progressingUntil(never), says: says("cannot be checked")},
	{name: "no permission for EndpointSlices", of: svcWeb, given: given(web, webService, failing(ErrForbidden, sliceKind)), want: readyWith(Info, NotChecked, atOnce)},
	{name: "no permission for Helm's Secrets", scope: store, want: blocked(ImageUnavailable, certain),
		given: given(brokenMail, object("Deployment/mail", `metadata: {annotations: {meta.helm.sh/release-name: store}}`), failing(ErrForbidden, secretKind))},
}
