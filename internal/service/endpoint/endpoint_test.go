package endpoint

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/artifacts/binaries"
	"github.com/wetdock/wetdock/internal/base/pki"
	"github.com/wetdock/wetdock/internal/management"
	"github.com/wetdock/wetdock/internal/wire"
	"github.com/wetdock/wetdock/internal/wire/agentapi"
	"github.com/wetdock/wetdock/internal/wire/jointoken"
	"github.com/wetdock/wetdock/internal/wire/rpc"
	"github.com/wetdock/wetdock/internal/wire/userapi"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// The server has no records, so a request that got past its guard would panic.
func TestEveryRouteRefusesTheWrongCaller(t *testing.T) {
	now := time.Now()
	serviceCA, peopleCA := must(pki.NewAuthority("ca", now)), must(pki.NewAuthority("ca", now))
	s := &Server{ServiceCA: serviceCA, PeopleCA: peopleCA.Bundle()}
	as := func(ca pki.Authority, id wire.Identity) *tls.ConnectionState {
		leaf := must(ca.Issue(pki.Leaf{Subject: id.Subject()}, now))
		return &tls.ConnectionState{VerifiedChains: [][]*x509.Certificate{{must(pki.ParseCert(leaf.Cert)), must(pki.ParseCert(ca[0].Cert))}}}
	}
	machine := wire.Identity{ClusterID: "clusteraaa", MachineID: "machineaaa"}
	for route, handle := range s.routes() {
		if route == userapi.RouteVersion || strings.HasPrefix(route, userapi.RouteSignIn) || route == userapi.RouteHealth || route == userapi.RouteReady {
			continue
		}
		callers := map[string]*tls.ConnectionState{"nobody": {}, "the service": as(serviceCA, wire.Identity{})}
		if !strings.Contains(route, " /v1/machine") && !strings.Contains(route, " /v1/join") && route != agentapi.RouteProgram {
			callers["a machine"] = as(serviceCA, machine)
		} else {
			callers["a person named like a machine"] = as(peopleCA, machine)
		}
		for who, state := range callers {
			for _, header := range []string{"", "Bearer wetdock1.AAAA"} {
				r := httptest.NewRequest(http.MethodPost, "/", strings.NewReader("{}"))
				r.TLS, r.Header = state, http.Header{"Authorization": {header}}
				err := handle(httptest.NewRecorder(), r)
				if refusal, ok := errors.AsType[*rpc.Error](err); !ok || refusal.Status != http.StatusUnauthorized {
					t.Errorf("%s, called by %s: %v", route, who, err)
				}
			}
		}
	}
}

func TestWithImageKeepsTheLatestOfEachName(t *testing.T) {
	archives := []string{"a", "b", "c", "ab", "bc", "abc"} // Each letter is an image's name.
	rapid.Check(t, func(t *rapid.T) {
		var list []v1.Image
		latest := map[string]string{}
		for _, digest := range rapid.SliceOfN(rapid.SampledFrom(archives), 1, 12).Draw(t, "loads") {
			image := v1.Image{SHA256: digest, Names: strings.Split(digest, "")}
			for _, name := range image.Names {
				latest[name] = digest
			}
			kept, dropped := withImage(list, image)
			for _, old := range list {
				same := func(i v1.Image) bool { return i.SHA256 == old.SHA256 }
				if slices.ContainsFunc(kept, same) == slices.ContainsFunc(dropped, same) {
					t.Fatalf("%s must be either kept or dropped: %v, %v", old.SHA256, kept, dropped)
				}
			}
			list = kept
		}
		imported := map[string]string{}
		for _, image := range list {
			for _, name := range image.Names {
				imported[name] = image.SHA256
			}
			if !slices.ContainsFunc(image.Names, func(name string) bool { return latest[name] == image.SHA256 }) {
				t.Fatalf("%s is kept for nothing", image.SHA256)
			}
		}
		if !maps.Equal(imported, latest) {
			t.Fatalf("a new node gets %v, want %v", imported, latest)
		}
	})
}

func TestCloudInitIsAScriptThatKeepsTextAsText(t *testing.T) {
	const hostile = "x'; echo $(id) `id` \"\n"
	tok := jointoken.New("serviceaaa", hostile, jointoken.Pin{}, time.Now())
	data := must(cloudInit(tok, hostile, map[string]binaries.File{"arm64": {SHA256: "abc"}}))
	var config struct {
		Files []struct{ Path, Permissions, Content string } `json:"write_files"`
	}
	if err := yaml.Unmarshal([]byte(data), &config); err != nil || !strings.HasPrefix(data, "#cloud-config\n") || len(config.Files) != 1 {
		t.Fatalf("%v:\n%s", err, data)
	}
	script := config.Files[0].Content
	if out, err := exec.Command("sh", "-n", "-c", script).CombinedOutput(); err != nil {
		t.Errorf("%v: %s", err, out)
	}
	quoted := "x'\\''; echo $(id) `id` \"\n'"
	for _, want := range []string{"token='" + tok.Reveal() + "'\n", "aarch64) sha256=abc ;;", "printf '%s' '" + quoted, "--connect-to '::" + quoted} {
		if !strings.Contains(script, want) {
			t.Errorf("the script lacks %q", want)
		}
	}
	if strings.Contains(script, "x86_64)") || config.Files[0].Permissions != "0700" {
		t.Errorf("it offers a build that the service lacks, or others can read the token:\n%s", data)
	}
}

func TestDescribeMachine(t *testing.T) {
	login := management.Login{Username: "a@b", Password: "p:/@ %"}
	machines := []v1.Machine{{Spec: v1.MachineSpec{ID: "machineaaa"}}, {Spec: v1.MachineSpec{ID: "machinebbb"}}}
	machines[1].Status.Agent.Endpoints = []string{"nonsense", "192.0.2.1"}
	c := &v1.Cluster{Spec: v1.ClusterSpec{Network: v1.Network{AllowUnencryptedPaths: true}}}
	c.Status.Accepted = &v1.ClusterSpec{Registries: []v1.Registry{{Host: "R.Example"}}, Proxy: &v1.Proxy{URL: "http://p.example:3128"}}
	ranges := management.Ranges{Services: netip.MustParsePrefix("10.96.0.0/16")}
	got := describeMachine(c, &machines[0], ranges, machines, func(_, _ string) management.Login { return login })
	if !got.RelayOnly || !got.CNI || got.DNS.String() != "10.96.0.10" || got.Registries[0].Host != "r.example" {
		t.Errorf("it does not follow the accepted spec: %+v", got)
	}
	if len(got.Peers) != 1 || got.Peers[0].ID != "machinebbb" || len(got.Peers[0].Endpoints) != 1 {
		t.Errorf("the peers are %+v", got.Peers)
	}
	proxy := must(url.Parse(got.Proxy))
	if password, _ := proxy.User.Password(); proxy.Host != "p.example:3128" || proxy.User.Username() != login.Username || password != login.Password {
		t.Errorf("the proxy is %s", got.Proxy)
	}
}

func TestPickProgram(t *testing.T) {
	for name, want := range map[string]string{"": "kube-apiserver", "Scheduler": "kube-scheduler", "etcd": "etcd", "kubelet": "", "../etcd": ""} {
		if got, ok := pickProgram(name, planeLogs); got != want || ok != (want != "") {
			t.Errorf("%q gives %q, %t", name, got, ok)
		}
	}
}
