package apiproxy

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"path"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	v1 "github.com/wetdock/wetdock/api/v1"
)

// served lists the resources that discovery shows, by group version; nil means all. The host cluster's other resources
// are hidden, so that "clusters" means wetdock's clusters even where Cluster API is installed.
var served = map[string][]string{
	v1.GroupVersion.String():       nil,
	"v1":                           {"secrets", "namespaces", "events", "resourcequotas"},
	"events.k8s.io/v1":             {"events"},
	"rbac.authorization.k8s.io/v1": {"rolebindings"},
	"apiextensions.k8s.io/v1":      {"customresourcedefinitions"},
	"authentication.k8s.io/v1":     {"selfsubjectreviews"},
	"authorization.k8s.io/v1":      {"selfsubjectaccessreviews", "selfsubjectrulesreviews"},
}

// servedAt takes a path like api/v1 or apis/wetdock.io/v1.
func servedAt(where string) ([]string, bool) {
	_, groupVersion, _ := strings.Cut(where, "/")
	resources, ok := served[groupVersion]
	if groupVersion == "v1" {
		return resources, where == "api/v1"
	}
	return resources, ok && strings.HasPrefix(where, "apis/")
}

// discover serves the requests that are not about objects: the version, health checks, kinds and schemas.
func (p *Proxy) discover(r *http.Request) (*http.Response, error) {
	where := strings.Trim(r.URL.Path, "/")
	resources, isGroup := servedAt(where)
	schemaOf, underSchemas := strings.CutPrefix(where, "openapi/v3/")
	_, hasSchema := servedAt(schemaOf)
	switch {
	case r.Method != http.MethodGet:
	case where == "api":
		return jsonResponse(http.StatusOK, metav1.APIVersions{
			TypeMeta: metav1.TypeMeta{Kind: "APIVersions"}, Versions: []string{"v1"},
		}), nil
	case where == "apis":
		return jsonResponse(http.StatusOK, groups()), nil
	case isGroup:
		return forwardFiltered(p, r, func(list *metav1.APIResourceList) {
			list.APIResources = slices.DeleteFunc(list.APIResources, func(r metav1.APIResource) bool {
				return resources != nil && !slices.Contains(resources, r.Name)
			})
		})
	case where == "openapi/v3":
		return forwardFiltered(p, r, func(index *schemaIndex) {
			maps.DeleteFunc(index.Paths, func(where string, _ json.RawMessage) bool { _, ok := servedAt(where); return !ok })
		})
	case underSchemas && hasSchema, slices.Contains([]string{"version", "openapi/v2", "healthz", "livez", "readyz"}, where):
		out := p.outgoing(r)
		out.URL.RawQuery = "" // A stale schema hash would be redirected, and health check details belong to the host cluster.
		return p.send(p.transport, out)
	}
	return nil, statusError(http.StatusNotFound, "wetdock's management API has no such path")
}

type schemaIndex struct {
	Paths map[string]json.RawMessage `json:"paths"`
}

func groups() metav1.APIGroupList {
	list := metav1.APIGroupList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "APIGroupList"}}
	for _, groupVersion := range slices.Sorted(maps.Keys(served)) {
		if group, version := path.Split(groupVersion); group != "" {
			only := metav1.GroupVersionForDiscovery{GroupVersion: groupVersion, Version: version}
			list.Groups = append(list.Groups, metav1.APIGroup{
				Name: path.Clean(group), Versions: []metav1.GroupVersionForDiscovery{only}, PreferredVersion: only,
			})
		}
	}
	return list
}

// forwardFiltered returns the host cluster's response, after edit has removed what does not belong to wetdock.
func forwardFiltered[T any](p *Proxy, r *http.Request, edit func(*T)) (*http.Response, error) {
	out := p.outgoing(r)
	out.Header.Set("Accept", runtime.ContentTypeJSON)
	resp, err := p.send(p.transport, out)
	if err != nil || resp.StatusCode != http.StatusOK {
		return resp, err
	}
	defer resp.Body.Close()
	var document T
	if err := json.NewDecoder(resp.Body).Decode(&document); err != nil {
		return nil, fmt.Errorf("read the host cluster's discovery: %w", err)
	}
	edit(&document)
	return jsonResponse(http.StatusOK, document), nil
}
