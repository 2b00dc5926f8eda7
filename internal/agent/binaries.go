package agent

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/wetdock/wetdock/internal/agent/state"
	"github.com/wetdock/wetdock/internal/artifacts/binaries"
	"github.com/wetdock/wetdock/internal/wire/agentapi"
)

// ensureBinaries installs the binaries that the service names, including wetdock. A local machine shares the service's
// store, and its init starts the right agent.
func (a *applier) ensureBinaries(ctx context.Context, c *agentapi.MachineConfig) error {
	if slices.Equal(a.linked, c.Files) {
		return nil
	}
	current := true
	if !c.Local {
		if err := a.service.Fetch(ctx, a.store, c.Files, func(line string) { slog.Info(line) }); err != nil {
			return err
		}
		var err error
		if current, err = a.isCurrent(ctx, c.Files); err != nil {
			return err
		}
	}
	if err := LinkBinaries(a.dir, a.store, c.Files); err != nil {
		return err
	}
	if !current {
		// The new agent must not start from a configuration that names the old binary.
		return errors.Join(errUpdated, a.saveConfig(*c))
	}
	a.linked = c.Files
	if c.Local {
		return nil
	}
	var keep []binaries.File
	for _, f := range c.Files {
		keep = append(keep, binaries.File(f))
	}
	return a.store.Prune(keep)
}

// isCurrent reports whether this process is the wetdock among files. It reports false only after it has checked that the
// new binary runs on this machine.
func (a *applier) isCurrent(ctx context.Context, files []agentapi.File) (bool, error) {
	i := slices.IndexFunc(files, func(f agentapi.File) bool { return f.Name == agentapi.FileWetdock })
	if i < 0 {
		return true, nil
	}
	path := a.store.Path(binaries.File(files[i]))
	running, errRunning := os.Stat("/proc/self/exe")
	wanted, errWanted := os.Stat(path)
	if err := errors.Join(errRunning, errWanted); err != nil || os.SameFile(running, wanted) {
		return true, err
	}
	if out, err := exec.CommandContext(ctx, path, "help").CombinedOutput(); err != nil {
		return true, fmt.Errorf("the service's wetdock does not run on this machine: %w: %.200s", err, out)
	}
	return false, nil
}

// LinkBinaries points the links in dir.Bin at these files.
func LinkBinaries(dir state.Dir, store *binaries.Store, files []agentapi.File) error {
	if err := os.MkdirAll(dir.Bin(), 0o755); err != nil {
		return err
	}
	for _, f := range files {
		if err := binaries.File(f).Validate(); err != nil {
			return err
		}
		link, target := filepath.Join(dir.Bin(), f.Name), store.Path(binaries.File(f))
		if now, _ := os.Readlink(link); now == target {
			continue
		}
		os.Remove(link + ".new")
		if err := errors.Join(os.Symlink(target, link+".new"), os.Rename(link+".new", link)); err != nil {
			return err
		}
	}
	return nil
}
