//go:build e2e && linux

package e2e

import (
	"context"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/installation"
	"github.com/wetdock/wetdock/test/rig"
)

func TestInstallationUpkeep(t *testing.T) {
	i := sharedInstallation(t)
	before := i.contents(t)
	o := i.newJoinedCluster(t, "kept", "--version", "1.33", "--replicas", "3")
	traces := []string{i.status(t, o.name).Status.ID, o.addressOf(t, "web")}

	t.Run("members are spread, limited and guarded", func(t *testing.T) {
		nodes := map[string]bool{}
		for _, p := range i.members(t, o.name) {
			nodes[p.Spec.NodeName] = true
			if r := p.Spec.Containers[0].Resources; r.Requests.Cpu().IsZero() || r.Requests.Memory().IsZero() || r.Limits.Memory().IsZero() {
				t.Errorf("%s has the resources %v", p.Name, r)
			}
		}
		assertEqual(t, "nodes with a member", len(nodes), 3)
		namespace := installation.PlaneNamespace(traces[0])
		assertEqual(t, "pod security",
			i.outerCluster.field(t, "namespace/"+namespace, `.metadata.labels.pod-security\.kubernetes\.io/enforce`), "restricted")
		eventually(t, func() error {
			return succeeded(i.hostCluster.Kubectl.Try("get", "pdb", "-n", namespace, "-o",
				"jsonpath={.items[*].status.disruptionsAllowed}"), "^1$")
		})
	})
	t.Run("image load", func(t *testing.T) {
		i.loadBusybox(t, o.name)
		o.startPods(t, pod("shell", "ann", busyboxImage))
		must(t, succeeded(o.exec("shell", "cat /mark"), "busybox"))
	})
	t.Run("Ready is Unknown while no service runs", i.testReadyUnknownWithoutService)
	for _, p := range i.hostCluster.Pods(t, installation.Service) { // The previous subtest has replaced these pods.
		before = append(before, "Pod "+p.Namespace+"/"+p.Name)
	}
	t.Run("the console", func(t *testing.T) {
		v := i.NewConsoleClient(t, "https://"+rig.FrontDoorEndpoint)
		v.Client.Transport.(*http.Transport).DialContext = i.net.Dial
		v.SignIn(t, i.Wetdock.Run(t, "console"))
		assertPage(t, "the clusters", v.Get(t, "/projects/default/clusters"), 200, "kept", "Ready")
		assertPage(t, "the cluster", v.Get(t, "/projects/default/clusters/kept"), 200, "ann", traces[1])
	})
	t.Run("what only one host can do is refused", func(t *testing.T) {
		assertFails(t, i.Wetdock.Try("pool", "create", "far", "--range", "192.0.2.1-192.0.2.9"), "in no network of the edges")
		assertFails(t, i.Wetdock.Try("pool", "create", "own", "--range", "192.168.50.11-192.168.50.13"), "only addresses of the edges' nodes")
	})
	t.Run("a support bundle", func(t *testing.T) {
		// The current context may be that of an earlier test's cluster, which is gone.
		file := filepath.Join(t.TempDir(), "bundle.tar.gz")
		r := i.Wetdock.Try("doctor", "--context", "wetdock-"+o.name, "--bundle="+file)
		must(t, succeeded(r, "Wrote"))
		if strings.Contains(r.Stderr, "could not be collected") {
			t.Error(r.Stderr, i.Env.Run(t, "tar", "-xzOf", file, "wetdock-bundle/bundle.json"))
		}
	})
	t.Run("upgrade", func(t *testing.T) {
		defer i.explainOutage(t, o)
		defer o.callAPI(t)()
		defer keepCalling(t, "the load balancer", func(context.Context) error { return get(i.net, o.url, "Hello from web") })()
		i.Wetdock.Run(t, "cluster", "upgrade", o.name, "--version", "1.34", "--no-wait")
		o.awaitOperation(t, `^upgrade.*\|(Succeeded|Failed|Halted)\|`)
		assertEqual(t, "the outcome", i.status(t, o.name).Status.Operations[0].Outcome, v1.OutcomeSucceeded)
		assertMatches(t, o.kubectl.Run(t, "version"), `Server Version: v1\.34\.`)
		assertMatches(t, o.kubelets(t), `ann +v1\.34`)
	})
	t.Run("rotation", func(t *testing.T) {
		o.kubectl.Run(t, "create", "secret", "generic", "kept", "--from-literal=word=sesame")
		old := o.kubectl
		i.Wetdock.Run(t, "cluster", "rotate", o.name, "--now")
		o.kubectl = i.Cluster(t, o.name)
		assertFails(t, old.Try("get", "--raw=/api"), "logged in")
		assertEqual(t, "a Secret", o.kubectl.Run(t, "get", "secret/kept", "-o", "go-template={{base64decode .data.word}}"), "sesame")
		o.awaitWorking(t)
	})
	t.Run("restore into three members", func(t *testing.T) {
		i.Wetdock.Run(t, "backup", "create", o.name, "--name", "three")
		o.kubectl.Run(t, "create", "configmap", "later")
		i.Wetdock.Run(t, "backup", "restore", "three", "--yes")
		i.awaitPods(t, 3)
		i.awaitReady(t, o.name)
		assertFails(t, o.kubectl.Try("get", "configmap/later"), "NotFound")
		o.awaitWorking(t)
	})
	t.Run("stop and start", func(t *testing.T) {
		o.kubectl.Run(t, "create", "configmap", "before-the-stop")
		i.Wetdock.Run(t, "cluster", "stop", o.name)
		i.awaitPods(t, 0)
		i.assertClosed(t, o.url)
		must(t, succeeded(i.Wetdock.Try("backup", "create", o.name, "--name", "stopped"), "is stored"))
		i.awaitPods(t, 0)
		i.Wetdock.Run(t, "cluster", "start", o.name)
		o.kubectl.Run(t, "get", "configmap/before-the-stop")
		o.awaitWorking(t)
	})
	t.Run("restore while stopped", func(t *testing.T) {
		i.Wetdock.Run(t, "cluster", "stop", o.name)
		i.Wetdock.Run(t, "backup", "restore", "three", "--yes")
		i.awaitPods(t, 0)
		i.Wetdock.Run(t, "cluster", "start", o.name)
		assertFails(t, o.kubectl.Try("get", "configmap/before-the-stop"), "NotFound")
		i.awaitPods(t, 3)
		o.awaitWorking(t)
	})
	t.Run("gc", func(t *testing.T) {
		assertMatches(t, i.Wetdock.Try("gc").Stderr, "Nothing is left over")
		owner := i.outerCluster.field(t, "namespace/"+installation.PlaneNamespace(traces[0]), `.metadata.labels.wetdock\.io/service`)
		stray := installation.PlaneNamespace("leftoveraa")
		i.outerCluster.apply(t, "{apiVersion: v1, kind: Namespace, metadata: {name: %s, labels: {%s: %s, %s: leftoveraa}}}", stray,
			installation.OwnerLabel, owner, installation.PlaneLabel)
		i.Wetdock.Run(t, "gc", "--yes") // The service may have been quicker.
		i.outerCluster.kubectl.Run(t, "wait", "namespace/"+stray, "--for=delete", "--timeout=90s")
		o.awaitWorking(t)
	})

	o.management.Run(t, "delete", "backups", "--all", "--timeout=60s")
	i.Wetdock.Run(t, "cluster", "delete", o.name, "--yes")
	i.awaitNoLeftovers(t, before, traces)
}

func TestInstallationProjects(t *testing.T) {
	i := sharedInstallation(t)
	management := i.Management(t)
	i.Wetdock.Run(t, "project", "create", tenantProject, "--clusters", "1")
	t.Cleanup(func() {
		management.Run(t, "delete", "clusters", "--all", "-n", tenantProject)
		management.Run(t, "delete", "project", tenantProject)
	})
	assertFails(t, i.hostCluster.Kubectl.Try("delete", "namespace", tenantProject), "wetdock project delete "+tenantProject)
	member, viewer := i.addUser(t, "member", "member"), i.addUser(t, "viewer", "viewer")
	member.wetdock.Run(t, "cluster", "create", "web")
	assertMatches(t, member.kubectl.Run(t, "auth", "whoami"), `Username +member\n`)
	assertFails(t, member.wetdock.Try("cluster", "create", "second"), "quota of clusters, 1")
	assertFails(t, viewer.wetdock.Try("cluster", "scale", "web", "--joined-nodes", "1"), "cannot patch")

	everyone := map[string]laptop{"nobody": i.addUser(t, "nobody", ""), "viewer": viewer, "member": member,
		"admin": i.addUser(t, "admin", "admin")}
	t.Run("every verb", (&tenancy{host: i.host, management: management, laptops: everyone}).testEveryVerb)

	// The management API is the host cluster's, of which a member gets nothing more than on one host.
	theirs := member.kubectl.With("--kubeconfig", i.WriteFile(t, member.wetdock.Run(t, "kubeconfig")))
	must(t, succeeded(theirs.Try("get", "clusters", "-n", tenantProject), "web"))
	for _, args := range [][]string{
		{"get", "clusters", "-n", v1.DefaultProject},
		{"get", "secrets", "-n", installation.Namespace},
		{"get", "--raw", "/api/v1/nodes"},
		{"get", "--raw", fmt.Sprintf("/api/v1/namespaces/%s/pods", tenantProject)},
	} {
		assertFails(t, theirs.Try(args...), "Forbidden|NotFound")
	}
}
