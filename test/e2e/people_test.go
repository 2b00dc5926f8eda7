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

// laptop is someone's own computer, which has only wetdock and kubectl.
type laptop struct {
	dir              string
	wetdock, kubectl rig.Tool
}

func newLaptop(t *testing.T, at *nstest.Host) laptop {
	t.Helper()
	dir := t.TempDir()
	env := rig.Tool{Argv: at.Command("env").Args, Env: []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + dir, "WETDOCK_HOME=" + filepath.Join(dir, "home"), "KUBECONFIG=" + filepath.Join(dir, "kubeconfig"),
	}}
	return laptop{dir, env.With(rig.Built(t, "bin/wetdock")), env.With(rig.Upstream(t, "kubectl"))}
}

// tenancy is the project store, with the cluster web and one person of each role, beside the project default with dev.
type tenancy struct {
	*host
	management rig.Tool
	people     map[string]laptop // by role, which is also the person's name
}

const tenantProject = "store"

// admit gives someone a role, if one is named, and signs their laptop in.
func (h *host) admit(t *testing.T, user, role string) laptop {
	t.Helper()
	if role != "" {
		h.Wetdock.Run(t, "project", "grant", tenantProject, user, "--role", role)
	}
	l := newLaptop(t, h.internet)
	// As it comes out of a mail.
	mentions(t, l.wetdock.WithInput("\ufeff "+h.Wetdock.Run(t, "invite", user)+"\r\n").Run(t, "login"), "Signed in as "+user)
	return l
}

// use puts the person's own kubeconfig for the cluster web in place, and returns it.
func (l laptop) use(t *testing.T) string {
	t.Helper()
	text := l.wetdock.Run(t, "cluster", "kubeconfig", "web")
	must(t, os.WriteFile(filepath.Join(l.dir, "kubeconfig"), []byte(text), 0o600))
	return text
}

func TestProjectsAndPeople(t *testing.T) {
	h := sharedHost(t)
	w := &tenancy{host: h, management: h.Management(t), people: map[string]laptop{}}
	h.Wetdock.Run(t, "project", "create", tenantProject, "--clusters", "2", "--external-addresses", "1")
	t.Cleanup(func() {
		w.management.Run(t, "delete", "clusters", "--all", "-n", tenantProject)
		w.management.Run(t, "delete", "project", tenantProject, "--ignore-not-found")
	})
	for _, role := range []string{"viewer", "member", "admin"} {
		w.people[role] = h.admit(t, role, role)
	}
	w.people["nobody"] = h.admit(t, "nobody", "")
	mentions(t, w.people["member"].wetdock.Run(t, "cluster", "create", "web"), "wetdock-store-web is the current context")

	awaitRevocation := w.revoke(t)
	t.Run("kubeconfigs", w.kubeconfigs)
	t.Run("a role that comes after the sign-in", w.lateRole)
	t.Run("every verb and resource", w.everyVerb)
	t.Run("every route", w.everyRoute)
	t.Run("walls", w.walls)
	t.Run("quotas", w.quotas)
	t.Run("invitations", w.invitations)
	t.Run("tokens for CI", w.robots)
	t.Run("provider", w.provider)
	t.Run("audit", w.audit)
	t.Run("revocation", awaitRevocation)
	t.Run("deletion", w.deletion)
}

func (w *tenancy) kubeconfigs(t *testing.T) {
	member, viewer := w.people["member"], w.people["viewer"]
	mentions(t, member.kubectl.Run(t, "auth", "whoami"), `Username +member\n`)
	member.kubectl.Run(t, "create", "secret", "generic", "recipe", "--from-literal=spice=cardamom")

	if text := viewer.use(t); matches(text, `key-data|token:|wetdock1\.`) == nil {
		t.Errorf("a personal kubeconfig holds a secret:\n%s", text)
	}
	eventually(t, func() error { return viewer.kubectl.Try("get", "nodes,pods,deployments", "-A").Err })
	refused(t, viewer.kubectl.Try("get", "secrets"), `User "viewer" cannot list`)
	refused(t, viewer.kubectl.Try("create", "configmap", "x"), `User "viewer" cannot create`)
	refused(t, viewer.wetdock.Try("cluster", "scale", "web", "--joined-nodes", "1"), "cannot patch")
	mentions(t, viewer.wetdock.Run(t, "project", "list"), `^NAME.*\nstore +viewer +1/2 .*$`)
	mentions(t, viewer.wetdock.Run(t, "pool", "list"), `default-external .* 0/\d+ .* store\n`)
	viewer.wetdock.Run(t, "firewall", "list")

	refused(t, member.wetdock.Try("cluster", "kubeconfig", "web", "--admin"), `cannot get resource "secrets"`)
	mentions(t, w.people["admin"].wetdock.Run(t, "cluster", "kubeconfig", "web", "--admin"), "client-key-data")

	// A pass opens the one plane that it was made for.
	pass := member.pass(t)
	for name, kubeconfig := range map[string]string{"dev": w.Wetdock.Run(t, "cluster", "kubeconfig", "dev"), "the management API": w.Wetdock.Run(t, "kubeconfig")} {
		same(t, "the answer of "+name+" to a pass for web", statusOf(withPass(t, kubeconfig, pass), "/api/v1/namespaces"), http.StatusUnauthorized)
	}
}

func (w *tenancy) lateRole(t *testing.T) {
	late := w.admit(t, "late", "").wetdock
	for _, grant := range [][2]string{{tenantProject, "web"}, {"default", "dev"}} {
		w.Wetdock.Run(t, "project", "grant", grant[0], "late", "--role", "viewer")
		defer w.Wetdock.Run(t, "project", "revoke", grant[0], "late")
		eventually(t, func() error { return printed(late.Try("cluster", "list"), `(?m)^`+grant[1]) })
	}
	late.Run(t, "project", "use", tenantProject)
	mentions(t, late.Run(t, "cluster", "list"), `(?m)^web`)
}

func (l laptop) pass(t *testing.T) string {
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

// withPass leads where a kubeconfig does, with only a pass to show.
func withPass(t *testing.T, kubeconfig, pass string) *rest.Config {
	t.Helper()
	config := rest.AnonymousClientConfig(restOf(t, kubeconfig))
	config.BearerToken = pass
	return config
}

// statusOf is zero if there is no answer.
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

// revoke shuts out a member who has kept a pass, and watches it while the other tests run.
func (w *tenancy) revoke(t *testing.T) (await func(*testing.T)) {
	leaver := w.admit(t, "leaver", "member")
	kept := withPass(t, leaver.use(t), leaver.pass(t))
	const path = "/api/v1/namespaces"
	same(t, "the answer to a member's pass", statusOf(kept, path), http.StatusOK)
	mentions(t, w.people["admin"].wetdock.Run(t, "project", "revoke", tenantProject, "leaver"), "within a minute", "admin kubeconfig", "wetdock cluster rotate")
	revoked, ended := time.Now(), make(chan error, 1)
	go func() {
		const promised, slack = time.Minute, 5 * time.Second
		for t.Context().Err() == nil {
			asked := time.Since(revoked)
			if code := statusOf(kept, path); code == http.StatusUnauthorized {
				break
			} else if asked > promised+slack {
				ended <- fmt.Errorf("%v after the revocation, a pass gets the answer %d", asked, code)
				break
			}
			time.Sleep(time.Second)
		}
		close(ended)
	}()
	refused(t, leaver.kubectl.Try("get", "namespaces"), `leaver may not get clusters/contents`)
	refused(t, leaver.wetdock.Try("cluster", "list"), `User "leaver" cannot list`)
	return func(t *testing.T) { must(t, <-ended) }
}

func (w *tenancy) audit(t *testing.T) {
	admin := w.people["admin"].wetdock
	service := admin.Run(t, "audit", "--lines", "10000")
	mentions(t, service, `member +create +clusters +web +201`, `admin +delete +projects/members +store +200 +leaver from 203\.0\.113\.`,
		`admin +get +secrets +web-kubeconfig +200`, `member +get +secrets +web-kubeconfig +403`)
	if err := matches(service, ` dev |invitation`); err == nil {
		t.Error("the project's log tells of what is not the project's")
	}
	mentions(t, admin.Run(t, "audit", "web", "--lines", "1000"), `member +create +secrets +default/recipe +201`, `viewer +list +secrets +default +403`)
	mentions(t, w.Wetdock.Run(t, "audit", "--all", "--user", "viewer", "--lines", "10000"), `viewer +create +signins .* 200 +invitation`)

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

func (w *tenancy) deletion(t *testing.T) {
	refused(t, w.Wetdock.Try("pool", "create", "stray", "--range", "198.18.77.0/30", "--grant", "absent"), `no project "absent"`)
	w.Wetdock.Run(t, "pool", "create", "stores", "--range", "198.18.77.0/30", "--grant", tenantProject)
	t.Cleanup(func() { w.Wetdock.Run(t, "pool", "delete", "stores") })
	robot := w.Wetdock.Run(t, "project", "token", tenantProject, "last")
	refused(t, w.Wetdock.Try("project", "delete", tenantProject), "still has 1 cluster")
	refused(t, w.management.Try("delete", "project", "default"), "cannot be deleted")

	// Through the API, it waits for the clusters and takes no new ones.
	w.management.Run(t, "delete", "project", tenantProject, "--wait=false")
	eventually(t, func() error {
		return printed(w.Wetdock.Try("project", "list"), "waiting until its clusters are deleted")
	})
	member := w.people["member"].wetdock
	refused(t, member.Try("cluster", "create", "late"), "is being deleted")
	w.Wetdock.Run(t, "cluster", "delete", "web", "--yes", "--project", tenantProject)
	w.management.Run(t, "wait", "project/"+tenantProject, "--for=delete", "--timeout=170s")

	w.Wetdock.Run(t, "project", "create", tenantProject)
	refused(t, member.Try("cluster", "list"), "cannot list")
	refused(t, newLaptop(t, w.internet).wetdock.WithInput(robot).Try("login"), "withdrawn")
	same(t, "who may use the pool", w.management.Run(t, "get", "addresspool", "stores", "-o", "jsonpath={.spec.projects[*]}"), "")
	if matches(w.Wetdock.Run(t, "audit", "--project", tenantProject), ` web `) == nil {
		t.Error("the new project reads the old one's audit log")
	}
	mentions(t, w.Wetdock.Run(t, "project", "delete", tenantProject), "is deleted")
}
