package diagnose

const (
	svcWeb = "Service/web"
	depWeb = "Deployment/web"
)

func selecting(selector string) part {
	return service("web", `selector: {`+selector+`}, ports: [{port: 80, targetPort: 8080}]`)
}

func offering(ports string) part { return service("web", `selector: {app: web}, ports: [`+ports+`]`) }

var selectorScenes = []scene{
	{name: "all is well", of: svcWeb, given: given(web, webService), want: fine},
	{name: "one value of several differs", of: svcWeb,
		given: given(app{name: "proxy", labels: `name: proxy, instance: edge`}.add, app{name: "db", labels: `name: db, instance: db`}.add, selecting(`name: proxy, instance: edge-prod`)),
		want:  blocked(SelectorMatchesNothing, certain),
		says:  says("Deployment proxy", "have instance=edge, not instance=edge-prod", "kubectl -n shop set selector service/web 'instance=edge,name=proxy'", "Service web: no endpoints")},
	{name: "a key is misspelt", of: svcWeb, given: given(app{labels: `component: api`}.add, selecting(`compnent: api`)),
		want: blocked(SelectorMatchesNothing, certain), says: says("have component=api, not compnent=api")},
	{name: "the value is under another key", of: svcWeb, given: given(app{labels: `app.kubernetes.io/name: web`}.add, webService),
		want: blocked(SelectorMatchesNothing, certain), says: says("have app.kubernetes.io/name=web, not app=web")},
	{name: "a key too many", of: svcWeb, given: given(web, selecting(`app: web, zone: north`)),
		want: blocked(SelectorMatchesNothing, certain), says: says("lack zone=north")},
	{name: "nothing comes near", of: svcWeb, given: given(webService), want: blocked(SelectorMatchesNothing, certain), says: says("app=web matches no pod")},
	{name: "an operator has yet to label its pods", of: svcWeb, given: given(web, selecting(`app: web, role: primary`), object(svcWeb, ownedBy("Database", "main"))),
		want: blocked(SelectorMatchesNothing, late)},
	{name: "labels on the Deployment only", of: svcWeb, given: given(web, object(depWeb, `metadata: {labels: {lane: fast}}`), selecting(`lane: fast`)),
		want: blocked(LabelsNotOnTemplate, certain), says: says(`patch deployment/web -p '{"spec":{"template":{"metadata":{"labels":{"lane":"fast"}}}}}'`)},
	{name: "pods in another namespace", of: svcWeb, given: given(app{namespace: "staging"}.add, webService),
		want: blocked(PodsInOtherNamespace, certain), says: says("namespace staging")},
	{name: "a namesake elsewhere does not hide a slip here", of: svcWeb,
		given: given(app{name: "twin", labels: `app: web`, namespace: "staging"}.add, app{labels: `app: wbe`}.add, webService),
		want:  blocked(SelectorMatchesNothing, certain), says: says("have app=wbe", "namespace staging")},
	{name: "no replicas", of: svcWeb, given: given(app{state: noPod}.add, object(depWeb, `spec: {replicas: 0}`), webService),
		want: blocked(NoReplicas, certain), says: says("scale deployment/web --replicas=1")},
	{name: "a workload that is not served is caught too", of: svcWeb,
		given: given(app{labels: `app: web, part: front`, main: declares}.add, app{name: "mailer", labels: `app: web, part: mail`, ports: closed}.add, webService),
		want:  blocked(SelectorTooWide, certain), says: says("Deployment mailer", `{"spec":{"selector":{"part":"front"}}}`)},
	{name: "a canary", of: svcWeb, given: given(web, app{name: "canary", labels: `app: web`}.add, webService), want: readyWith(Info, SelectorTooWide, atOnce)},
	{name: "one good workload of two is enough", of: svcWeb,
		given: given(web, app{name: "next", labels: `app: web`, state: crashing(4, `exitCode: 1`)}.add, webService), want: fine},
	{name: "a finished Job shares the labels", of: svcWeb,
		given: given(web, app{name: "seed", kind: "Job", labels: `app: web`, state: `phase: Succeeded`}.add, webService), want: fine},
	{name: "an alias", of: svcWeb, given: given(service("web", `type: ExternalName, externalName: example.test`)), want: fine},
	{name: "headless with no ports", of: svcWeb, given: given(app{ports: closed}.add, service("web", `clusterIP: None, selector: {app: web}`)), want: fine},
	{name: "unready pods are published", of: svcWeb, given: given(app{state: unready}.add, webService, service("web", `publishNotReadyAddresses: true`)), want: fine},
	{name: "endpoints made by hand", of: svcWeb, want: fine, given: given(service("web", `ports: [{port: 80}]`),
		object("EndpointSlice/own", `metadata: {labels: {kubernetes.io/service-name: web}}, ports: [{port: 80}], endpoints: [{addresses: [192.0.2.1]}]`))},
	{name: "neither a selector nor endpoints", of: svcWeb, given: given(service("web", `ports: [{port: 80}]`)), want: blocked(NoEndpoints, soon)},
}

var portScenes = []scene{
	{name: "a name that no container declares", of: svcWeb, given: given(web, offering(`{port: 80, targetPort: htp}`)),
		want: blocked(TargetPortUndeclared, certain), says: says("did you mean http?", `"path":"/spec/ports/0/targetPort","value":8080`)},
	{name: "one name of two is undeclared", of: svcWeb, given: given(web, offering(`{port: 80, targetPort: http}, {port: 81, targetPort: admin}`)),
		want: blocked(TargetPortUndeclared, certain), says: says("admin")},
	{name: "a sidecar declares the name", of: svcWeb, want: fine,
		given: given(app{spec: `initContainers: [{name: proxy, restartPolicy: Always, ` + declares + `}]`}.add, offering(`{port: 80, targetPort: http}`))},
	{name: "UDP to a TCP server", of: svcWeb, given: given(web, offering(`{port: 80, targetPort: 8080, protocol: UDP}`)),
		want: blocked(ProtocolMismatch, certain), says: says("sends UDP", "as TCP")},
	{name: "TCP to a UDP server", of: svcWeb, given: given(app{main: `ports: [{containerPort: 8080, protocol: UDP}]`, ports: closed}.add, webService),
		want: blocked(ProtocolMismatch, certain)},
	{name: "both protocols, with one declared", of: svcWeb, given: given(web, offering(`{port: 8080}, {port: 8080, protocol: UDP}`)), want: fine},
	{name: "an undeclared number that listens", of: svcWeb, given: given(app{main: `ports: [{containerPort: 1234}]`}.add, webService), want: fine},
	{name: "the wrong number", of: svcWeb, given: given(app{main: tcpProbe}.add, offering(`{port: 80, targetPort: 8008}`)),
		want: blocked(NothingListening, certain), says: says("port 8008", "does listen on 8080")},
	{name: "with no probe, it may yet open that port too", of: svcWeb, given: given(web, offering(`{port: 80, targetPort: 8008}`)), want: blocked(NothingListening, soon)},
	{name: "a headless Service's placeholder", of: svcWeb, given: given(web, offering(`{port: 1234}`), service("web", `clusterIP: None`)), want: readyWith(Info, NothingListening, atOnce)},
	{name: "nothing listens at all, which may be a slow start", of: svcWeb, given: given(app{main: declares, ports: closed, log: says("tick", "tick", "tick", "tick")}.add, webService),
		want: blocked(NothingListening, late), says: says("log: tick")},
	{name: "a declared port for a feature that is off", of: svcWeb,
		given: given(app{main: `ports: [{containerPort: 8080}, {containerPort: 9090}]`}.add, offering(`{port: 8080}, {port: 9090}`)),
		want:  readyWith(Warning, NothingListening, certain)},
	{name: "loopback only", of: svcWeb, given: given(app{main: declares, ports: closed, loopback: []int32{8080}}.add, webService),
		want: blocked(ListensOnLoopback, certain), says: says("127.0.0.1")},
	{name: "a NetworkPolicy may be what refuses", of: svcWeb, want: readyWith(Info, NotChecked, atOnce), says: says("NetworkPolicy"),
		given: given(app{ports: closed, loopback: []int32{8080}}.add, webService, object("NetworkPolicy/deny", `spec: {policyTypes: [Ingress], ingress: [{from: [{podSelector: {}}]}]}`))},
	{name: "a NetworkPolicy names the Service's port, not the pod's", of: svcWeb, want: readyWith(Warning, PolicyShutsOff, atOnce), says: says("NetworkPolicy front", "8080/TCP"),
		given: given(web, webService, object("NetworkPolicy/front", `spec: {policyTypes: [Ingress], ingress: [{ports: [{port: 80}, {protocol: UDP}]}]}`))},
	{name: "one NetworkPolicy denies, and another allows", of: svcWeb, want: fine,
		given: given(web, webService, object("NetworkPolicy/deny", `spec: {policyTypes: [Ingress]}`),
			object("NetworkPolicy/front", `spec: {policyTypes: [Ingress], ingress: [{ports: [{port: 8000, endPort: 8080}]}]}`))},
	{name: "a connection that times out", of: svcWeb, given: given(app{ports: closed}.add, webService, failing(ErrTimeout, Connect)),
		want: readyWith(Info, NotChecked, atOnce), says: says("port 8080 of Deployment web", "no answer in time")},
}

func balancer(fields ...string) part {
	return both(web, webService, service("web", `type: LoadBalancer`), object(svcWeb, fields...))
}

func address(ip string) string { return `status: {loadBalancer: {ingress: [{ip: ` + ip + `}]}}` }

func ourRefusal(reason string) string {
	return `status: {conditions: [{type: wetdock.io/LoadBalancerReady, status: "False", reason: ` + reason + `, message: the pool is full}]}`
}

const internal = `metadata: {annotations: {service.beta.kubernetes.io/azure-load-balancer-internal: "true"}}`

var balancerScenes = []scene{
	{name: "has an address", of: svcWeb, given: given(balancer(address("203.0.113.5"))), want: fine},
	{name: "an address with no backend", of: svcWeb, given: given(balancer(address("203.0.113.5"), `spec: {selector: {app: wob}}`)),
		want: blocked(SelectorMatchesNothing, certain), says: says("behind the address 203.0.113.5")},
	{name: "wetdock says why", of: svcWeb, given: given(hostedByUs, balancer(ourRefusal("PoolExhausted"))),
		want: blocked(LoadBalancerPending, certain), says: says("the pool is full")},
	{name: "wetdock keeps trying", of: svcWeb, given: given(hostedByUs, balancer(ourRefusal("NotApplied"))), want: blocked(LoadBalancerPending, inAMinute)},
	{name: "wetdock's service is down", of: svcWeb, given: given(hostedByUs, balancer()), want: blocked(LoadBalancerPending, late), says: says("service runs")},
	{name: "nothing provides them", of: svcWeb, given: given(balancer()), want: blocked(LoadBalancerPending, soon)},
	{name: "a controller complains", of: svcWeb, given: given(balancer(), warning(svcWeb, "AllocationFailed", "no available IPs")),
		want: blocked(LoadBalancerPending, soon), says: says("no available IPs")},
	{name: "a class that nobody serves", of: svcWeb, given: given(balancer(`spec: {loadBalancerClass: example.test/own}`)),
		want: blocked(LoadBalancerClassUnserved, soon), says: says("example.test/own")},
	{name: "a class that serves another Service", of: svcWeb, want: progressingUntil(never),
		given: given(balancer(`spec: {loadBalancerClass: example.test/own}`), object("Service/other", `spec: {loadBalancerClass: example.test/own}`, address("10.0.0.1")))},
	{name: "a cloud takes minutes", of: svcWeb, given: given(onACloud, balancer()), want: progressingUntil(never), says: says("has no address")},
	{name: "internal, but public", of: svcWeb, given: given(balancer(internal, address("203.0.113.5"))),
		want: blocked(InternalButPublic, certain), says: says("azure-load-balancer-internal", "203.0.113.5")},
	{name: "internal, but wetdock has not heard", of: svcWeb, want: blocked(InternalButPublic, certain), says: says("has not acted"),
		given: given(hostedByUs, balancer(internal, address("10.1.2.3"),
			`status: {conditions: [{type: wetdock.io/LoadBalancerReady, status: "True", message: external load balancer at 10.1.2.3}]}`))},
	{name: "internal and private", of: svcWeb, given: given(balancer(internal, address("10.1.2.3"))), want: fine},
}

const ingFront = "Ingress/front"

func ingress(fields ...string) part {
	return both(web, webService, object(ingFront, `spec: {defaultBackend: {service: {name: web, port: {number: 80}}}}`), object(ingFront, fields...))
}

const (
	served = `status: {loadBalancer: {ingress: [{ip: 203.0.113.5}]}}`
	useTLS = `spec: {tls: [{secretName: front-tls}]}`
)

var ingressScenes = []scene{
	{name: "all is well", of: ingFront, given: given(ingress(served, useTLS), secret("front-tls")), want: fine},
	{name: "a missing Service", of: ingFront, given: given(ingress(`spec: {defaultBackend: {service: {name: wbe}}}`)),
		want: blocked(ServiceMissing, certain), says: says("did you mean web?")},
	{name: "the container's port, not the Service's", of: ingFront, given: given(ingress(served, `spec: {defaultBackend: {service: {port: {number: 8080}}}}`)),
		want: blocked(ServicePortMissing, certain), says: says("port 8080", "only: 80")},
	{name: "a missing TLS Secret", of: ingFront, given: given(ingress(served, useTLS)), want: blocked(SecretMissing, certain), says: says("front-tls")},
	{name: "a certificate is being issued", of: ingFront, given: given(ingress(served, useTLS), certificate("front-tls", "DoesNotExist")), want: progressingUntil(never)},
	{name: "one cause at the end of the chain", of: ingFront + " " + svcWeb + " " + depWeb,
		given: given(ingress(served), app{state: held("ErrImagePull", "not found")}.add), want: blocked(ImageUnavailable, certain),
		says: says("Ingress front: has the address 203.0.113.5, but cannot serve", "Service web: no ready endpoints", "Deployment web: 0 of 1 ready", "Pod web-0: ErrImagePull")},
	{name: "a class that does not exist", of: ingFront, given: given(ingress(`spec: {ingressClassName: ngnix}`), object("IngressClass/nginx")),
		want: blocked(IngressClassUnserved, soon), says: says("did you mean nginx?")},
	{name: "a class with no controller", of: ingFront, given: given(ingress(`spec: {ingressClassName: nginx}`), object("IngressClass/nginx")),
		want: blocked(IngressClassUnserved, inAMinute)},
	{name: "a controller that publishes no address", of: ingFront, want: readyWith(Warning, IngressPending, late),
		given: given(ingress(`spec: {ingressClassName: traefik}`), object("IngressClass/traefik"), app{name: "traefik", namespace: "edge"}.add)},
	{name: "its controller complains", of: ingFront, given: given(ingress(), warning(ingFront, "Sync", "bad annotation")), want: blocked(IngressPending, inAMinute)},
	{name: "a cloud's built-in Ingress has no class object", of: ingFront, given: given(onACloud, ingress()), want: progressingUntil(never)},
	{name: "nor has its named one", of: ingFront, given: given(onACloud, ingress(`metadata: {annotations: {kubernetes.io/ingress.class: gce}}`)), want: progressingUntil(never)},
}
