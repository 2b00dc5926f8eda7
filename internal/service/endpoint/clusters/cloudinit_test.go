package clusters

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

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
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

func TestCloudInitInstallsOnlyWhatIsMissing(t *testing.T) {
	var config struct {
		Packages []string
		Files    []struct{ Content string } `json:"write_files"`
	}
	data := must(cloudInit(jointoken.New("serviceaaa", "192.0.2.1:7443", jointoken.Pin{}, time.Now()), "", map[string]binaries.File{"amd64": {}}))
	if err := yaml.Unmarshal([]byte(data), &config); err != nil || len(config.Packages) > 0 {
		t.Fatalf("want no list of packages (%v):\n%s", err, data)
	}
	for installed, want := range map[string]string{
		"apt-get curl nft": "",
		"apt-get curl":     "apt-get update\napt-get install --yes -o DPkg::Lock::Timeout=300 nftables\n",
		"dnf":              "dnf install --assumeyes curl nftables\n",
		"zypper nft":       "zypper --non-interactive install curl\n",
		"curl":             "This machine has none of apt-get, dnf, zypper and pacman; install nftables, and run join again.\n",
	} {
		// The script exits at mktemp, before it downloads anything.
		dir, stubs := t.TempDir(), map[string]string{"uname": "echo x86_64", "mktemp": "exit 1"}
		for name := range strings.FieldsSeq(installed) {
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
			t.Errorf("with %s: got %q, want %q", installed, got, want)
		}
	}
}
