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
	recordFormat = 1

	recordFile    = "network.json"
	pathsFile     = "paths.json"
	nodePortsFile = "node-ports.json"
	leaseDir      = "pod-addresses"
)

// record holds all that Remove needs. It is written before the first change to the machine.
type record struct {
	Format    int          `json:"format"`
	MachineID string       `json:"machineID"`
	PodRange  netip.Prefix `json:"podRange,omitzero"`
	CNIFile   string       `json:"cniFile,omitempty"`
	// Secret is what the keys that sign probes are derived from.
	Secret []byte `json:"secret"`
	// ForeignTables are named like those of the node's other programs, but were there before.
	ForeignTables []string `json:"foreignTables,omitempty"`
	// Forwarding is nil if that was on without wetdock.
	Forwarding *forwarding.Before `json:"forwarding,omitempty"`
}

func newRecord(c Config, cniDir string) *record {
	r := &record{Format: recordFormat, MachineID: c.MachineID, Secret: make([]byte, 32)}
	rand.Read(r.Secret)
	if c.CNI {
		r.PodRange, r.CNIFile = c.PodRange, filepath.Join(cniDir, cniFileName(cniDir))
	}
	return r
}

func readRecord(dir string) (*record, error) {
	path := filepath.Join(dir, recordFile)
	r := new(record)
	if err := atomicfile.ReadJSON(path, r); err != nil {
		return nil, err
	}
	if r.Format != recordFormat {
		return nil, fmt.Errorf("%s has format %d, and this wetdock knows only %d; use the wetdock that wrote it", path, r.Format, recordFormat)
	}
	if !randomid.Valid(r.MachineID) {
		return nil, fmt.Errorf("%s is damaged: it names no machine", path)
	}
	return r, nil
}

func (r *record) write(dir string) error {
	return atomicfile.WriteJSON(filepath.Join(dir, recordFile), r)
}

// savedPaths lets a new agent go on where the last one stopped. Losing it costs a few seconds on the relay.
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
		slog.Warn("the paths to other machines will be probed anew", "err", err)
	}
	if err != nil || saved.Format != recordFormat {
		return nil
	}
	return saved.Peers
}

func writePaths(dir string, peers map[string]savedPath) error {
	data, err := json.Marshal(savedPaths{Format: recordFormat, Peers: peers})
	if err != nil {
		return err
	}
	return atomicfile.WriteDerived(filepath.Join(dir, pathsFile), data, 0o600)
}
