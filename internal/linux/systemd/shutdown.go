package systemd

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/wetdock/wetdock/internal/base/atomicfile"
)

// ShuttingDown reports whether systemd is shutting the host down.
func ShuttingDown(ctx context.Context) bool { return Booted() && shutdownQueued(ctx) }

func shutdownQueued(ctx context.Context) bool {
	state, _ := exec.CommandContext(ctx, "systemctl", "is-system-running").Output() // It fails for every state but "running".
	switch strings.TrimSpace(string(state)) {
	case "stopping":
		return true
	case "initializing", "starting": // A host whose boot never finished reports this until it is off.
		job, _ := systemctl(ctx, "list-jobs", "--no-legend", "shutdown.target")
		return slices.Contains(strings.Fields(job), "start")
	}
	return false
}

// ShutdownHook is a command that runs when the host shuts down, whether or not the unit that it belongs to is running.
type ShutdownHook struct {
	// Unit is an installed unit. It is stopped before the command runs.
	Unit string
	// Command also runs when the hook is removed, so it must check ShuttingDown. It must not wait for a systemd job.
	Command []string
	// ScopePrefix ends in a dash. The scopes whose names start with it are stopped only after the command.
	ScopePrefix string
	// Timeout is how long systemd waits for the unit to stop, and then for the command.
	Timeout time.Duration
}

// Install activates the hook until the next boot, as the ExecStop of a unit that has no process. Uninstalling h.Unit
// removes the hook. The ordering is set in drop-ins, since those also apply to scopes that already run, and to a unit
// that another wetdock wrote.
func (h ShutdownHook) Install(ctx context.Context) error {
	f, err := filesOf(h.Unit)
	if err = errors.Join(err, Unit{Name: f.hook(), Command: h.Command}.check()); err != nil {
		return err
	}
	timeout := fmt.Sprintf("TimeoutStopSec=%d\n", int(h.Timeout.Seconds()))
	changed := false
	for path, text := range map[string]string{
		filepath.Join(unitDir, f.hook()):                             h.text(f) + timeout,
		filepath.Join(f.unit+".d", f.dropIn()):                       "[Service]\n" + timeout,
		filepath.Join(unitDir, h.ScopePrefix+".scope.d", f.dropIn()): "[Unit]\nBefore=" + f.name + " " + f.hook() + "\n",
	} {
		old, _ := os.ReadFile(path) // The file does not exist at first.
		changed = changed || string(old) != header+text
		err = errors.Join(err, atomicfile.Write(path, []byte(header+text), 0o644))
	}
	if err == nil && changed {
		_, err = systemctl(ctx, "daemon-reload")
	}
	if err != nil {
		return err
	}
	return Start(ctx, f.hook())
}

// text relies on systemd stopping units in the reverse of their order.
func (h ShutdownHook) text(f files) string {
	// With the dash, a failure leaves no failed unit behind.
	return `[Unit]
Description=Graceful shutdown of the pods of ` + f.name + `
After=` + afterUnits + `
Before=` + f.name + `
RequiresMountsFor=` + quote(filepath.Dir(h.Command[0])) + `

[Service]
Type=oneshot
RemainAfterExit=yes
SyslogIdentifier=wetdock
ExecStop=-` + commandLine(h.Command) + "\n"
}

func (f files) hook() string { return strings.TrimSuffix(f.name, ".service") + "-shutdown.service" }

func (f files) dropIn() string { return strings.TrimSuffix(f.hook(), ".service") + ".conf" }

// removeHook leaves the reload to its caller.
func (f files) removeHook(ctx context.Context, stopFlags []string) error {
	if Installed(f.hook()) {
		if _, err := systemctl(ctx, append([]string{"stop", f.hook()}, stopFlags...)...); err != nil {
			return err
		}
		if err := os.Remove(filepath.Join(unitDir, f.hook())); err != nil {
			return err
		}
	}
	paths, err := filepath.Glob(filepath.Join(unitDir, "*.d", f.dropIn()))
	for _, path := range paths {
		err = errors.Join(err, os.Remove(path))
		_ = os.Remove(filepath.Dir(path)) // The directory stays if it holds anything else.
	}
	return err
}
