package endpoint

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/yaml"

	"github.com/wetdock/wetdock/internal/artifacts/binaries"
	"github.com/wetdock/wetdock/internal/wire/jointoken"
)

func TestCloudInitInstallsOnlyWhatIsMissing(t *testing.T) {
	var config struct {
		Packages []string
		Files    []struct{ Content string } `json:"write_files"`
	}
	data := must(cloudInit(jointoken.New("serviceaaa", "192.0.2.1:7443", jointoken.Pin{}, time.Now()), "", map[string]binaries.File{"amd64": {}}))
	if err := yaml.Unmarshal([]byte(data), &config); err != nil || len(config.Packages) > 0 {
		t.Fatalf("want no list of packages (%v):\n%s", err, data)
	}
	for programs, want := range map[string]string{
		"apt-get curl nft": "",
		"apt-get curl":     "apt-get update\napt-get install --yes -o DPkg::Lock::Timeout=300 nftables\n",
		"dnf":              "dnf install --assumeyes curl nftables\n",
		"zypper nft":       "zypper --non-interactive install curl\n",
		"curl":             "This machine has none of apt-get, dnf, zypper and pacman; install nftables, and run join again.\n",
	} {
		// The script ends at mktemp, before it fetches anything.
		dir, stubs := t.TempDir(), map[string]string{"uname": "echo x86_64", "mktemp": "exit 1"}
		for name := range strings.FieldsSeq(programs) {
			stubs[name] = "echo " + name + ` "$@"`
		}
		for name, script := range stubs {
			if err := os.WriteFile(filepath.Join(dir, name), []byte("#!/bin/sh\n"+script), 0o755); err != nil {
				t.Fatal(err)
			}
		}
		cmd := exec.Command("sh", "-c", config.Files[0].Content, "join")
		cmd.Env = []string{"PATH=" + dir}
		if got, _ := cmd.CombinedOutput(); string(got) != want {
			t.Errorf("with %s: got %q, want %q", programs, got, want)
		}
	}
}
