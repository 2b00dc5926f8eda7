// Package state defines the layout of the directory that holds all state of one agent.
package state

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"github.com/wetdock/wetdock/internal/base/atomicfile"
	"github.com/wetdock/wetdock/internal/base/pki"
	"github.com/wetdock/wetdock/internal/wire"
	"github.com/wetdock/wetdock/internal/wire/agentapi"
)

// Format is the version of the whole directory's layout.
const Format = 1

// FrontDoorVariable is the environment variable that gives a local machine's agent the front door's current address.
const FrontDoorVariable = "WETDOCK_FRONT_DOOR"

// Directories of a node outside its Dir: one where Kubernetes tools expect it, and one for what must not outlive a boot.
const (
	KubeletDir = "/var/lib/kubelet"
	RunDir     = "/run/wetdock"
)

// Dir is the absolute path of an agent's directory.
type Dir string

func (d Dir) join(name string) string { return filepath.Join(string(d), name) }

// Identity is the file that makes this machine a member of a cluster.
func (d Dir) Identity() string { return d.join("machine.json") }

// Token is where the service leaves a local machine's token.
func (d Dir) Token() string { return d.join("token") }

// Lock is the lock file that the running agent holds.
func (d Dir) Lock() string { return d.join("agent.lock") }

// Binaries holds the binaries by digest.
func (d Dir) Binaries() string { return d.join("programs") }

// Bin holds a link to each binary in use.
func (d Dir) Bin() string { return d.join("bin") }

// Config holds the last configuration from the service, and the files made from it.
func (d Dir) Config() string { return d.join("config") }

// Logs holds a log for each program.
func (d Dir) Logs() string { return d.join("logs") }

// ConnectError holds why the agent last failed to reach the service. The service reads it from a local machine that is not admitted.
func (d Dir) ConnectError() string { return filepath.Join(d.Logs(), "connect-error") }

// Containerd holds images and containers.
func (d Dir) Containerd() string { return d.join("containerd") }

// Volumes holds a directory for each PersistentVolume.
func (d Dir) Volumes() string { return d.join("volumes") }

// Host holds the state files that describe changes to the machine.
func (d Dir) Host() string { return d.join("host") }

// Footprint describes a joined machine as it was before it joined. A local machine has none.
func (d Dir) Footprint() string { return filepath.Join(d.Host(), "before.json") }

// FootprintWithVolumes is the footprint's format once the machine holds a volume. A wetdock that knows only format 1
// would erase Volumes when it leaves, but refuses to leave with this format. The machine's own wetdock command may be
// that old, since only the agent follows the service's version.
const FootprintWithVolumes = 2

// ProtectVolumes raises the footprint's format to FootprintWithVolumes, if there is a footprint.
func (d Dir) ProtectVolumes() error {
	var footprint map[string]any
	if err := atomicfile.ReadJSON(d.Footprint(), &footprint); errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if format, _ := footprint["format"].(float64); err != nil || format != Format {
		return err
	}
	footprint["format"] = FootprintWithVolumes
	return atomicfile.WriteJSON(d.Footprint(), footprint)
}

// CleanupRequest is a file that exists once the service has asked the machine to clean itself up.
func (d Dir) CleanupRequest() string { return filepath.Join(d.Host(), "wipe") }

// CleanupRequest is the content of the file at Dir.CleanupRequest.
type CleanupRequest struct {
	Format       int      `json:"format"`
	EraseVolumes []string `json:"eraseVolumes,omitempty"`
}

// Entries lists everything that wetdock puts in the directory except Volumes, which outlives the rest. The state files are last.
func (d Dir) Entries() []string {
	return []string{d.Containerd(), d.Logs(), d.Config(), d.Bin(), d.Binaries(), d.Token(), d.Lock(), d.Identity(), d.Host()}
}

// Identity holds a machine's certificate, and the address and CA of its service.
type Identity struct {
	Format    int      `json:"format"`
	FrontDoor string   `json:"frontDoor"`
	ServiceCA string   `json:"serviceCA"`
	Pair      pki.Pair `json:"pair"`
}

// ReadIdentity returns an error that matches fs.ErrNotExist on a machine that has not joined.
func (d Dir) ReadIdentity() (Identity, error) {
	var id Identity
	if err := atomicfile.ReadJSON(d.Identity(), &id); err != nil {
		return id, err
	}
	if id.Format > Format {
		return id, fmt.Errorf("%s has format %d, and this wetdock knows only %d; run %s",
			d, id.Format, Format, filepath.Join(d.Bin(), agentapi.FileWetdock))
	}
	return id, nil
}

// SaveIdentity writes the identity durably.
func (d Dir) SaveIdentity(id Identity) error {
	id.Format = Format
	return atomicfile.WriteJSON(d.Identity(), id)
}

// IDs returns the cluster and machine ids from the certificate.
func (id Identity) IDs() (wire.Identity, error) {
	cert, err := pki.ParseCert(id.Pair.Cert)
	if err != nil {
		return wire.Identity{}, err
	}
	ids, ok := wire.IdentityOf(cert)
	if !ok {
		return ids, errors.New("the certificate does not belong to a machine")
	}
	return ids, nil
}
