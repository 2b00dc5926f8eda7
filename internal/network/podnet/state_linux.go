package podnet

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net/netip"
	"path/filepath"

	"github.com/wetdock/wetdock/internal/base/atomicfile"
	"github.com/wetdock/wetdock/internal/base/randomid"
	"github.com/wetdock/wetdock/internal/linux/forwarding"
)

const (
	stateFormat = 1

	stateFile     = "network.json"
	pathsFile     = "paths.json"
	nodePortsFile = "node-ports.json"
	leaseDir      = "pod-addresses"
)

// state is the content of the state file: all that Remove needs. It is written before the first change to the machine.
type state struct {
	Format    int          `json:"format"`
	MachineID string       `json:"machineID"`
	PodRange  netip.Prefix `json:"podRange,omitzero"`
	CNIFile   string       `json:"cniFile,omitempty"`
	// Secret is what the keys that sign probes are derived from.
	Secret []byte `json:"secret"`
	// ForeignTables have the names of the tables of the node's other programs, but existed before the machine joined.
	ForeignTables []string `json:"foreignTables,omitempty"`
	// Forwarding is nil if forwarding was on without wetdock.
	Forwarding *forwarding.Snapshot `json:"forwarding,omitempty"`
}

func newState(c Config, cniDir string) *state {
	r := &state{Format: stateFormat, MachineID: c.MachineID, Secret: make([]byte, 32)}
	rand.Read(r.Secret)
	if c.CNI {
		r.PodRange, r.CNIFile = c.PodRange, filepath.Join(cniDir, cniFileName(cniDir))
	}
	return r
}

func readState(dir string) (*state, error) {
	path := filepath.Join(dir, stateFile)
	r := new(state)
	if err := atomicfile.ReadJSON(path, r); err != nil {
		return nil, err
	}
	if r.Format != stateFormat {
		return nil, fmt.Errorf("%s has format %d, and this wetdock knows only %d; use the wetdock that wrote it", path, r.Format, stateFormat)
	}
	if !randomid.Valid(r.MachineID) {
		return nil, fmt.Errorf("%s is damaged: it names no machine", path)
	}
	return r, nil
}

func (r *state) write(dir string) error {
	return atomicfile.WriteJSON(filepath.Join(dir, stateFile), r)
}

// savedPaths lets a new agent continue where the last one stopped. Losing it costs a few seconds on the relay.
type savedPaths struct {
	Format int                  `json:"format"`
	Peers  map[string]savedPath `json:"peers"` // by id
}

type savedPath struct {
	Path     Path       `json:"path"`
	Endpoint netip.Addr `json:"endpoint"`
	MTU      int        `json:"mtu"`
	Key      []byte     `json:"key"`
}

func readPaths(dir string) map[string]savedPath {
	var saved savedPaths
	err := atomicfile.ReadJSON(filepath.Join(dir, pathsFile), &saved)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		slog.Warn("the paths to other machines will be probed again", "err", err)
	}
	if err != nil || saved.Format != stateFormat {
		return nil
	}
	return saved.Peers
}

func writePaths(dir string, peers map[string]savedPath) error {
	data, err := json.Marshal(savedPaths{Format: stateFormat, Peers: peers})
	if err != nil {
		return err
	}
	return atomicfile.WriteDerived(filepath.Join(dir, pathsFile), data, 0o600)
}
