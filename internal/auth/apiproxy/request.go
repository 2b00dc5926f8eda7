package apiproxy

import (
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime"
	rbac "k8s.io/component-helpers/auth/rbac/validation"
)

// action is what a request does to which objects.
type action authorizationv1.ResourceAttributes

// actionOf parses a request as an API server does, but more strictly: it rejects anything that an API server might parse differently.
func actionOf(method string, u *url.URL) (a action, ok bool) {
	if path.Clean(u.Path) != u.Path {
		return a, false
	}
	parts := strings.Split(u.Path, "/")[1:]
	switch {
	case len(parts) > 2 && parts[0] == "api":
		a.Version, parts = parts[1], parts[2:]
	case len(parts) > 3 && parts[0] == "apis":
		a.Group, a.Version, parts = parts[1], parts[2], parts[3:]
	default:
		return a, false
	}
	if parts[0] == "watch" || parts[0] == "proxy" { // An old way to name the verb.
		return a, false
	}
	if parts[0] == "namespaces" && len(parts) > 1 {
		a.Namespace = parts[1]
		if len(parts) > 2 && parts[2] != "status" && parts[2] != "finalize" {
			parts = parts[2:]
		}
	}
	if len(parts) > 3 {
		return a, false
	}
	parts = append(parts, "", "")
	a.Resource, a.Name, a.Subresource = parts[0], parts[1], parts[2]
	a.Verb = verbOf(method, a.Name != "", u.Query())
	return a, a.Verb != ""
}

func verbOf(method string, named bool, query url.Values) string {
	switch {
	case method == http.MethodGet && named:
		return "get"
	case method == http.MethodGet:
		values := query["watch"]
		watch := false
		_ = runtime.Convert_Slice_string_To_bool(&values, &watch, nil)
		if watch {
			return "watch"
		}
		return "list"
	case method == http.MethodDelete && !named:
		return "deletecollection"
	}
	return map[string]string{
		http.MethodPost: "create", http.MethodPut: "update", http.MethodPatch: "patch", http.MethodDelete: "delete",
	}[method]
}

func (a action) isRead() bool { return slices.Contains([]string{"get", "list", "watch"}, a.Verb) }

func (a action) fullResource() string { return strings.TrimSuffix(a.Resource+"/"+a.Subresource, "/") }

func (a action) coveredBy(rules []rbacv1.PolicyRule) bool {
	covered, _ := rbac.Covers(rules, []rbacv1.PolicyRule{
		{Verbs: []string{a.Verb}, APIGroups: []string{a.Group}, Resources: []string{a.fullResource()}},
	})
	return covered
}
