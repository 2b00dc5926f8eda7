package client

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"
	"time"

	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/wetdock/wetdock/internal/base/home"
	"github.com/wetdock/wetdock/internal/base/pki"
	"github.com/wetdock/wetdock/internal/cli/userfile"
	"github.com/wetdock/wetdock/internal/wire"
)

func TestOperatorsCopyFollowsRenewal(t *testing.T) {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	ca, err := pki.NewAuthority("ca", time.Now())
	check(err)
	config := func(service, user string, years int) *Config {
		pair, err := ca.Issue(pki.Client(user), time.Now().AddDate(-years, 0, 0))
		check(err)
		c, err := parseConfig(filepath.Join(t.TempDir(), "config"), kubeconfigWith(wire.DoorAPI.Name(service, wire.Domain), pair), nil)
		check(err)
		check(os.WriteFile(c.Path, c.Data, 0o600))
		return c
	}
	h := home.Home(t.TempDir())
	user := userfile.User{}
	fresh := config("serviceaaa", "admin", 1)
	check(fresh.Subscribe(h, user))
	for name, c := range map[string]struct {
		own  *Config
		want bool
	}{
		"long expired":    {config("serviceaaa", "admin", 3), true},
		"newer":           {config("serviceaaa", "admin", 0), false},
		"another user":    {config("serviceaaa", "ann", 3), false},
		"another service": {config("servicebbb", "admin", 3), false},
	} {
		got := c.own.renewed(h, user)
		saved, err := os.ReadFile(c.own.Path)
		if err != nil || bytes.Equal(got.Data, fresh.Data) != c.want || !bytes.Equal(saved, got.Data) {
			t.Errorf("%s: want it replaced: %t; %v", name, c.want, err)
		}
	}
}

func kubeconfigWith(serverName string, user pki.Pair) []byte {
	data, _ := clientcmd.Write(api.Config{
		Clusters:  map[string]*api.Cluster{"a": {Server: "https://127.0.0.1:1", TLSServerName: serverName}},
		AuthInfos: map[string]*api.AuthInfo{"a": {ClientCertificateData: []byte(user.Cert), ClientKeyData: []byte(user.Key)}},
		Contexts:  map[string]*api.Context{"a": {Cluster: "a", AuthInfo: "a"}}, CurrentContext: "a",
	})
	return data
}
