package systemd

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

// fakeSystemctl logs its calls and remembers whether the unit is enabled. make test-vm tests the real systemctl.
const fakeSystemctl = `#!/bin/sh
cd "$(dirname "$0")"; shift
echo "$1" >> calls
case $1 in
show) [ ! -e enabled ] || echo UnitFileState=enabled ;;
enable) touch enabled ;;
disable) rm -f enabled ;;
start) [ "$2" = wetdock-shutdown.service ] || { echo Job failed. >&2; exit 1; } ;;
esac
`

// fake returns a check of the calls made since the last check.
func fake(t *testing.T) (expectCalls func(want string)) {
	dir := t.TempDir()
	oldUnits, oldEnv := unitDir, envDir
	unitDir, envDir = filepath.Join(dir, "system"), filepath.Join(dir, "wetdock")
	t.Cleanup(func() { unitDir, envDir = oldUnits, oldEnv })
	if err := os.WriteFile(filepath.Join(dir, "systemctl"), []byte(fakeSystemctl), 0o755); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", dir+":"+os.Getenv("PATH"))
	return func(want string) {
		t.Helper()
		log, _ := os.ReadFile(filepath.Join(dir, "calls"))
		os.Remove(filepath.Join(dir, "calls"))
		if got := strings.Join(strings.Fields(string(log)), " "); got != want {
			t.Errorf("systemctl was called with %q, want %q", got, want)
		}
	}
}

func TestUnitLifecycle(t *testing.T) {
	expectCalls := fake(t)
	u := Unit{Name: "wetdock", Command: []string{"/bin/wetdock", "serve"}, Env: map[string]string{"HTTPS_PROXY": "http://me:secret@proxy"}}
	install := func(wantChanged bool, wantCalls string) {
		t.Helper()
		if changed, err := Install(t.Context(), u); err != nil || changed != wantChanged {
			t.Fatalf("changed is %v, %v", changed, err)
		}
		expectCalls(wantCalls)
	}
	install(true, "show daemon-reload enable")
	install(false, "show")

	text, _ := os.ReadFile(filepath.Join(unitDir, "wetdock.service"))
	info, err := os.Stat(filepath.Join(envDir, "wetdock.env"))
	if err != nil || info.Mode().Perm() != 0o600 || strings.Contains(string(text), "secret") || !Installed("wetdock.service") {
		t.Fatalf("environment file %v, %v; unit:\n%s", info, err, text)
	}
	u.Env["HTTPS_PROXY"] = "http://other"
	install(true, "show daemon-reload")

	if err := Disable(t.Context(), u.Name); err != nil {
		t.Fatal(err)
	}
	install(false, "disable show enable")
	if err := Start(t.Context(), u.Name); err == nil || !strings.Contains(err.Error(), "Job failed.; see journalctl -u wetdock.service") {
		t.Errorf("a failed start gave %v", err)
	}

	for range 2 {
		if err := Uninstall(t.Context(), u.Name); err != nil {
			t.Fatal(err)
		}
	}
	if err := Stop(t.Context(), u.Name); err != nil {
		t.Error(err)
	}
	expectCalls("start disable reset-failed daemon-reload")
	if _, err := os.Stat(envDir); err == nil || Installed(u.Name) {
		t.Error("files are left")
	}
}

func TestAForeignUnitIsLeftAlone(t *testing.T) {
	expectCalls := fake(t)
	path := filepath.Join(unitDir, "wetdock.service")
	if err := os.Mkdir(unitDir, 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte("[Service]\n"), 0o644); err != nil {
		t.Fatal(err)
	}
	if _, err := Install(t.Context(), Unit{Name: "wetdock", Command: []string{"/bin/wetdock"}}); err == nil {
		t.Error("it was overwritten")
	}
	if err := Uninstall(t.Context(), "wetdock"); err != nil {
		t.Error(err)
	}
	if text, _ := os.ReadFile(path); string(text) != "[Service]\n" {
		t.Errorf("it now holds %q", text)
	}
	expectCalls("")
}

func TestBadUnitsAreRefused(t *testing.T) {
	expectCalls := fake(t)
	command := []string{"/bin/wetdock"}
	for want, u := range map[string]Unit{
		"not a valid unit name": {Name: "../x", Command: command},
		"absolute path":         {Name: "a", Command: []string{"wetdock"}},
		"without quotes":        {Name: "a", Command: []string{"/it's/wetdock"}},
		"one line":              {Name: "a", Command: command, Description: "x\nExecStartPre=/bin/false"},
		"is not text":           {Name: "a", Command: []string{"/bin/wetdock", "\x00"}},
		"not a valid name for":  {Name: "a", Command: command, Env: map[string]string{"A=B": ""}},
		"A holds a line":        {Name: "a", Command: command, Env: map[string]string{"A": "secret\nB=1"}},
	} {
		if _, err := Install(t.Context(), u); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	if _, err := os.Stat(unitDir); err == nil {
		t.Error("something was written")
	}
	expectCalls("")
}

func TestUnitText(t *testing.T) {
	u := Unit{Description: "100% wetdock", KeepChildren: true, Command: []string{"/my $home/wetdock", "", ";", `a "b" \ %h $USER`, "x\ny"}}
	text := u.text("")
	for _, want := range []string{
		`Description=100%% wetdock`,
		`ExecStart=/usr/bin/env "/my $$home/wetdock" "" ";" "a \"b\" \\ %%h $$USER" "x\x0ay"`,
		`KillMode=process`,
	} {
		if !strings.Contains(text, "\n"+want+"\n") {
			t.Errorf("%s is missing from\n%s", want, text)
		}
	}
}

func TestEnvironmentIsQuotedAsForAShell(t *testing.T) {
	const value = "a \"b\" 'c' \\ $HOME `id` % # ü"
	script := Unit{Env: map[string]string{"V": value}}.environment() + `printf %s "$V"`
	out, err := exec.Command("sh", "-c", script).Output()
	if diff := cmp.Diff(value, string(out)); err != nil || diff != "" {
		t.Error(err, diff)
	}
}

func TestShutdownHook(t *testing.T) {
	expectCalls := fake(t)
	if _, err := Install(t.Context(), Unit{Name: "wetdock", Command: []string{"/bin/wetdock"}}); err != nil {
		t.Fatal(err)
	}
	hook := ShutdownHook{Unit: "wetdock", Command: []string{"/my bin/wetdock", "$end"}, ScopePrefix: "wetdock-abc-", Timeout: 3 * time.Minute}
	for range 2 {
		if err := hook.Install(t.Context()); err != nil {
			t.Fatal(err)
		}
	}
	// The hook is started each time, since a reboot deactivates it.
	expectCalls("show daemon-reload enable daemon-reload start start")
	for file, lines := range map[string][]string{
		"wetdock.service.d/wetdock-shutdown.conf":    {"TimeoutStopSec=180"},
		"wetdock-abc-.scope.d/wetdock-shutdown.conf": {"Before=wetdock.service wetdock-shutdown.service"},
		"wetdock-shutdown.service": {
			"Before=wetdock.service", "RemainAfterExit=yes", `ExecStop=-/usr/bin/env "/my bin/wetdock" "$$end"`, "TimeoutStopSec=180",
		},
	} {
		text, err := os.ReadFile(filepath.Join(unitDir, file))
		for _, line := range lines {
			if !strings.Contains(string(text), "\n"+line+"\n") {
				t.Errorf("%s lacks %s: %q, %v", file, line, text, err)
			}
		}
	}
	err := Uninstall(t.Context(), "wetdock")
	if left, _ := os.ReadDir(unitDir); err != nil || len(left) > 0 {
		t.Errorf("Uninstall leaves %v, %v", left, err)
	}
	expectCalls("disable reset-failed stop daemon-reload")
}

func TestShutdownIsSeenEvenIfTheBootNeverFinished(t *testing.T) {
	dir := t.TempDir()
	const script = "#!/bin/sh\nif [ $1 = is-system-running ]; then echo $STATE; exit 1; fi; echo $JOB\n"
	if err := os.WriteFile(filepath.Join(dir, "systemctl"), []byte(script), 0o755); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", dir)
	for _, c := range []struct {
		state, job string
		want       bool
	}{
		{"stopping", "", true},
		{"degraded", "", false},
		{"starting", "", false},
		{"starting", "412 shutdown.target start waiting", true},
	} {
		t.Setenv("STATE", c.state)
		t.Setenv("JOB", c.job)
		if got := shutdownQueued(t.Context()); got != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}
