//go:build e2e && linux

package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/wire/rpc"
	"github.com/wetdock/wetdock/internal/wire/userapi"
	"github.com/wetdock/wetdock/test/rig"
)

func (w *tenancy) as(user string) rig.Tool {
	return w.management.With("--as", user, "-n", tenantProject)
}

func (w *tenancy) testIsolation(t *testing.T) {
	member, admin := w.as("member"), w.as("admin")
	admin.Run(t, "create", "secret", "generic", "private", "--from-literal=username=a", "--from-literal=password=cardamom")
	for patch, want := range map[string]string{
		`spec: {nodes: 1}`: "no quota of local nodes",
		`spec: {localMachines: {mounts: [{source: /etc, target: /mnt}]}}`:             "only the operator may add",
		`spec: {registries: [{host: r.example, credentialsSecret: web-kubeconfig}]}`:  "starts with pull-",
		`spec: {registries: [{host: r.example, credentialsSecret: pull-kubeconfig}]}`: "starts with pull-",
		`spec: {proxy: {url: "http://p.example", credentialsSecret: private}}`:        "starts with pull-",
		`spec: {extraAPIs: ["a/v1beta1 --token-auth-file=/etc/passwd"]}`:              "should match",
		`spec: {version: ../../etc}`:   "must be 1.32 or newer",
		`metadata: {finalizers: null}`: "only the operator may change",
		`metadata: {ownerReferences: [{apiVersion: v1, kind: Secret, name: a, uid: b}]}`: "only the operator may change",
		`metadata: {labels: {wetdock.io/cluster-id: abcdefghij}}`:                        "the service's own",
	} {
		assertFails(t, member.Try("patch", "cluster", "web", "--type=merge", "-p", patch), want)
	}
	assertFails(t, member.Try("scale", "cluster", "web", "--replicas=1"), "no quota of local nodes")
	assertEqual(t, "the id after a write to the status without its subresource",
		member.Run(t, "patch", "cluster", "web", "--type=merge", "-p", "status: {id: abcdefghij}", "-o", "jsonpath={.status.id}"),
		member.Run(t, "get", "cluster", "web", "-o", "jsonpath={.status.id}"))

	assertFails(t, member.WithInput("---\n{apiVersion: wetdock.io/v1, kind: Backup, metadata: {name: theirs}, spec: {cluster: web, importID: abcdefghij}}").
		Try("create", "--validate=false", "-f", "-"), "only the operator may take a file")
	w.laptops["member"].wetdock.Run(t, "firewall", "deny", "--from", "192.0.2.0/24", "--cluster", "web")

	// The answer to a deletion that leaves a finalizer is the whole Secret.
	assertFails(t, member.Try("delete", "secret", "web-kubeconfig", "--cascade=orphan"), "the service's own")
	assertFails(t, member.Try("delete", "secret", "private", "--cascade=orphan"), "only Secrets whose names start with pull-")
	assertFails(t, member.Try("create", "secret", "generic", "pull-next-kubeconfig"), "the service's own")
	assertFails(t, member.Try("create", "secret", "generic", "pull-big", "--from-literal=a="+strings.Repeat("x", 40000)), "32 KiB")
	assertFails(t, admin.WithInput(`{apiVersion: v1, kind: Secret, type: kubernetes.io/service-account-token,
metadata: {name: lasting, annotations: {kubernetes.io/service-account.name: default}}}`).Try("create", "--validate=false", "-f", "-"), "use the type Opaque")

	// A member still gives their nodes credentials, and changes them.
	file := clusterFile("web", "{registries: [{host: r.example, credentialsSecret: pull-r}]}") +
		"\n---\n{apiVersion: v1, kind: Secret, metadata: {name: pull-r}, stringData: %s}"
	up := func(data string) rig.Result {
		return w.laptops["member"].wetdock.WithInput(fmt.Sprintf(file, data)).Try("up", "-f", "-")
	}
	// As the first release wrote it.
	admin.Run(t, "create", "secret", "generic", "pull-r", "--field-manager=wetdock", "--from-literal=username=ann", "--from-literal=older=x")
	must(t, up("{username: ann, note: old}").Err)
	admin.Run(t, "patch", "secret", "pull-r", "-p", "stringData: {password: sesame}")
	must(t, up("{username: bob}").Err)
	assertFails(t, up("{username: eve, a: x, b: x, c: x}"), "at most 4 keys")
	assertEqual(t, "the keys, of which the file never set one", admin.Run(t, "get", "secret", "pull-r", "-o", eachSecretKey),
		"password=sesame,username=bob,")
	file = strings.Replace(file, "{name: pull-r}", "{name: private}", 1)
	assertFails(t, up("{username: eve}"), "only Secrets whose names start with pull-")

	// The route that validates a spec bypasses none of these rules, and reveals nothing about the host's files.
	c := w.endpointAs(t, w.laptops["member"].signInToken(t))
	for spec, want := range map[string]string{
		`{"localMachines": {"mounts": [{"source": "/absent", "target": "/mnt"}]}}`: "only the operator may add",
		`{"proxy": {"url": "http://p.example", "credentialsSecret": "private"}}`:   "starts with pull-",
		`{"version": "../../etc"}`: "must be 1.32 or newer",
		`{"featureGates": {"A=true --token-auth-file=/etc/passwd": true}}`:           "has no feature gate",
		`{"admissionPlugins": {"enable": ["AlwaysAdmit,ImagePolicyWebhook"]}}`:       "has no admission plugin",
		`{"registries": [{"host": "../../etc"}]}`:                                    "is no registry's name",
		`{"addons": {"dns": {"extraConfig": "` + strings.Repeat("x", 4<<20) + `"}}}`: "larger than its limit",
	} {
		req, err := rpc.NewRequest(t.Context(), "https://"+frontDoor, userapi.RouteCheck,
			json.RawMessage(`{"metadata": {"name": "next"}, "spec": `+spec+`}`), tenantProject)
		must(t, err)
		assertMatches(t, responseText(c, req), want)
	}
	for _, name := range []string{"system:masters", "System:kube-scheduler", "wetdock:service", "wetdock:token:default:ci", "ada "} {
		req, err := rpc.NewRequest(t.Context(), "https://"+frontDoor, userapi.RouteGrant, userapi.Member{Role: "admin"}, tenantProject, name)
		must(t, err)
		assertMatches(t, responseText(w.endpointAs(t, w.laptops["admin"].signInToken(t)), req), "cannot be a user name")
	}
	assertFails(t, w.Wetdock.Try("project", "create", "wetdock-system"), "the service's own")

	// The project "default" has no quota, for the operator's convenience. That must not give its members access to the host.
	w.Wetdock.Run(t, "project", "grant", "default", "guest", "--role", "admin")
	defer w.Wetdock.Run(t, "project", "revoke", "default", "guest")
	for patch, want := range map[string]string{`spec: {nodes: 9}`: "no quota of local nodes",
		`spec: {proxy: {url: "http://host.wetdock.internal:22"}}`: "open ports"} {
		assertFails(t, w.management.Try("--as=guest", "patch", "cluster", "dev", "--type=merge", "--dry-run=server", "-p", patch), want)
	}
}

// responseText returns the body of a successful response, or else the error's text.
func responseText(c *http.Client, req *http.Request) string {
	body, err := rpc.Open(c, req)
	if err != nil {
		return err.Error()
	}
	defer body.Close()
	text, _ := io.ReadAll(body) // A truncated body fails the comparison.
	return string(text)
}

func (w *tenancy) testQuotas(t *testing.T) {
	member, cli := w.as("member"), w.laptops["member"]
	w.Wetdock.Run(t, "project", "set", tenantProject, "--local-nodes", "1")
	member.Run(t, "scale", "cluster", "web", "--replicas=1", "--dry-run=server")
	assertFails(t, member.Try("scale", "cluster", "web", "--replicas=2"), "would pass its quota of local nodes, 1")
	assertFails(t, member.WithInput(clusterFile("big", "{nodes: 2}")).Try("create", "--validate=false", "-f", "-"),
		"would pass its quota of local nodes, 1")
	assertFails(t, cli.wetdock.WithInput(clusterFile("big", `{nodes: 1, proxy: {url: "http://host.wetdock.internal:22"}}`)).
		Try("up", "-f", "-"), "port 22 .* not granted")
	w.Wetdock.Run(t, "project", "set", tenantProject, "--local-nodes", "unset")
	assertFails(t, member.Try("scale", "cluster", "web", "--replicas=1"), "no quota of local nodes")

	// Some clusters of a burst may be stored before the API has counted the first. Still, only one of them is accepted.
	var burst []string
	for i := range 6 {
		burst = append(burst, fmt.Sprintf("{apiVersion: wetdock.io/v1, kind: Cluster, metadata: {name: burst-%d, labels: {burst: one}}, spec: {stopped: true}}", i))
	}
	member.WithInput("---\n"+strings.Join(burst, "\n---\n")).Try("create", "--validate=false", "-f", "-")
	eventually(t, func() error {
		accepted := 0
		for _, c := range rig.Get[v1.ClusterList](t, member, "get", "clusters").Items {
			if c.Status.Accepted != nil {
				accepted++
			} else if err := hasCondition(c.Status.Conditions, v1.ConditionAccepted, "False", "quota of clusters, 2"); err != nil {
				return err
			}
		}
		assertEqual(t, "accepted clusters", accepted, 2)
		return nil
	})
	assertFails(t, member.WithInput(clusterFile("third", "{}")).Try("create", "--validate=false", "-f", "-"), "quota of clusters, 2")
	assertFails(t, cli.wetdock.Try("cluster", "create", "third"), "^wetdock: the project store has reached its quota of clusters, 2")
	member.Run(t, "delete", "clusters", "-l", "burst")

	for _, name := range []string{"first", "second"} {
		cli.kubectl.Run(t, "create", "service", "loadbalancer", name, "--tcp=80")
	}
	eventually(t, func() error {
		return succeeded(cli.wetdock.Try("lb", "list"), `default/first .*\d+\.\d+\.\d+\.\d+`,
			`default/second .*quota of external addresses, 1`)
	})
	assertMatches(t, cli.wetdock.Run(t, "project", "show", tenantProject), `store +member +1/2 +0/0 +1/1 `)
}
