package node

import (
	"net/netip"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/pelletier/go-toml/v2"
	"pgregory.net/rapid"

	"github.com/wetdock/wetdock/internal/linux/supervise"
	"github.com/wetdock/wetdock/internal/wire/agentapi"
)

func describe(t rapid.TB, change func(*agentapi.MachineConfig, *Credentials)) Description {
	t.Helper()
	c, creds := agentapi.MachineConfig{
		NodeName: "n1", Address: netip.MustParseAddr("10.208.4.2"), FeatureGates: map[string]bool{"A": true, "B": true},
	}, Credentials{}
	change(&c, &creds)
	d, err := Describe(c, Host{Dir: "/agent", MilliCPU: 4000, MemoryBytes: 8 << 30}, creds)
	if err != nil {
		t.Fatal(err)
	}
	return d
}

func TestWhatRestartsWhichProgram(t *testing.T) {
	type config = agentapi.MachineConfig
	programs := func(d Description) []supervise.Program {
		return []supervise.Program{d.Containerd, d.Kubelet, d.KubeProxy}
	}
	before := programs(describe(t, func(*config, *Credentials) {}))
	for name, c := range map[string]struct {
		change func(*config, *Credentials)
		want   string
	}{
		"peers and images": {func(c *config, _ *Credentials) {
			c.Generation, c.Peers, c.Images = 2, []agentapi.Peer{{}}, []agentapi.Image{{}}
		}, ""},
		"a mirror": {func(c *config, _ *Credentials) {
			c.Registries = []agentapi.Registry{{Host: "r", Mirrors: []string{"http://m"}}}
		}, ""},
		"a password": {
			func(c *config, _ *Credentials) { c.Registries = []agentapi.Registry{{Host: "r", Username: "u"}} }, "containerd",
		},
		"a proxy":              {func(c *config, _ *Credentials) { c.Proxy = "http://p" }, "containerd"},
		"a new kubelet":        {func(c *config, _ *Credentials) { c.Files = []agentapi.File{{Name: "kubelet", SHA256: "new"}} }, "kubelet"},
		"a CPU limit":          {func(c *config, _ *Credentials) { c.MilliCPU = 500 }, "kubelet"},
		"more than the host's": {func(c *config, _ *Credentials) { c.MilliCPU, c.MemoryBytes = 8000, 16<<30 }, ""},
		"a feature gate":       {func(c *config, _ *Credentials) { c.FeatureGates["B"] = false }, "kubelet kube-proxy"},
		"a rotation":           {func(c *config, _ *Credentials) { c.Rotation = 1 }, "kubelet kube-proxy"},
		"the cluster's CA":     {func(c *config, _ *Credentials) { c.ClusterCA = "new" }, ""},
		"a renewal": {func(_ *config, k *Credentials) {
			k.KubeletClient.Cert, k.KubeletServer.Cert, k.KubeProxy.Cert = "a", "b", "c"
		}, ""},
	} {
		var restarted []string
		for i, p := range programs(describe(t, c.change)) {
			if !reflect.DeepEqual(p, before[i]) {
				restarted = append(restarted, p.Name)
			}
		}
		if !slices.Equal(restarted, strings.Fields(c.want)) {
			t.Errorf("%s restarts %v, want %q", name, restarted, c.want)
		}
	}
}

func parse(t rapid.TB, text []byte) (o object) {
	t.Helper()
	if err := toml.Unmarshal(text, &o); err != nil {
		t.Fatalf("%v:\n%s", err, text)
	}
	return o
}

func TestHostsFiles(t *testing.T) {
	mirrors := []string{"https://z.example", "http://a.example:5000/v2/hub", "https://m.example/v2/"}
	d := describe(t, func(c *agentapi.MachineConfig, _ *Credentials) {
		c.Registries = []agentapi.Registry{
			{Host: "docker.io", Mirrors: mirrors},
			{Host: "z.example", CA: "own"},
			{Host: "plain:5000", PlainHTTP: true},
			{Host: "*", CA: "any", Mirrors: mirrors[:1]},
		}
	})
	own, shared := "/agent/config/node/registries/z.example/ca.pem", "/agent/config/node/registries/_default/ca.pem"
	mirror := func(ca string, override bool) object {
		return object{"ca": ca, "capabilities": []any{"pull", "resolve"}, "override_path": override}
	}
	for dir, want := range map[string]object{
		"docker.io": {"server": "https://registry-1.docker.io", "ca": shared, "host": object{
			mirrors[0]: mirror(own, false), mirrors[1]: mirror(shared, true), mirrors[2]: mirror(shared, false),
		}},
		"z.example":  {"server": "https://z.example", "ca": own},
		"plain:5000": {"server": "http://plain:5000", "ca": shared},
		"_default":   {"ca": shared, "host": object{mirrors[0]: mirror(own, false)}},
	} {
		if got := parse(t, d.Files["registries/"+dir+"/hosts.toml"]); !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %v, want %v", dir, got, want)
		}
	}
	text := string(d.Files["registries/docker.io/hosts.toml"])
	if !slices.IsSortedFunc(mirrors, func(a, b string) int { return strings.Index(text, a+"'") - strings.Index(text, b+"'") }) {
		t.Errorf("the mirrors are out of order:\n%s", text)
	}
	if got := string(d.Files["registries/z.example/ca.pem"]); got != "own" {
		t.Errorf("the CA is %q", got)
	}
}

func TestUsersTextStaysText(t *testing.T) {
	hostile := rapid.OneOf(rapid.String(), rapid.StringMatching(`(['"\\\n\r#=. /]|\[host\]|\.\./){1,8}`))
	rapid.Check(t, func(t *rapid.T) {
		password := hostile.Draw(t, "password")
		mirror := "https://m.example/" + rapid.StringMatching(`['"\\\[\]=. é]{0,8}`).Draw(t, "path")
		d := describe(t, func(c *agentapi.MachineConfig, _ *Credentials) {
			c.Registries = []agentapi.Registry{
				{Host: "r.example", Username: "u", Password: password, Mirrors: []string{mirror}},
				{Host: "../../" + hostile.Draw(t, "host"), CA: "x"},
			}
		})
		var got any = parse(t, d.Files["containerd.toml"])
		for _, key := range []string{"plugins", "io.containerd.cri.v1.images", "registry", "configs", "r.example", "auth", "password"} {
			got = got.(object)[key]
		}
		if hosts := parse(t, d.Files["registries/r.example/hosts.toml"])["host"].(object); got != password || len(hosts) != 1 ||
			hosts[mirror] == nil {
			t.Fatalf("read back the password %q and the mirrors %v", got, hosts)
		}
		for name := range d.Files {
			if !filepath.IsLocal(name) {
				t.Fatalf("%q leaves the directory", name)
			}
		}
	})
}

func TestOnlyAKubeletThatNeedsAndKnowsItGetsTheCAdvisorFlag(t *testing.T) {
	for _, c := range []struct {
		version     string
		local, want bool
	}{{"1.32.3", false, true}, {"1.36.9", false, true}, {"1.37.0", false, false}, {"1.34.3", true, false}} {
		d := describe(t, func(m *agentapi.MachineConfig, _ *Credentials) { m.Version, m.Local = c.version, c.local })
		if slices.Contains(d.Kubelet.Args, "--containerd="+Socket) != c.want {
			t.Errorf("%+v: the kubelet gets %q", c, d.Kubelet.Args)
		}
	}
}
