package addons

import (
	"net/netip"
	"reflect"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/clusterclient"
)

func render(t *testing.T, change func(*State)) map[string]*unstructured.Unstructured {
	t.Helper()
	s := State{DNSAddress: netip.MustParseAddr("10.96.0.10"), Policies: true, Nodes: 2, Settled: true, MetricsServing: true}
	change(&s)
	objects, err := Render(s)
	if err != nil {
		t.Fatal(err)
	}
	byName := map[string]*unstructured.Unstructured{}
	for _, o := range objects {
		byName[o.GetKind()+"/"+o.GetName()] = o
	}
	return byName
}

func TestEveryObjectIsExplainedAndWatched(t *testing.T) {
	for name, o := range render(t, func(*State) {}) {
		parts := []*unstructured.Unstructured{o}
		if pod, ok, _ := unstructured.NestedMap(o.Object, "spec", "template"); ok {
			parts = append(parts, &unstructured.Unstructured{Object: pod})
		}
		for _, part := range parts {
			text := part.GetAnnotations()["kubernetes.io/description"]
			if part.GetLabels()["app.kubernetes.io/managed-by"] != "wetdock" ||
				!strings.Contains(text, "Without it") || !strings.Contains(text, " off") {
				t.Errorf("%s has the labels %v and the description %q", name, part.GetLabels(), text)
			}
		}
		if !slices.ContainsFunc(clusterclient.ManagedKinds,
			func(k clusterclient.Kind) bool { return k.GroupVersionKind == o.GroupVersionKind() }) {
			t.Errorf("%s is of a kind that is not watched, so it would never be removed", name)
		}
	}
}

func TestWhichAddonsAreWanted(t *testing.T) {
	const dns, storage, metrics, api = "Deployment/coredns", "StorageClass/local", "Deployment/metrics-server", "APIService/v1beta1.metrics.k8s.io"
	const policies = "ClusterRoleBinding/wetdock:network-policies"
	if render(t, func(s *State) { s.Nodes = 0 })[policies] == nil || render(t, func(s *State) { s.Policies = false })[policies] != nil {
		t.Error("agents should have their rights before the first one starts, unless the pod network is the user's")
	}
	off := v1.Addon{Enabled: new(false)}
	for name, c := range map[string]struct {
		change func(*State)
		want   []string
	}{
		"all":                {func(*State) {}, []string{dns, storage, metrics, api}},
		"no nodes":           {func(s *State) { s.Nodes = 0 }, []string{storage}},
		"not yet Ready":      {func(s *State) { s.Settled = false }, []string{dns, storage}},
		"metrics not served": {func(s *State) { s.MetricsServing = false }, []string{dns, storage, metrics}},
		"all off": {
			func(s *State) { s.Addons = v1.Addons{DNS: v1.DNSAddon{Addon: off}, Storage: off, MetricsServer: off} }, nil,
		},
	} {
		objects := render(t, c.change)
		got := slices.DeleteFunc([]string{dns, storage, metrics, api}, func(name string) bool { return objects[name] == nil })
		if !slices.Equal(got, c.want) || objects["EndpointSlice/kubernetes"] == nil {
			t.Errorf("%s: got %v, want %v and the API's endpoint", name, got, c.want)
		}
	}
}

func TestUsersTextStaysText(t *testing.T) {
	plain := render(t, func(*State) {})
	if !reflect.DeepEqual(plain, render(t, func(*State) {})) {
		t.Error("the same state gives other objects")
	}
	dns := v1.DNSAddon{ExtraConfig: "# \"' {{.API}} <é>\x7f\n---\nkind: Secret\n"}
	objects := render(t, func(s *State) { s.Addons.DNS = dns })
	got, _, _ := unstructured.NestedString(objects["Deployment/coredns"].Object,
		"spec", "template", "metadata", "annotations", corefileAnnotation)
	if got != corefile(dns) || len(objects) != len(plain) {
		t.Errorf("%d objects, and the Corefile:\n%s", len(objects), got)
	}
	for name, want := range map[string]bool{"Deployment/coredns": true, "Deployment/metrics-server": false} {
		if changed := objects[name].GetAnnotations()[revisionAnnotation] != plain[name].GetAnnotations()[revisionAnnotation]; changed != want {
			t.Errorf("%s is applied again: %t", name, changed)
		}
	}
}

func TestUsersDirectiveReplacesOurs(t *testing.T) {
	const forward, cache = "forward . /etc/resolv.conf", "cache 30"
	for extra, gone := range map[string]string{
		"":                               "",
		"forward . 192.0.2.1":            forward,
		"\ufeffcache 5\r\n":              cache,
		"hosts {\n}\n\tcache":            cache,
		"forward corp.example 192.0.2.1": "",
		"# cache 5":                      "",
		"hosts {\n cache\n}":             "",
	} {
		text := corefile(v1.DNSAddon{ExtraConfig: extra, ExtraServers: "corp:53 {\r\n cache 1\r\n}"})
		for _, ours := range []string{forward, cache, "kubernetes cluster.local"} {
			if strings.Contains(text, ours) == (ours == gone) {
				t.Errorf("with %q, %q is wrongly kept or dropped", extra, ours)
			}
		}
		if CheckCorefile(text) != nil || strings.ContainsAny(text, "\r\ufeff") || !strings.HasSuffix(text, "}\ncorp:53 {\n cache 1\n}\n") {
			t.Errorf("with %q:\n%s", extra, text)
		}
	}
}

func TestCheckCorefile(t *testing.T) {
	for text, ok := range map[string]bool{
		"": true, "hosts {\r\n}\r\n": true, "log # {": true, "rewrite name regex (.*) {1}.example": true,
		"hosts {": false, "}": false, "}\nother:53 {": false,
	} {
		if err := CheckCorefile(text); (err == nil) != ok {
			t.Errorf("%q: %v", text, err)
		}
	}
}
