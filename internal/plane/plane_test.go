package plane

import (
	"crypto/x509"
	"net/netip"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/wetdock/wetdock/internal/artifacts/binaries"
	"github.com/wetdock/wetdock/internal/base/pki"
	"github.com/wetdock/wetdock/internal/plane/gateway"
	"github.com/wetdock/wetdock/internal/wire"
	"github.com/wetdock/wetdock/internal/wire/agentapi"
)

const day = 24 * time.Hour

var createdAt = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// fixture is all that a description depends on.
type fixture struct {
	Spec
	keys      Keys
	serviceCA pki.Authority
	now       time.Time
}

func newFixture() *fixture {
	f := &fixture{keys: must(NewKeys("clusteraaa", createdAt)), serviceCA: must(pki.NewAuthority("service", createdAt)), now: createdAt}
	f.Spec = Spec{
		ID: "clusteraaa", Name: "dev", ServiceRange: netip.MustParsePrefix("10.96.0.0/16"), ServiceCA: f.serviceCA.Bundle(),
		FeatureGates: map[string]bool{"A": true, "B": false, "C": true}, Binaries: map[string]binaries.File{},
	}
	for _, name := range []string{Etcd, agentapi.FileWetdock, APIServer, ControllerManager, Scheduler} {
		f.Binaries[name] = binaries.File{Name: name, SHA256: "old"}
	}
	return f
}

func (f *fixture) describe(t *testing.T) Description {
	t.Helper()
	var err error
	f.keys, _, err = f.keys.Renew(f.Spec, f.serviceCA, f.now)
	if err != nil {
		t.Fatal(err)
	}
	return must(Describe(f.Spec, f.keys))
}

func TestRenewAtFourFifths(t *testing.T) {
	f := newFixture()
	f.describe(t)
	for age, want := range map[time.Duration]bool{0: false, 291 * day: false, 293 * day: true, 400 * day: true} {
		renewed, changed, err := f.keys.Renew(f.Spec, f.serviceCA, createdAt.Add(age))
		if err != nil || changed != want || !slices.Equal(renewed.CA, f.keys.CA) {
			t.Fatalf("at %v: changed %t, error %v", age, changed, err)
		}
		for name, leaf := range renewed.Leaves {
			long := name == ControllerManager || name == Scheduler || name == leafKubeletClient
			if (leaf.Key != f.keys.Leaves[name].Key) != (want && !long) || pki.Due(leaf.Cert, createdAt.Add(age)) {
				t.Errorf("at %v: %s is wrongly kept or replaced", age, name)
			}
		}
	}
}

func TestEachLeafChainsToOneCA(t *testing.T) {
	f := newFixture()
	f.describe(t)
	issuers := map[string]string{Gateway: "service", leafFrontProxy: "proxy"}
	for name, leaf := range f.keys.Leaves {
		for role, ca := range map[string]pki.Authority{"": f.keys.CA, "proxy": f.keys.FrontProxyCA, "service": f.serviceCA} {
			_, err := must(leaf.TLS()).Leaf.Verify(x509.VerifyOptions{Roots: pki.Pool(ca.Bundle()), CurrentTime: createdAt, KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageAny}})
			if (err == nil) != (issuers[name] == role) {
				t.Errorf("%s against the CA %q: %v", name, role, err)
			}
		}
	}
}

func TestWhatRestartsWhichProgram(t *testing.T) {
	kubernetes := []string{APIServer, ControllerManager, Scheduler}
	for name, c := range map[string]struct {
		change func(*fixture)
		want   []string
	}{
		"a machine joins":    {func(f *fixture) { f.Machines = []gateway.Machine{{ID: "machineaaa", Name: "n1"}} }, nil},
		"a new admin":        {func(f *fixture) { delete(f.keys.Leaves, LeafAdmin) }, nil},
		"the gateway's leaf": {func(f *fixture) { delete(f.keys.Leaves, Gateway) }, nil},
		"a new wetdock": {func(f *fixture) {
			f.Binaries[agentapi.FileWetdock] = binaries.File{Name: agentapi.FileWetdock, SHA256: "new"}
		}, []string{Gateway}},
		"a domain":            {func(f *fixture) { f.Domain = "k8s.example" }, nil},
		"an admission plugin": {func(f *fixture) { f.DisableAdmission = []string{"LimitRanger"} }, []string{APIServer}},
		"an encryption key":   {func(f *fixture) { f.keys.Encryption[0].Name = "next" }, []string{APIServer}},
		"a feature gate":      {func(f *fixture) { f.FeatureGates["B"] = true }, kubernetes},
		"renewal":             {func(f *fixture) { f.now = createdAt.Add(300 * day) }, nil},
		"the end of the CA":   {func(f *fixture) { f.now = createdAt.Add(pki.LongLifetime - day) }, kubernetes},
	} {
		f := newFixture()
		before := f.describe(t)
		if !reflect.DeepEqual(before, f.describe(t)) {
			t.Fatal("the same spec gives another description")
		}
		c.change(f)
		var restarted []string
		for i, p := range f.describe(t).Programs {
			if !reflect.DeepEqual(p, before.Programs[i]) {
				restarted = append(restarted, p.Name)
			}
		}
		if !slices.Equal(restarted, c.want) {
			t.Errorf("%s restarts %v, want %v", name, restarted, c.want)
		}
	}
}

func TestPlaneGetsItsFilesAndNoOtherKeys(t *testing.T) {
	for _, management := range []bool{false, true} {
		f := newFixture()
		f.Management = management
		d := f.describe(t)
		for _, p := range d.Programs {
			if management && p.Name == Scheduler {
				t.Error("the management API has a scheduler")
			}
			for _, arg := range p.Args {
				if _, name, ok := strings.Cut(arg, FilesDir+"/"); ok && len(d.Files[name]) == 0 {
					t.Errorf("%s names a missing file: %s", p.Name, arg)
				}
			}
		}
		withheld := []string{f.serviceCA[0].Key, f.keys.FrontProxyCA[0].Key, f.keys.Leaves[LeafAdmin].Key}
		if management {
			withheld = append(withheld, f.keys.CA[0].Key)
		}
		for name, content := range d.Files {
			if slices.Contains(withheld, string(content)) {
				t.Errorf("%s holds a key that the plane does not need", name)
			}
		}
	}
}

func TestAccessNamesWhatTheCertificateHolds(t *testing.T) {
	f := newFixture()
	f.Domain = "k8s.example"
	f.describe(t)
	plain, named := f.keys.Access(LeafAdmin, f.ID, "192.0.2.1:7443", ""), f.keys.Access(LeafAdmin, f.ID, "192.0.2.1:7443", f.Domain)
	if plain.Server != "https://192.0.2.1:7443" || named.Server != "https://api-clusteraaa.k8s.example:7443" || named.ServerName != "" {
		t.Errorf("the servers are %s, and %s as %q", plain.Server, named.Server, named.ServerName)
	}
	for _, host := range []string{plain.ServerName, "api-clusteraaa.k8s.example", "10.96.0.1", "kubernetes.default.svc", wire.NodeAPI.Addr().String()} {
		if err := must(f.keys.Leaves[APIServer].TLS()).Leaf.VerifyHostname(host); err != nil {
			t.Error(err)
		}
	}
}
