package agent

import (
	"crypto/tls"
	"encoding/json"
	"errors"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/wetdock/wetdock/internal/agent/node"
	"github.com/wetdock/wetdock/internal/agent/remote"
	"github.com/wetdock/wetdock/internal/agent/state"
	"github.com/wetdock/wetdock/internal/artifacts/binaries"
	"github.com/wetdock/wetdock/internal/base/pki"
	"github.com/wetdock/wetdock/internal/linux/nstest"
	"github.com/wetdock/wetdock/internal/wire"
	"github.com/wetdock/wetdock/internal/wire/agentapi"
)

func TestMain(m *testing.M) { nstest.Main(m) }

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// enrolled returns an agent with an expired identity. Its service signs whatever it is sent, unless down is set.
func enrolled(t *testing.T, down *atomic.Bool) *agent {
	ca := must(pki.NewAuthority("service", time.Now()))
	leaf := pki.Leaf{Subject: wire.Identity{ClusterID: "clusteraaa", MachineID: "machineaaa"}.Subject()}
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var c struct {
			agentapi.Credentials
			agentapi.Renewal
		}
		switch {
		case json.NewDecoder(r.Body).Decode(&c) != nil || down.Load():
			http.Error(w, "away", http.StatusServiceUnavailable)
		case c.Proof != nil:
			must(ca.VerifyRenewal(c.Certificate, c.PublicKey, c.Proof))
			_ = json.NewEncoder(w).Encode(agentapi.Admission{Certificate: must(ca.Sign(leaf, c.PublicKey, time.Now())), ServiceCA: ca.Bundle()})
		default:
			for _, key := range []*string{&c.KubeletClient, &c.KubeletServer, &c.KubeProxy} {
				*key = must(ca.Sign(leaf, *key, time.Now()))
			}
			_ = json.NewEncoder(w).Encode(c.Credentials)
		}
	}))
	server.EnableHTTP2, server.TLS = true, &tls.Config{
		Certificates: []tls.Certificate{must(must(ca.Issue(pki.Server(wire.ServiceName, wire.ServiceName), time.Now())).TLS())},
		ClientAuth:   tls.VerifyClientCertIfGiven, ClientCAs: pki.Pool(ca.Bundle()),
	}
	server.StartTLS()
	t.Cleanup(server.Close)
	a := &agent{dir: state.Dir(t.TempDir())}
	a.identity.Store(&state.Identity{
		FrontDoor: server.Listener.Addr().String(), ServiceCA: ca.Bundle(), Pair: must(ca.Issue(leaf, time.Now().AddDate(-2, 0, 0))),
	})
	a.service = remote.AsMachine(func() state.Identity { return *a.identity.Load() })
	t.Cleanup(a.service.Close)
	return a
}

func TestExpiredIdentityRenews(t *testing.T) {
	a := enrolled(t, new(atomic.Bool))
	expired, ca := a.identity.Load().Pair, a.identity.Load().ServiceCA
	if _, err := a.credentials(t.Context(), ca, time.Now()); err == nil {
		t.Fatal("an expired identity got certificates")
	}
	if err := a.renewIdentity(t.Context(), time.Now()); err != nil {
		t.Fatal(err)
	}
	saved := must(a.dir.ReadIdentity()).Pair
	if _, err := a.credentials(t.Context(), ca, time.Now()); err != nil || saved.Key == expired.Key || saved != a.identity.Load().Pair {
		t.Fatalf("the new identity is not in use, not saved, or has the old key: %v", err)
	}
	if err := a.renewIdentity(t.Context(), time.Now()); err != nil || saved != a.identity.Load().Pair {
		t.Errorf("a new identity was renewed: %v", err)
	}
}

func TestCredentialsRenewAtFourFifths(t *testing.T) {
	var down atomic.Bool
	a := enrolled(t, &down)
	if err := a.renewIdentity(t.Context(), time.Now()); err != nil {
		t.Fatal(err)
	}
	var have node.Credentials
	for _, step := range []struct {
		days int
		down bool
		want string
	}{
		{0, true, "failed"},
		{0, false, "renewed"},
		{290, false, "kept"},
		{294, true, "kept"},
		{366, true, "failed"},
		{294, false, "renewed"},
	} {
		down.Store(step.down)
		creds, err := a.credentials(t.Context(), a.identity.Load().ServiceCA, time.Now().AddDate(0, 0, step.days))
		got := "renewed"
		switch {
		case creds == have:
			got = "kept"
		case err != nil:
			got = "failed"
		}
		if got != step.want {
			t.Fatalf("%+v: %s (%v)", step, got, err)
		}
		if got != "renewed" {
			continue
		}
		have = creds
		for _, pair := range []pki.Pair{creds.KubeletClient, creds.KubeletServer, creds.KubeProxy} {
			if _, err := pair.TLS(); err != nil {
				t.Fatalf("%+v: the halves of a pair do not match: %v", step, err)
			}
		}
	}
}

func TestSyncDirRemovesOtherFiles(t *testing.T) {
	dir := t.TempDir()
	err := errors.Join(
		syncDir(dir, map[string][]byte{"old": nil, "r/a/hosts": []byte("1"), "r/a/ca": nil, "r/b/hosts": nil}),
		syncDir(dir, map[string][]byte{"r/a/hosts": []byte("2")}))
	var left []string
	for _, pattern := range []string{"*", "*/*", "*/*/*"} {
		left = append(left, must(fs.Glob(os.DirFS(dir), pattern))...)
	}
	if err != nil || !slices.Equal(left, []string{"r", "r/a", "r/a/hosts"}) ||
		string(must(os.ReadFile(filepath.Join(dir, "r/a/hosts")))) != "2" {
		t.Errorf("left %v, %v", left, err)
	}
}

func TestLinkFollowsTheFilesAndStaysInBin(t *testing.T) {
	dir := state.Dir(t.TempDir())
	store := &binaries.Store{Dir: dir.Binaries()}
	for _, digit := range []string{"a", "b"} {
		f := agentapi.File{Name: "kubelet", SHA256: strings.Repeat(digit, 64)}
		if err := LinkBinaries(dir, store, []agentapi.File{f}); err != nil ||
			must(os.Readlink(filepath.Join(dir.Bin(), f.Name))) != store.Path(binaries.File(f)) {
			t.Errorf("the link does not lead to %s: %v", f.SHA256, err)
		}
	}
	if LinkBinaries(dir, store, []agentapi.File{{Name: "../machine.json", SHA256: strings.Repeat("a", 64)}}) == nil {
		t.Error("a name with a path is linked")
	}
}

func TestVolumeNameIsNoPath(t *testing.T) {
	a := &agent{dir: "/agent"}
	const good = "pvc-01234567-89ab-cdef-0123-456789abcdef"
	for name, want := range map[string]string{
		good: "/agent/volumes/" + good, "": "", "..": "", good + "/..": "", "../" + good: "", good + "\n": "",
	} {
		got, r := "", httptest.NewRequest(http.MethodDelete, "/", nil)
		r.SetPathValue("name", name)
		a.onVolume(func(path string) error { got = path; return nil })(httptest.NewRecorder(), r)
		if got != want {
			t.Errorf("%q leads to %q", name, got)
		}
	}
}

func TestUnreachableForPods(t *testing.T) {
	for server, want := range map[string]bool{
		"192.168.1.1": false, "127.0.0.53": true, "169.254.0.2": true, "2001:db8::1": true, "resolver": true,
	} {
		if unreachableForPods(server) != want {
			t.Errorf("%s: unreachable is %t", server, !want)
		}
	}
}
