package single

import (
	"fmt"
	"testing"

	v1 "github.com/wetdock/wetdock/api/v1"
)

func TestOpeningsAreTheHostsPortsThatAClusterNames(t *testing.T) {
	cluster := func(block string, spec *v1.ClusterSpec) v1.Cluster {
		return v1.Cluster{Status: v1.ClusterStatus{Accepted: spec, Network: v1.Ranges{NodeRange: block, PodRange: "10.244.0.0/16", ServiceRange: "10.96.0.0/16"}}}
	}
	proxy := &v1.Proxy{URL: "http://here:3128"}
	got := openings([]v1.Cluster{
		cluster("10.208.8.0/22", &v1.ClusterSpec{Nodes: 1, Proxy: proxy}),
		cluster("10.208.4.0/22", &v1.ClusterSpec{Nodes: 1, Registries: []v1.Registry{
			{Host: "HERE"},
			{Host: "here", PlainHTTP: true},
			{Host: "here:99999"},
			{Host: "elsewhere:22", Mirrors: []string{"http://here:5000/v2/x"}},
			{Host: "*", Mirrors: []string{"https://here:5000", "https://here:0"}},
		}}),
		cluster("10.208.12.0/22", &v1.ClusterSpec{Proxy: proxy}), // It has no local machines.
		{Spec: v1.ClusterSpec{Nodes: 1, Proxy: proxy}},           // It was never accepted.
	}, nil, func(name string) bool { return name == "here" })
	if text := fmt.Sprint(got); text != "[{10.208.4.0/22 80} {10.208.4.0/22 443} {10.208.4.0/22 5000} {10.208.8.0/22 3128}]" {
		t.Error(text)
	}
}
