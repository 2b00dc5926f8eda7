//go:build e2e && linux

package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	authentication "k8s.io/client-go/pkg/apis/clientauthentication/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/yaml"

	"github.com/wetdock/wetdock/internal/linux/nstest"
	"github.com/wetdock/wetdock/test/rig"
)

// laptop is a user's own computer, which has only wetdock and kubectl.
type laptop struct {
	dir              string
	wetdock, kubectl rig.Tool
}

func newLaptop(t *testing.T, at *nstest.Host) laptop {
	t.Helper()
	dir := t.TempDir()
	env := rig.Tool{Argv: at.Command("env").Args, Env: []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + dir, "WETDOCK_HOME=" + filepath.Join(dir, "home"),
		"KUBECONFIG=" + filepath.Join(dir, "kubeconfig"),
	}}
	return laptop{dir, env.With(rig.Built(t, "bin/wetdock")), env.With(rig.Upstream(t, "kubectl"))}
}

// tenancy is the project "store", with the cluster "web" and one user of each role, beside the project "default" with "dev".
type tenancy struct {
	*host
	management rig.Tool
	laptops    map[string]laptop // by role, which is also the user's name
}

const tenantProject = "store"

// addUser grants a user a role, if one is given, and signs their laptop in.
func (h *host) addUser(t *testing.T, user, role string) laptop {
	t.Helper()
	if role != "" {
		h.Wetdock.Run(t, "project", "grant", tenantProject, user, "--role", role)
	}
	l := newLaptop(t, h.internet)
	// The invitation looks as if it was copied from an email.
	assertMatches(t, l.wetdock.WithInput("\ufeff "+h.Wetdock.Run(t, "invite", user)+"\r\n").Run(t, "login"), "Signed in as "+user)
	return l
}

// useKubeconfig writes the user's own kubeconfig for the cluster "web" to the laptop, and returns it.
func (l laptop) useKubeconfig(t *testing.T) string {
	t.Helper()
	text := l.wetdock.Run(t, "cluster", "kubeconfig", "web")
	must(t, os.WriteFile(filepath.Join(l.dir, "kubeconfig"), []byte(text), 0o600))
	return text
}

func TestProjectsAndPeople(t *testing.T) {
	h := sharedHost(t)
	w := &tenancy{host: h, management: h.Management(t), laptops: map[string]laptop{}}
	h.Wetdock.Run(t, "project", "create", tenantProject, "--clusters", "2", "--external-addresses", "1")
	t.Cleanup(func() {
		w.management.Run(t, "delete", "clusters", "--all", "-n", tenantProject)
		w.management.Run(t, "delete", "project", tenantProject, "--ignore-not-found")
	})
	for _, role := range []string{"viewer", "member", "admin"} {
		w.laptops[role] = h.addUser(t, role, role)
	}
	w.laptops["nobody"] = h.addUser(t, "nobody", "")
	assertMatches(t, w.laptops["member"].wetdock.Run(t, "cluster", "create", "web"), "wetdock-store-web is the current context")

	awaitRevocation := w.startRevocation(t)
	t.Run("kubeconfigs", w.testKubeconfigs)
	t.Run("a role that comes after the sign-in", w.testLateRole)
	t.Run("every verb and resource", w.testEveryVerb)
	t.Run("every route", w.testEveryRoute)
	t.Run("walls", w.testIsolation)
	t.Run("quotas", w.testQuotas)
	t.Run("invitations", w.testInvitations)
	t.Run("tokens for CI", w.testCITokens)
	t.Run("provider", w.testProvider)
	t.Run("audit", w.testAudit)
	t.Run("revocation", awaitRevocation)
	t.Run("deletion", w.testDeletion)
}

func (w *tenancy) testKubeconfigs(t *testing.T) {
	member, viewer := w.laptops["member"], w.laptops["viewer"]
	assertMatches(t, member.kubectl.Run(t, "auth", "whoami"), `Username +member\n`)
	member.kubectl.Run(t, "create", "secret", "generic", "recipe", "--from-literal=spice=cardamom")

	if text := viewer.useKubeconfig(t); matches(text, `key-data|token:|wetdock1\.`) == nil {
		t.Errorf("a personal kubeconfig holds a secret:\n%s", text)
	}
	eventually(t, func() error { return viewer.kubectl.Try("get", "nodes,pods,deployments", "-A").Err })
	assertFails(t, viewer.kubectl.Try("get", "secrets"), `User "viewer" cannot list`)
	assertFails(t, viewer.kubectl.Try("create", "configmap", "x"), `User "viewer" cannot create`)
	assertFails(t, viewer.wetdock.Try("cluster", "scale", "web", "--joined-nodes", "1"), "cannot patch")
	assertMatches(t, viewer.wetdock.Run(t, "project", "list"), `^NAME.*\nstore +viewer +1/2 .*$`)
	assertMatches(t, viewer.wetdock.Run(t, "pool", "list"), `default-external .* 0/\d+ .* store\n`)
	viewer.wetdock.Run(t, "firewall", "list")

	assertFails(t, member.wetdock.Try("cluster", "kubeconfig", "web", "--admin"), `cannot get resource "secrets"`)
	assertMatches(t, w.laptops["admin"].wetdock.Run(t, "cluster", "kubeconfig", "web", "--admin"), "client-key-data")

	// An access token is valid only for the plane that it was issued for.
	token := member.accessToken(t)
	for name, kubeconfig := range map[string]string{"dev": w.Wetdock.Run(t, "cluster", "kubeconfig", "dev"),
		"the management API": w.Wetdock.Run(t, "kubeconfig")} {
		assertEqual(t, "the answer of "+name+" to an access token for web",
			statusOf(withBearerToken(t, kubeconfig, token), "/api/v1/namespaces"), http.StatusUnauthorized)
	}
}

func (w *tenancy) testLateRole(t *testing.T) {
	late := w.addUser(t, "late", "").wetdock
	for _, grant := range [][2]string{{tenantProject, "web"}, {"default", "dev"}} {
		w.Wetdock.Run(t, "project", "grant", grant[0], "late", "--role", "viewer")
		defer w.Wetdock.Run(t, "project", "revoke", grant[0], "late")
		eventually(t, func() error { return succeeded(late.Try("cluster", "list"), `(?m)^`+grant[1]) })
	}
	late.Run(t, "project", "use", tenantProject)
	assertMatches(t, late.Run(t, "cluster", "list"), `(?m)^web`)
}

func (l laptop) accessToken(t *testing.T) string {
	t.Helper()
	var credential authentication.ExecCredential
	must(t, yaml.Unmarshal([]byte(l.wetdock.Run(t, "credential", "web")), &credential))
	return credential.Status.Token
}

func restOf(t *testing.T, kubeconfig string) *rest.Config {
	t.Helper()
	config, err := clientcmd.RESTConfigFromKubeConfig([]byte(kubeconfig))
	must(t, err)
	return config
}

// withBearerToken returns the kubeconfig's client configuration, with the token as its only credential.
func withBearerToken(t *testing.T, kubeconfig, token string) *rest.Config {
	t.Helper()
	config := rest.AnonymousClientConfig(restOf(t, kubeconfig))
	config.BearerToken = token
	return config
}

// statusOf returns the status code of a GET, or zero if there is no response.
func statusOf(config *rest.Config, path string) int {
	client, err := rest.HTTPClientFor(config)
	if err != nil {
		return 0
	}
	resp, err := client.Get(config.Host + path)
	if err != nil {
		return 0
	}
	defer resp.Body.Close()
	return resp.StatusCode
}

// startRevocation revokes a member who has kept an access token, and polls with that token while the other subtests run.
func (w *tenancy) startRevocation(t *testing.T) (await func(*testing.T)) {
	leaver := w.addUser(t, "leaver", "member")
	kept := withBearerToken(t, leaver.useKubeconfig(t), leaver.accessToken(t))
	const path = "/api/v1/namespaces"
	assertEqual(t, "the answer to a member's access token", statusOf(kept, path), http.StatusOK)
	assertMatches(t, w.laptops["admin"].wetdock.Run(t, "project", "revoke", tenantProject, "leaver"), "within a minute", "admin kubeconfig",
		"wetdock cluster rotate")
	revoked, ended := time.Now(), make(chan error, 1)
	go func() {
		const documented, margin = time.Minute, 5 * time.Second
		for t.Context().Err() == nil {
			asked := time.Since(revoked)
			if code := statusOf(kept, path); code == http.StatusUnauthorized {
				break
			} else if asked > documented+margin {
				ended <- fmt.Errorf("%v after the revocation, an access token gets the status %d", asked, code)
				break
			}
			time.Sleep(time.Second)
		}
		close(ended)
	}()
	assertFails(t, leaver.kubectl.Try("get", "namespaces"), `leaver may not get clusters/contents`)
	assertFails(t, leaver.wetdock.Try("cluster", "list"), `User "leaver" cannot list`)
	return func(t *testing.T) { must(t, <-ended) }
}

func (w *tenancy) testAudit(t *testing.T) {
	admin := w.laptops["admin"].wetdock
	service := admin.Run(t, "audit", "--lines", "10000")
	assertMatches(t, service, `member +create +clusters +web +201`, `admin +delete +projects/members +store +200 +leaver from 203\.0\.113\.`,
		`admin +get +secrets +web-kubeconfig +200`, `member +get +secrets +web-kubeconfig +403`)
	if err := matches(service, ` dev |invitation`); err == nil {
		t.Error("the project's audit log has entries from outside the project")
	}
	assertMatches(t, admin.Run(t, "audit", "web", "--lines", "1000"), `member +create +secrets +default/recipe +201`,
		`viewer +list +secrets +default +403`)
	assertMatches(t, w.Wetdock.Run(t, "audit", "--all", "--user", "viewer", "--lines", "10000"), `viewer +create +signins .* 200 +invitation`)

	files, err := filepath.Glob(filepath.Join(w.Home.PlaneData("*"), "audit*.log"))
	must(t, err)
	for _, file := range append(files, filepath.Join(w.Home.Logs(), "audit.log"), filepath.Join(w.Home.Logs(), "service.log")) {
		text, err := os.ReadFile(file)
		must(t, err)
		for _, secret := range []string{"cardamom", "Y2FyZGFtb20", "wetdock1.", "PRIVATE KEY", "eyJhbGci"} {
			if strings.Contains(string(text), secret) {
				t.Errorf("%s holds %q", file, secret)
			}
		}
	}
}

func (w *tenancy) testDeletion(t *testing.T) {
	assertFails(t, w.Wetdock.Try("pool", "create", "stray", "--range", "198.18.77.0/30", "--grant", "absent"), `no project "absent"`)
	w.Wetdock.Run(t, "pool", "create", "stores", "--range", "198.18.77.0/30", "--grant", tenantProject)
	t.Cleanup(func() { w.Wetdock.Run(t, "pool", "delete", "stores") })
	ciToken := w.Wetdock.Run(t, "project", "token", tenantProject, "last")
	assertFails(t, w.Wetdock.Try("project", "delete", tenantProject), "still has 1 cluster")
	assertFails(t, w.management.Try("delete", "project", "default"), "cannot be deleted")

	// Deleted through the API, the project waits for its clusters and accepts no new ones.
	w.management.Run(t, "delete", "project", tenantProject, "--wait=false")
	eventually(t, func() error {
		return succeeded(w.Wetdock.Try("project", "list"), "waiting until its clusters are deleted")
	})
	member := w.laptops["member"].wetdock
	assertFails(t, member.Try("cluster", "create", "late"), "is being deleted")
	w.Wetdock.Run(t, "cluster", "delete", "web", "--yes", "--project", tenantProject)
	w.management.Run(t, "wait", "project/"+tenantProject, "--for=delete", "--timeout=170s")

	w.Wetdock.Run(t, "project", "create", tenantProject)
	assertFails(t, member.Try("cluster", "list"), "cannot list")
	assertFails(t, newLaptop(t, w.internet).wetdock.WithInput(ciToken).Try("login"), "withdrawn")
	assertEqual(t, "who may use the pool", w.management.Run(t, "get", "addresspool", "stores", "-o", "jsonpath={.spec.projects[*]}"), "")
	if matches(w.Wetdock.Run(t, "audit", "--project", tenantProject), ` web `) == nil {
		t.Error("the new project reads the old one's audit log")
	}
	assertMatches(t, w.Wetdock.Run(t, "project", "delete", tenantProject), "is deleted")
}
