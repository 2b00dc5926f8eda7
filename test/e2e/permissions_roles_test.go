//go:build e2e && linux

package e2e

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"

	"github.com/wetdock/wetdock/internal/cli/client"
	"github.com/wetdock/wetdock/internal/service/endpoint"
	"github.com/wetdock/wetdock/internal/wire"
	"github.com/wetdock/wetdock/internal/wire/agentapi"
	"github.com/wetdock/wetdock/internal/wire/userapi"
	"github.com/wetdock/wetdock/test/rig"
)

// ranks are the roles in ascending order. The user "nobody" is signed in, but has no role.
var ranks = []string{"nobody", "viewer", "member", "admin", "operator"}

func hasRank(role, minRank string) bool {
	return slices.Index(ranks, role) >= slices.Index(ranks, minRank)
}

const readVerbs, writeVerbs = "get list watch", "create update patch delete"

// verbsOf lists the verbs that each rank adds, in its own project. Everything else is for the operator only. Each of
// wetdock's resources needs an entry, even an empty one.
var verbsOf = map[string]map[string]string{
	"wetdock.io/clusters":             {"viewer": readVerbs, "member": writeVerbs},
	"wetdock.io/clusters/scale":       {"viewer": "get", "member": "update patch"},
	"wetdock.io/clusters/status":      {"viewer": "get"},
	"wetdock.io/machines":             {"viewer": readVerbs, "member": "delete"},
	"wetdock.io/machines/status":      {},
	"wetdock.io/nodepools":            {"viewer": readVerbs},
	"wetdock.io/nodepools/status":     {},
	"wetdock.io/loadbalancers":        {"viewer": readVerbs},
	"wetdock.io/loadbalancers/status": {},
	"wetdock.io/firewallrules":        {"viewer": readVerbs, "member": writeVerbs},
	"wetdock.io/backups":              {"viewer": readVerbs, "member": "create delete"},
	"wetdock.io/backups/status":       {},
	"wetdock.io/addresspools":         {},
	"wetdock.io/addresspools/status":  {},
	"wetdock.io/projects":             {},
	"wetdock.io/projects/status":      {},
	"wetdock.io/removals":             {},
	"wetdock.io/volumes":              {"viewer": readVerbs, "member": "delete"},

	"secrets":              {"member": "create update delete", "admin": readVerbs + " patch"},
	"namespaces":           {"viewer": "get"},
	"events":               {"viewer": readVerbs},
	"events.k8s.io/events": {"viewer": readVerbs},
}

// accessCheck is one request, and the lowest rank that may make it.
type accessCheck struct{ method, path, minRank string }

// accessChecksOf covers every verb of a resource: in the user's project, in another project, in the system namespace,
// and across all namespaces.
func accessChecksOf(groupVersion string, r metav1.APIResource) (all []accessCheck) {
	prefix, group := "/api/v1", ""
	if name, _, ok := strings.Cut(groupVersion, "/"); ok {
		prefix = "/apis/" + groupVersion
		group = name
	}
	resource, sub, _ := strings.Cut(r.Name, "/")
	for _, verb := range r.Verbs {
		for _, project := range []string{tenantProject, "default", "wetdock-system", ""} {
			named := sub != "" || !slices.Contains([]string{"list", "watch", "create", "deletecollection"}, verb)
			at, inProject := path.Join(prefix, resource), r.Namespaced || resource == "namespaces" && named
			switch {
			case r.Namespaced && project != "":
				at = path.Join(prefix, "namespaces", project, resource)
				if named {
					at = path.Join(at, "absent", sub)
				}
			case !r.Namespaced && named && project != "":
				at = path.Join(at, project, sub)
			case named || project != "" || r.Namespaced && verb != "list" && verb != "watch":
				continue
			}
			minRank := "operator"
			for rank, verbs := range verbsOf[path.Join(group, r.Name)] {
				if inProject && project == tenantProject && slices.Contains(strings.Fields(verbs), verb) {
					minRank = rank
				}
			}
			if strings.HasPrefix(resource, "selfsubject") {
				minRank = "nobody"
			}
			method := map[string]string{"create": "POST", "update": "PUT", "patch": "PATCH", "delete": "DELETE",
				"deletecollection": "DELETE"}[verb]
			all = append(all, accessCheck{cmp.Or(method, "GET"),
				at + cmp.Or(map[string]string{"watch": "?watch=true"}[verb], "?dryRun=All"), minRank})
		}
	}
	return all
}

// malformedBody is a body that nothing accepts, so that a request that is allowed changes nothing.
const malformedBody = "{"

func doRequest(c *http.Client, method, url, content string) (code int, refusal string, err error) {
	req, err := http.NewRequest(method, url, strings.NewReader(content))
	if err != nil {
		return 0, "", err
	}
	resp, err := c.Do(req)
	if err != nil {
		return 0, "", err
	}
	defer resp.Body.Close()
	var body []byte
	if resp.StatusCode >= http.StatusBadRequest {
		body, err = io.ReadAll(resp.Body)
	}
	return resp.StatusCode, string(body), err
}

// managementOf returns a user's client configuration for the management API, which dials from the host's network.
func (w *tenancy) managementOf(t *testing.T, wetdock rig.Tool) *rest.Config {
	config := restOf(t, wetdock.Run(t, "kubeconfig"))
	config.Dial = w.net.Dial
	if config.ExecProvider != nil {
		plugin := config.ExecProvider
		plugin.Command, plugin.Args = "nsenter", append([]string{"--net=" + w.net.Path(), plugin.Command}, plugin.Args...)
	}
	return config
}

// testEveryVerb makes real requests, each with the kubeconfig that wetdock gives that user.
func (w *tenancy) testEveryVerb(t *testing.T) {
	_, lists, err := discovery.NewDiscoveryClientForConfigOrDie(w.managementOf(t, w.Wetdock)).ServerGroupsAndResources()
	must(t, err)
	var checks []accessCheck
	served := 0
	for _, list := range lists {
		group, _ := path.Split(list.GroupVersion)
		for _, r := range list.APIResources {
			if _, known := verbsOf[group+r.Name]; known {
				served++
			} else if group == "wetdock.io/" {
				t.Errorf("the table does not say who may use %s", r.Name)
			}
			checks = append(checks, accessChecksOf(list.GroupVersion, r)...)
		}
	}
	assertEqual(t, "the table's resources that the API serves", served, len(verbsOf))
	t.Logf("%d requests by each of %d users", len(checks), len(w.laptops))
	var workers sync.WaitGroup
	defer workers.Wait()
	for role, l := range w.laptops {
		config := w.managementOf(t, l.wetdock)
		c, err := rest.HTTPClientFor(config)
		must(t, err)
		workers.Go(func() {
			for _, try := range checks {
				code, refusal, err := doRequest(c, try.method, config.Host+try.path, malformedBody)
				denied := code == http.StatusForbidden && strings.Contains(refusal, fmt.Sprintf(`User \"%s\" cannot `, role))
				if err != nil || code == http.StatusUnauthorized || denied == hasRank(role, try.minRank) {
					t.Errorf("%s: %s %s is for %s, and gets %d %s %v", role, try.method, try.path, try.minRank, code, refusal, err)
				}
			}
		})
	}
}

// routesOf lists each route under the lowest rank that may call it, or else under the kind of client that it is for.
var routesOf = map[string][]string{
	"unauthenticated": {userapi.RouteVersion, userapi.RouteHealth, userapi.RouteReady, userapi.RouteSignIn, userapi.RouteBeginOIDC,
		userapi.RouteFinishOIDC},
	"machines": {
		agentapi.RouteOffer, agentapi.RouteJoin, agentapi.RouteBinary, agentapi.RouteRenew, agentapi.RouteConfig, agentapi.RouteReport,
		agentapi.RouteReadiness,
		agentapi.RouteCertificates, agentapi.RouteImage, agentapi.RouteLeave, agentapi.RouteWipeStarted, agentapi.RouteWipeDone,
	},
	"nobody": {userapi.RouteProjects, userapi.RouteAccessToken, userapi.RouteConsoleLink, userapi.RouteSignOut},
	"viewer": {
		userapi.RouteLogs, userapi.RouteMetrics, userapi.RouteBalancers, userapi.RouteVersions, userapi.RouteMembers, userapi.RoutePools,
		userapi.RouteKubeconfig, userapi.RouteClusterAccessToken,
	},
	"member": {
		userapi.RouteCheck, userapi.RouteLoadImage, userapi.RouteCreateToken, userapi.RouteListTokens, userapi.RouteRevokeToken,
		userapi.RouteOperate,
		userapi.RouteDropNode, userapi.RouteApplySecret, userapi.RouteVerifyBackup,
	},
	"admin": {userapi.RouteGrant, userapi.RouteRevoke, userapi.RouteCreateRobot, userapi.RouteAudit, userapi.RouteClusterAudit},
	"operator": {
		userapi.RouteGC, userapi.RouteServiceMetrics, userapi.RouteInvite, userapi.RouteSignOutUser, userapi.RouteSetProvider,
		userapi.RouteProvider, userapi.RouteRemoveProvider,
		userapi.RouteServiceLogs, userapi.RouteWholeAudit, userapi.RouteBackupSettings, userapi.RouteChangeBackups,
		userapi.RouteImportBackups, userapi.RouteBackupKeys,
		userapi.RouteServiceProfile,
	},
}

// endpointAs returns a client for the service's endpoint with a bearer token, which may be empty.
func (w *tenancy) endpointAs(t *testing.T, bearer string) *http.Client {
	t.Helper()
	config := withBearerToken(t, w.Wetdock.Run(t, "kubeconfig"), bearer)
	config.ServerName = wire.ServiceName
	c, err := rest.HTTPClientFor(config)
	must(t, err)
	return c
}

func (l laptop) signInToken(t *testing.T) string {
	t.Helper()
	config, err := client.ReadConfig(filepath.Join(l.dir, "home", "client.kubeconfig"))
	must(t, err)
	return config.Login.Token
}

func (w *tenancy) testEveryRoute(t *testing.T) {
	// An access token is for an API server, and an invitation is for signing in. Neither is accepted here.
	callers := map[string]*http.Client{
		"an unauthenticated client": w.endpointAs(t, ""), "an access token": w.endpointAs(t, w.laptops["admin"].accessToken(t)),
		"an invitation": w.endpointAs(t, w.Wetdock.Run(t, "invite", "admin")),
	}
	for role, l := range w.laptops {
		callers[role] = w.endpointAs(t, l.signInToken(t))
	}
	for _, route := range endpoint.Routes() {
		minRank := ""
		for rank, routes := range routesOf {
			if slices.Contains(routes, route) {
				minRank = rank
			}
		}
		if minRank == "" {
			t.Errorf("the table does not say who may call %s", route)
		}
		for who, c := range callers {
			signedIn := slices.Contains(ranks, who)
			if minRank == "unauthenticated" || minRank == "" || route == userapi.RouteSignOut && signedIn {
				continue // The tests of signing in and out call these.
			}
			for project, cluster := range map[string]string{tenantProject: "web", "default": "dev"} {
				method, at, _ := strings.Cut(strings.NewReplacer("{project}", project, "{cluster}", cluster, "{", "", "}",
					"").Replace(route), " ")
				content := malformedBody
				if minRank == "machines" {
					content = "{}" // A machine's credentials may be in the body.
				}
				code, refusal, err := doRequest(c, method, "https://"+frontDoor+at, content)
				got, want := map[int]string{http.StatusUnauthorized: "unknown", http.StatusForbidden: "forbidden"}[code], ""
				switch {
				case route == userapi.RouteServiceMetrics && got != "":
					continue // It also takes the management API's tokens, so either refusal will do.
				case !signedIn || minRank == "machines":
					want = "unknown"
				case !hasRank(who, minRank) || project != tenantProject && strings.Contains(route, "{project}"):
					want = "forbidden"
				}
				if err != nil || got != want {
					t.Errorf("%s: %s %s is for %s, and gets %d %s %v", who, method, at, minRank, code, refusal, err)
				}
			}
		}
	}
}
