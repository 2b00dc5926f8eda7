//go:build e2e && linux

package e2e

import (
	"html"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/wetdock/wetdock/internal/service/console"
	"github.com/wetdock/wetdock/internal/wire/users"
	"github.com/wetdock/wetdock/test/rig"
)

const (
	inProject = " /projects/{project}/"
	inCluster = inProject + "clusters/{cluster}"
)

// consoleRoutes lists the lowest role that may use each route, and the status that this role gets for a harmless form.
var consoleRoutes = map[string]struct {
	minRole users.Role // empty outside projects
	form    string
	status  int
}{
	"/":                     {status: 404},
	"GET /static/{file}":    {status: 200},
	"GET /sign-in":          {status: 200},
	"POST /sign-in":         {},
	"GET /sign-in/provider": {},
	"GET /sign-in/callback": {},
	"POST /sign-out":        {},
	"GET /{$}":              {status: 303},

	"GET" + inProject + "clusters":                 {users.Viewer, "", 200},
	"GET" + inProject + "load-balancers":           {users.Viewer, "", 200},
	"GET" + inProject + "pools":                    {users.Viewer, "", 200},
	"GET" + inProject + "operations":               {users.Viewer, "", 200},
	"GET" + inProject + "backups":                  {users.Viewer, "", 200},
	"GET" + inProject + "new-cluster":              {users.Member, "", 200},
	"POST" + inProject + "new-cluster":             {users.Member, "name=own&nodes=0", 409},
	"GET" + inProject + "backups/{backup}/delete":  {users.Member, "", 200},
	"POST" + inProject + "backups/{backup}/delete": {users.Member, "confirm=no", 422},

	"GET" + inCluster:                              {users.Viewer, "", 200},
	"GET" + inCluster + "/nodes":                   {users.Viewer, "", 200},
	"GET" + inCluster + "/logs":                    {users.Viewer, "", 200},
	"GET" + inCluster + "/backups":                 {users.Viewer, "", 200},
	"GET" + inCluster + "/connect":                 {users.Viewer, "", 200},
	"GET" + inCluster + "/operations":              {users.Viewer, "", 200},
	"POST" + inCluster + "/kubeconfig":             {users.Viewer, "", 200},
	"POST" + inCluster + "/scale":                  {users.Member, "nodes=0", 303},
	"POST" + inCluster + "/join":                   {users.Member, "", 200},
	"POST" + inCluster + "/backups":                {users.Member, "name=kept", 409},
	"GET" + inCluster + "/operations/{operation}":  {users.Member, "", 200},
	"POST" + inCluster + "/operations/{operation}": {users.Member, "", 303},
	"POST" + inCluster + "/protection":             {users.Member, "protect=off", 303},
	"GET" + inCluster + "/delete":                  {users.Member, "", 200},
	"POST" + inCluster + "/delete":                 {users.Member, "confirm=no", 422},
	"POST" + inCluster + "/admin-kubeconfig":       {users.Admin, "", 200},
}

// signIn accepts an invitation as the user, and opens the link that wetdock console prints for them.
func (h *host) signIn(t *testing.T, name string) *rig.ConsoleClient {
	t.Helper()
	l := newLaptop(t, h.net)
	l.wetdock.WithInput(h.Wetdock.Run(t, "invite", name)).Run(t, "login")
	return h.NewConsoleClient(t, consoleOrigin).SignIn(t, l.wetdock.Run(t, "console"))
}

func assertPage(t testing.TB, what string, page rig.Page, status int, patterns ...string) {
	t.Helper()
	_, main, _ := strings.Cut(page.Text, "<main")
	if page.Status != status {
		t.Errorf("%s: got %d, want %d\n%s", what, page.Status, status, main)
	} else if err := matches(page.Header.Get("Location")+main, patterns...); err != nil {
		t.Errorf("%s: %v", what, err)
	}
}

func TestConsoleRoles(t *testing.T) {
	assertEqual(t, "the console's routes", slices.Sorted(slices.Values(console.Routes())), slices.Sorted(maps.Keys(consoleRoutes)))
	h := sharedHost(t)
	const project = "console"
	h.Wetdock.Run(t, "project", "create", project)
	t.Cleanup(func() {
		h.Management(t).Run(t, "delete", "--namespace", project, "clusters,backups", "--all")
		h.Management(t).Run(t, "delete", "project", project, "--wait=false")
	})
	clients := map[users.Role]*rig.ConsoleClient{}
	for _, role := range users.Roles {
		h.Wetdock.Run(t, "project", "grant", project, "<i>"+string(role), "--role", string(role))
		clients[role] = h.signIn(t, "<i>"+string(role))
	}
	member, own := clients[users.Member], "/projects/"+project+"/clusters/own"
	assertPage(t, "local nodes without a quota", member.Post(t, "/projects/"+project+"/new-cluster", "name=own&nodes=1"), 403,
		`value="own"`, `id="nodes"[^>]*aria-invalid`)
	assertPage(t, "a wrong schedule", member.Post(t, "/projects/"+project+"/new-cluster", "name=own&nodes=0&schedule=nightly"), 422,
		`id="schedule"[^>]*aria-invalid`)
	assertPage(t, "a wrong range", member.Post(t, "/projects/"+project+"/new-cluster", "name=own&nodes=0&sources=office"), 422,
		`id="sources"[^>]*aria-invalid`)
	assertPage(t, "create", member.Post(t, "/projects/"+project+"/new-cluster", "name=own&nodes=0&release=1.33"), 303)
	awaitPage(t, member, own, `id="state".*Ready<`)
	assertPage(t, "back up", member.Post(t, own+"/backups", "name=kept"), 303)
	awaitPage(t, member, own+"/backups", `\?backup=kept`)

	h.Wetdock.Run(t, "project", "grant", project, "former", "--role", "admin")
	anonymous, roleless := h.NewConsoleClient(t, consoleOrigin), h.signIn(t, "former")
	assertPage(t, "before a revocation", roleless.Get(t, own), 200)
	h.Wetdock.Run(t, "project", "revoke", project, "former")
	for pattern, route := range consoleRoutes {
		method, path, ok := strings.Cut(pattern, " ")
		if !ok {
			method = http.MethodGet
			path = "/nowhere"
		}
		at := func(project, cluster string) string {
			return strings.NewReplacer("{project}", project, "{cluster}", cluster, "{backup}", "kept", "{operation}", "start",
				"{file}", "live.js", "{$}", "").Replace(path)
		}
		request := func(v *rig.ConsoleClient, project, cluster string) rig.Page {
			if method == http.MethodPost {
				return v.Post(t, at(project, cluster), route.form)
			}
			return v.Get(t, at(project, cluster))
		}
		if method == http.MethodPost {
			admin := clients[users.Admin]
			assertPage(t, pattern+" from another site", admin.Send(t, method, at(project, "own"), url.Values{"csrf": {admin.CSRF}},
				"Sec-Fetch-Site: same-site"), 403, "another site")
			if path != "/sign-in" {
				assertPage(t, pattern+" with another's token", admin.Send(t, method, at(project, "own"), url.Values{"csrf": {member.CSRF}}),
					403, "another sign-in")
			}
		}
		if route.status == 0 {
			continue // The sign-in tests cover these routes.
		}
		if route.minRole != "" {
			assertPage(t, pattern+" for an unauthenticated client", request(anonymous, project, "own"), 303, "^/sign-in")
			assertPage(t, pattern+" without a role", request(roleless, project, "own"), 403, "may not")
		}
		for role, v := range clients {
			what, page := pattern+" for a "+string(role), request(v, project, "own")
			if role.Covers(route.minRole) {
				assertPage(t, what, page, route.status)
			} else {
				assertPage(t, what, page, 403, "may not")
			}
			assertOnlyAllowedLinks(t, what, page, role)
			for _, other := range []string{"default", "wetdock-system", "absent"} {
				if route.minRole != "" {
					assertPage(t, what+" in "+other, request(v, other, "dev"), 403, "may not")
				}
			}
		}
	}

	assertPage(t, "protect", member.Post(t, own+"/protection", "protect=on"), 303)
	uid := h.Management(t).Run(t, "get", "--namespace", project, "cluster/own", "-o", "jsonpath={.metadata.uid}")
	assertPage(t, "delete what is protected", member.Post(t, own+"/delete", "confirm=own&uid="+uid), 403, "protected from deletion")
	assertPage(t, "lift the protection", member.Post(t, own+"/protection", "protect=off"), 303)
	assertPage(t, "delete from an earlier cluster's page", member.Post(t, own+"/delete", "confirm=own&uid=earlier"), 409,
		"Another cluster has this name")
	assertMatches(t, member.Post(t, own+"/kubeconfig", "").Text, "command: wetdock")
	assertPage(t, "restore without the name", member.Post(t, own+"/operations/restore", "backup=kept"), 422, "Type the name, own,",
		`name="backup" value="kept"`)
	assertPage(t, "restore from an earlier backup's page", member.Post(t, own+"/operations/restore", "backup=kept&confirm=own&uid=earlier"),
		422, "Another backup has this name")
	assertPage(t, "delete from an earlier backup's page",
		member.Post(t, "/projects/"+project+"/backups/kept/delete", "confirm=kept&uid=earlier"), 409, "Another backup has this name")
	assertPage(t, "the plan of an upgrade", member.Get(t, own+"/operations/upgrade"), 200, `Upgrade from 1\.33\.\d+ to 1\.34`, "Checks")
	if *whole {
		assertPage(t, "upgrade", member.Post(t, own+"/operations/upgrade", "version=1.34"), 303)
		awaitPage(t, member, own, `(?s)id="progress".*<li class="good">.*Backup</b>`)
		awaitPage(t, member, own, `id="state".*Ready<`, `Succeeded.*Upgrade from`)
	}
	assertPage(t, "stop", member.Post(t, own+"/operations/stop", ""), 303)
	awaitPage(t, member, own, `id="state".*Stopped<`, `Succeeded.*&lt;i&gt;member`)

	assertPage(t, "the first page without a role", roleless.Get(t, "/"), 200, "No project yet")
	h.Wetdock.Run(t, "logout", "former")
	eventually(t, func() error { return matches(roleless.Get(t, "/").Header.Get("Location"), "^/sign-in") })
	job := newLaptop(t, h.net).wetdock
	job.WithInput(h.Wetdock.Run(t, "project", "token", project, "job", "--role", "viewer")).Run(t, "login")
	assertFails(t, job.Try("console"), "the console is for people")
}

func awaitPage(t testing.TB, v *rig.ConsoleClient, path string, patterns ...string) {
	t.Helper()
	eventually(t, func() error { return matches(v.Get(t, path).Text, patterns...) })
}

var linkPattern = regexp.MustCompile(`(href|action)="(/[^"#]*)`)

func assertOnlyAllowedLinks(t testing.TB, what string, page rig.Page, role users.Role) {
	t.Helper()
	routes := http.NewServeMux()
	for pattern := range consoleRoutes {
		routes.Handle(pattern, http.NotFoundHandler())
	}
	for _, found := range linkPattern.FindAllStringSubmatch(page.Text, -1) {
		method := map[string]string{"href": http.MethodGet, "action": http.MethodPost}[found[1]]
		_, pattern := routes.Handler(httptest.NewRequest(method, html.UnescapeString(found[2]), nil))
		if pattern == "/" || !role.Covers(consoleRoutes[pattern].minRole) || strings.HasPrefix(found[2], "/projects/default") {
			t.Errorf("%s offers %s %s", what, method, found[2])
		}
	}
	if page.Header.Get("Content-Type") != "application/yaml" && strings.Contains(page.Text, "<i>") {
		t.Errorf("%s has the user's name as markup", what)
	}
}
