// Package home defines the layout of the directory that holds all state of one service.
package home

import (
	"os"
	"path/filepath"

	"github.com/wetdock/wetdock/internal/base/randomid"
)

// Where the state lives when WETDOCK_HOME is not set.
const (
	DefaultService = "/var/lib/wetdock"
	DefaultAgent   = "/var/lib/wetdock-agent"
)

// Home is the absolute path of a service's directory.
type Home string

// Find returns WETDOCK_HOME as an absolute path or, if that is not set, the fallback.
func Find(fallback string) (dir string, chosen bool) {
	dir = os.Getenv("WETDOCK_HOME")
	if dir == "" {
		return fallback, false
	}
	if abs, err := filepath.Abs(dir); err == nil {
		dir = abs
	}
	return dir, true
}

func (h Home) join(parts ...string) string {
	return filepath.Join(append([]string{string(h)}, parts...)...)
}

// StateFile is the file that describes the service.
func (h Home) StateFile() string { return h.join("service.json") }

// Lock is the lock file that the running service holds.
func (h Home) Lock() string { return h.join("service.lock") }

// PID holds the running service's process id.
func (h Home) PID() string { return h.join("service.pid") }

// Keys holds the service's CA and the management API's keys.
func (h Home) Keys() string { return h.join("keys.json") }

// ClientConfig is the operator's kubeconfig for the management API.
func (h Home) ClientConfig() string { return h.join("client.kubeconfig") }

// Operators holds a copy of ClientConfig for each user who ran sudo wetdock up, named by user id.
func (h Home) Operators() string { return h.join("operators") }

// Logs holds the service's own log.
func (h Home) Logs() string { return h.join("logs") }

// Binaries holds every binary that the service runs or supplies to agents, by digest.
func (h Home) Binaries() string { return h.join("programs") }

// Host holds the state files that describe changes to the host, and the service's socket.
func (h Home) Host() string { return h.join("host") }

// Socket is where the front door hands over connections for the service's endpoint.
func (h Home) Socket() string { return h.join("host", "service.sock") }

// Revocation holds an operator's certificate until the service has replaced the CA that signed it.
func (h Home) Revocation() string { return h.join("host", "revoke.crt") }

// FrontDoor is the front door's sandbox.
func (h Home) FrontDoor() string { return h.join("frontdoor") }

// Planes holds a directory for each control plane, named by its id.
func (h Home) Planes() string { return h.join("planes") }

// PlaneData holds a control plane's etcd.
func (h Home) PlaneData(id string) string { return h.join("planes", id, "data") }

// Routers holds a sandbox for each router, named by its cluster's id.
func (h Home) Routers() string { return h.join("routers") }

// Machines holds a sandbox for each local machine, named by its id.
func (h Home) Machines() string { return h.join("machines") }

// Images holds the loaded archives, in a directory for each cluster's id.
func (h Home) Images() string { return h.join("images") }

// Backups is the backup store, unless the operator has chosen another.
func (h Home) Backups() string { return h.join("backups") }

// BackupKey is a copy of the backup encryption keys, for the operator to store elsewhere.
func (h Home) BackupKey() string { return h.join("backup.key") }

// Entries lists everything that wetdock puts in a home, with the state file last. Anything else there is not wetdock's.
func (h Home) Entries() []string {
	return []string{
		h.Machines(), h.Routers(), h.Planes(), h.FrontDoor(), h.Images(), h.Binaries(), h.Host(), h.Logs(),
		h.Backups(), h.BackupKey(), h.Operators(), h.ClientConfig(), h.Keys(), h.PID(), h.Lock(), h.StateFile(),
	}
}

// IDsIn lists the directories in dir that are named by an id, as those of control planes and machines are.
func IDsIn(dir string) (ids []string) {
	entries, _ := os.ReadDir(dir) // The directory does not exist until its first entry is created.
	for _, entry := range entries {
		if entry.IsDir() && randomid.Valid(entry.Name()) {
			ids = append(ids, entry.Name())
		}
	}
	return ids
}
