package project

import (
	"cmp"
	"net/url"
	"slices"
	"strconv"
	"strings"

	v1 "github.com/wetdock/wetdock/api/v1"
)

// PullEndpoint is a registry, mirror or proxy that a cluster's nodes connect to.
type PullEndpoint struct {
	Host string // in lower case
	Port uint16
}

// PullEndpoints lists the endpoints that a spec names.
func PullEndpoints(spec *v1.ClusterSpec) (all []PullEndpoint) {
	for _, text := range pullURLs(spec) {
		u, err := url.Parse(text)
		if err != nil {
			continue
		}
		if port, err := strconv.ParseUint(cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[u.Scheme]),
			10, 16); err == nil && port > 0 {
			all = append(all, PullEndpoint{strings.ToLower(u.Hostname()), uint16(port)})
		}
	}
	return all
}

func pullURLs(spec *v1.ClusterSpec) (urls []string) {
	for _, r := range spec.Registries {
		urls = append(urls, r.Mirrors...)
		switch {
		case r.Host == "*":
		case r.PlainHTTP:
			urls = append(urls, "http://"+r.Host)
		default:
			urls = append(urls, "https://"+r.Host)
		}
	}
	if spec.Proxy != nil {
		urls = append(urls, spec.Proxy.URL)
	}
	return urls
}

// MayReachHostPort reports whether a project's local machines may reach a port of the host. A
// namespace that is not a project belongs to the operator.
func MayReachHostPort(projects []v1.Project, name string, port uint16) bool {
	i := slices.IndexFunc(projects, func(p v1.Project) bool { return p.Name == name })
	return i < 0 || name == v1.DefaultProject || slices.Contains(projects[i].Spec.HostPorts, int32(port))
}
