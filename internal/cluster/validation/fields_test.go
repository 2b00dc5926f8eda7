package validation

import (
	"net/netip"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/artifacts"
	"github.com/wetdock/wetdock/internal/base/pki"
)

func specOf(t *testing.T, text string) (spec v1.ClusterSpec) {
	t.Helper()
	if err := yaml.UnmarshalStrict([]byte(text), &spec); err != nil {
		t.Fatal(err)
	}
	return spec
}

// errorContains reports whether err contains want or, for an empty want, is nil.
func errorContains(err error, want string) bool {
	if err == nil {
		return want == ""
	}
	return want != "" && strings.Contains(err.Error(), want)
}

func TestValidateNamesTheField(t *testing.T) {
	for _, c := range [][2]string{
		{`{}`, ""},
		{`{nodeLabels: {example.com/tier: ""}, nodeTaints: [{key: a, effect: NoSchedule}, {key: a, effect: NoExecute}]}`, ""},
		{`localMachines: {cpu: 100m, memory: 512Mi, mounts: [{source: /a, target: /system}]}`, ""},
		{`registries: [{host: "R.Example:5000"}, {host: "*", mirrors: ["http://host.wetdock.internal:5000/v2/x"]}]`, ""},
		{`proxy: {url: "http://p.example:3128", noProxy: ["*.example", 10.0.0.0/8]}`, ""},
		{`nodeLabels: {"a b": c}`, "spec.nodeLabels[a b]: "},
		{`nodeLabels: {kubernetes.io/hostname: x}`, "its own value"},
		{`nodeTaints: [{key: a, value: "b,c", effect: NoSchedule}]`, "spec.nodeTaints[0]: "},
		{`nodeTaints: [{key: a, effect: NoSchedule}, {key: a, value: b, effect: NoSchedule}]`, "spec.nodeTaints[1]: repeats"},
		{`localMachines: {cpu: "-1"}`, "spec.localMachines.cpu: "},
		{`localMachines: {memory: 512m}`, "spec.localMachines.memory: "},
		{`localMachines: {mounts: [{source: ~/a, target: /a}]}`, "mounts[0].source: "},
		{`localMachines: {mounts: [{source: /a, target: a}]}`, "mounts[0].target: "},
		{`localMachines: {mounts: [{source: /a, target: /mnt/../etc/}]}`, "needs /etc itself"},
		{`localMachines: {mounts: [{source: /a, target: /proc/sys}]}`, "needs /proc/sys itself"},
		{`localMachines: {mounts: [{source: /a, target: /etc/cni/net.d}]}`, "needs /etc/cni/net.d itself"},
		{`registries: [{host: ../x}]`, "spec.registries[0].host: "},
		{`registries: [{host: "r.example\n"}]`, "spec.registries[0].host: "},
		{`registries: [{host: "*", credentialsSecret: s}]`, "takes only mirrors"},
		{`registries: [{host: r, mirrors: [m.example]}]`, "mirrors[0]: is not a URL"},
		{`registries: [{host: r, mirrors: ["http://127.0.0.1:5000"]}]`, "host.wetdock.internal"},
		{`registries: [{host: r, ca: /etc/ca.pem}]`, "spec.registries[0].ca: "},
		{`proxy: {url: "http://u:hunter2@p.example"}`, "spec.proxy.url: holds credentials"},
		{`proxy: {url: "u:hunter2@p.example"}`, "spec.proxy.url: is not a URL"},
		{`proxy: {url: "http://p.example", noProxy: ["a,b"]}`, "spec.proxy.noProxy[0]: "},
		{`addons: {dns: {extraConfig: "hosts {", extraServers: "}"}}`, "\nspec.addons.dns.extraServers: "},
	} {
		if err := validateFields(specOf(t, c[0])); !errorContains(err, c[1]) || errorContains(err, "hunter2") {
			t.Errorf("%s: got %v, want %q", c[0], err, c[1])
		}
	}
}

func TestValidateOptions(t *testing.T) {
	known := artifacts.Options{FeatureGates: []string{"ImageVolume"}, AdmissionPlugins: []string{"AlwaysDeny", "AlwaysPullImages", "LimitRanger", "NodeRestriction"}}
	for _, c := range [][2]string{
		{`{featureGates: {ImageVolume: true}, admissionPlugins: {disable: [LimitRanger]}}`, ""},
		{`{admissionPlugins: {enable: [AlwaysPullImages]}, addons: {dns: {enabled: false}, metricsServer: {enabled: false}}}`, ""},
		{`featureGates: {imagevolumes: true}`, "did you mean ImageVolume?"},
		{`featureGates: {"A=true,B": true}`, "spec.featureGates: Kubernetes 1.34.3 has no feature gate"},
		{`admissionPlugins: {disable: ["LimitRanger,NodeRestriction"]}`, "has no admission plugin"},
		{`admissionPlugins: {enable: [AlwaysDeny]}`, "cannot be used"},
		{`admissionPlugins: {enable: [AlwaysPullImages]}`, "no registry has"},
		{`admissionPlugins: {disable: [NodeRestriction]}`, "stays on"},
		{`admissionPlugins: {enable: [LimitRanger], disable: [LimitRanger]}`, "also enabled"},
	} {
		if err := validateOptions(specOf(t, c[0]), "1.34.3", known); !errorContains(err, c[1]) {
			t.Errorf("%s: got %v, want %q", c[0], err, c[1])
		}
	}
}

var network = netip.MustParsePrefix("10.208.0.0/13")

func TestRefusedRangeNamesWhatItOverlaps(t *testing.T) {
	for n, want := range map[*v1.Network]string{
		{PodRange: "10.244.0.0"}:                               "spec.network.podRange: \"10.244.0.0\" is not a CIDR range",
		{PodRange: "10.0.0.0/8"}:                               "the service's network",
		{PodRange: "198.18.0.0/15"}:                            "the API server",
		{ServiceRange: "169.254.0.0/24"}:                       "link-local",
		{ServiceRange: "192.168.0.0/16"}:                       "192.168.1.0/24, which the host routes",
		{PodRange: "10.1.0.0/16", ServiceRange: "10.1.2.0/24"}: "10.1.0.0/16, spec.network.podRange",
	} {
		if _, _, err := chooseRanges(*n, network, []netip.Prefix{netip.MustParsePrefix("192.168.1.0/24")}); !errorContains(err, want) {
			t.Errorf("%+v: got %v, want %q", n, err, want)
		}
	}
	pods := netip.MustParsePrefix("10.1.0.0/23")
	if checkPodRangeSize(v1.ClusterSpec{Nodes: 2}, pods) != nil || !errorContains(checkPodRangeSize(v1.ClusterSpec{Nodes: 3}, pods), "has room for 2") {
		t.Error("a /23 must hold just two nodes")
	}
}

func TestChosenRangesOverlapNothing(t *testing.T) {
	prefix := rapid.Custom(func(t *rapid.T) netip.Prefix {
		second := rapid.SampledFrom([]byte{0, 96, 97, 244, 245}).Draw(t, "second")
		return netip.PrefixFrom(netip.AddrFrom4([4]byte{10, second}), rapid.IntRange(12, 24).Draw(t, "bits")).Masked()
	})
	text := rapid.OneOf(rapid.Just(""), rapid.Map(prefix, netip.Prefix.String))
	rapid.Check(t, func(t *rapid.T) {
		n, routed := v1.Network{PodRange: text.Draw(t, "pods"), ServiceRange: text.Draw(t, "services")}, rapid.SliceOfN(prefix, 0, 3).Draw(t, "routed")
		pods, services, err := chooseRanges(n, network, routed)
		if err != nil {
			if n.PodRange+n.ServiceRange == "" || !errorContains(err, "overlaps") {
				t.Fatal(err)
			}
			return
		}
		if !pods.IsValid() || !services.IsValid() || pods.Overlaps(services) ||
			(n.PodRange != "" && n.PodRange != pods.String()) || (n.ServiceRange != "" && n.ServiceRange != services.String()) {
			t.Fatalf("chose %s and %s", pods, services)
		}
		for _, taken := range append(routed, network) {
			if taken.Overlaps(pods) || taken.Overlaps(services) {
				t.Fatalf("%s or %s overlaps %s", pods, services, taken)
			}
		}
	})
}

func TestValidateSeesThroughSpellings(t *testing.T) {
	for _, text := range []string{
		`registries: [{host: r, mirrors: ["https://m", "https://m"]}]`,
		`registries: [{host: r}, {host: R}]`,
		`registries: [{host: "r:99999"}]`,
		`proxy: {url: "http://LOCALHOST:3128"}`,
		`localMachines: {mounts: [{source: /a, target: /run/wetdock}]}`,
		`addons: {dns: {extraConfig: "} other:53 {"}}`,
	} {
		if validateFields(specOf(t, text)) == nil {
			t.Errorf("accepted: %s", text)
		}
	}
	ca, _ := pki.NewAuthority("ca", time.Now())
	if err := validateFields(v1.ClusterSpec{Registries: []v1.Registry{{Host: "r", CA: "\ufeff" + ca.Bundle()}}}); err != nil {
		t.Errorf("a CA with a BOM: %v", err)
	}
}
