package systemd

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/wetdock/wetdock/internal/atomicfile"
)

// ShuttingDown reports whether systemd is shutting the host down.
func ShuttingDown(ctx context.Context) bool {
	if !Booted() {
		return false
	}
	state, _ := exec.CommandContext(ctx, "systemctl", "is-system-running").Output() // It fails for every state but "running".
	return strings.TrimSpace(string(state)) == "stopping"
}

// StopFirst has a shutdown stop an installed unit, and wait so long for it, before it stops the scopes whose names
// start with prefix, which must end in a dash. The unit can then end what runs in them in good order.
// Drop-ins reach scopes that already run, and a unit that another wetdock wrote.
func StopFirst(ctx context.Context, name, prefix string, timeout time.Duration) error {
	f, err := filesOf(name)
	if err != nil {
		return err
	}
	changed := false
	for dir, text := range map[string]string{
		f.unit + ".d": fmt.Sprintf("[Service]\nTimeoutStopSec=%d\n", int(timeout.Seconds())),
		filepath.Join(unitDir, prefix+".scope.d"): "[Unit]\nBefore=" + f.name + "\n",
	} {
		path := filepath.Join(dir, f.dropIn())
		old, _ := os.ReadFile(path) // There is none at first.
		changed = changed || string(old) != header+text
		err = errors.Join(err, atomicfile.Write(path, []byte(header+text), 0o644))
	}
	if err == nil && changed {
		_, err = systemctl(ctx, "daemon-reload")
	}
	return err
}

func (f files) dropIn() string { return strings.TrimSuffix(f.name, ".service") + "-shutdown.conf" }

func (f files) removeDropIns() error {
	paths, err := filepath.Glob(filepath.Join(unitDir, "*.d", f.dropIn()))
	for _, path := range paths {
		err = errors.Join(err, os.Remove(path))
		_ = os.Remove(filepath.Dir(path)) // It stays if it holds anything else.
	}
	return err
}
