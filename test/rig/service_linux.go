package rig

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/wetdock/wetdock/internal/base/home"
)

// Service is a temporary home and kubeconfig, and the tools that use them. Nothing runs until the test starts it with Wetdock.
type Service struct {
	// Dir holds the home and the kubeconfig, and whatever else the test puts there.
	Dir        string
	Home       home.Home
	Kubeconfig string

	// Env runs any command with the service's environment, on the service's host.
	Env     Tool
	Wetdock Tool
	// Kubectl uses the kubeconfig's current context.
	Kubectl Tool

	hosted *HostCluster // where the service runs, if not in Home
}

// purgeScript purges a home. If the purge is refused, the script repeats it with the flags that the refusal suggests.
const purgeScript = `said=$("$1" down --purge --yes 2>&1) || { echo "$said"; eval '"$1"' down --purge --yes "$(echo "$said" | sed -n 's/.* down --purge --yes//p' | tail -n 1)"; }`

// New prepares a service that is described in the log if the test fails, and is purged however the test ends. If enter
// is given, such as an nsenter command, it is the prefix of every command.
func New(t testing.TB, enter ...string) *Service {
	t.Helper()
	wetdock, kubectl := Built(t, "bin/wetdock"), Upstream(t, "kubectl")
	dir, err := os.MkdirTemp("", "wetdock-test-")
	if err != nil {
		t.Fatal(err)
	}
	s := &Service{Dir: dir, Home: home.Home(filepath.Join(dir, "home")), Kubeconfig: filepath.Join(dir, "kubeconfig")}
	// The caller's proxy, kubeconfig and sudo variables are not passed on.
	s.Env = Tool{Argv: enter, Env: []string{
		"PATH=" + os.Getenv("PATH"),
		"HOME=" + dir,
		"WETDOCK_HOME=" + string(s.Home),
		"WETDOCK_CACHE=" + ServiceCache(),
		"KUBECONFIG=" + s.Kubeconfig,
	}}
	s.Wetdock = s.Env.With(wetdock)
	s.Kubectl = s.Env.With(kubectl)
	Finally(t, s.Env, `if [ -e "$2" ]; then `+purgeScript+`; fi; rm -rf --one-file-system "$HOME"`, wetdock, s.Home.StateFile())
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(s.Describe())
		}
	})
	return s
}

// Finally runs a shell script when the test ends, even by a panic, a timeout or a signal: a separate process waits for
// a pipe from the test to close.
func Finally(t testing.TB, env Tool, script string, args ...string) {
	t.Helper()
	// The script prints only at its end, since a write after the test has exited would kill it.
	script = "read -r _ || :; out=$(exec 2>&1; set -e; " + script + "); code=$?; echo \"$out\"; exit $code"
	cmd := env.With("sh", "-c", script, "sh").Command(context.Background(), args...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	var out strings.Builder
	cmd.Stdout, cmd.Stderr = &out, &out
	pipe, err := cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := errors.Join(pipe.Close(), cmd.Wait()); err != nil {
			t.Errorf("clean up: %v\n%s", err, &out)
		}
	})
}

// Management is kubectl for the management API of the running service.
func (s *Service) Management(t testing.TB) Tool {
	t.Helper()
	return s.KubectlWith(t, s.Wetdock.Run(t, "kubeconfig"))
}

// Cluster is kubectl for a cluster, as its admin.
func (s *Service) Cluster(t testing.TB, name string) Tool {
	t.Helper()
	return s.KubectlWith(t, s.Wetdock.Run(t, "cluster", "kubeconfig", name))
}

// KubectlWith is kubectl with the given text as its only kubeconfig.
func (s *Service) KubectlWith(t testing.TB, kubeconfig string) Tool {
	t.Helper()
	return s.Kubectl.WithEnv("KUBECONFIG=" + s.WriteFile(t, kubeconfig))
}

// WriteFile puts text in a new file that lasts as long as the service, and returns its path.
func (s *Service) WriteFile(t testing.TB, text string) string {
	t.Helper()
	f, err := os.CreateTemp(s.Dir, "file-*.yaml")
	if err == nil {
		_, err = f.WriteString(text)
		err = errors.Join(err, f.Close())
	}
	if err != nil {
		t.Fatal(err)
	}
	return f.Name()
}

// Describe returns the status of the service's clusters and machines, and the last lines of its logs.
func (s *Service) Describe() string {
	if s.hosted != nil {
		return s.hosted.Describe()
	}
	if _, err := os.Stat(s.Home.StateFile()); err != nil {
		return "no service in " + string(s.Home)
	}
	r := s.Kubectl.Try("--kubeconfig", s.Home.ClientConfig(), "--request-timeout=10s", "get", "clusters,machines", "-A")
	return r.Stdout + r.Stderr + LogTails(string(s.Home))
}

// LogTails returns the last lines of each log under dir, except audit logs and those of pods.
func LogTails(dir string) string {
	const lines, maxDepth = 12, 6
	var b strings.Builder
	_ = fs.WalkDir(os.DirFS(dir), ".", func(path string, d fs.DirEntry, _ error) error {
		switch {
		case d == nil:
			return fs.SkipAll
		case d.IsDir() && (strings.Count(path, "/") >= maxDepth || d.Name() == "pods"):
			return fs.SkipDir
		case d.Type().IsRegular() && strings.HasSuffix(path, ".log") && !strings.HasPrefix(d.Name(), "audit"):
			text, _ := os.ReadFile(filepath.Join(dir, path))
			all := slices.Collect(strings.Lines(string(text)))
			fmt.Fprintf(&b, "--- %s\n", path)
			for _, line := range all[max(0, len(all)-lines):] {
				fmt.Fprintf(&b, "%.400s\n", strings.TrimSpace(line))
			}
		}
		return nil
	})
	return b.String()
}
