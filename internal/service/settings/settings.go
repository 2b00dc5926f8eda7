// Package settings holds a service's id and the flags that it remembers, as service.json stores them.
package settings

import (
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"os"
	"time"

	"github.com/wetdock/wetdock/internal/artifacts/binaries"
	"github.com/wetdock/wetdock/internal/base/atomicfile"
	"github.com/wetdock/wetdock/internal/base/home"
	"github.com/wetdock/wetdock/internal/base/randomid"
	"github.com/wetdock/wetdock/internal/linux/disk"
	"github.com/wetdock/wetdock/internal/plane"
	"github.com/wetdock/wetdock/internal/service/console/certfiles"
	"github.com/wetdock/wetdock/internal/upgrade"
)

const (
	// Format is the newest format of the settings that this wetdock reads and writes.
	Format = 1
	// FirstDNSPort is where the search for a free port starts. Routers forward port 53 to the one that is chosen.
	FirstDNSPort = 15353
	// DefaultListen is the front door's address without --listen.
	DefaultListen = "127.0.0.1:7443"
)

// Settings describes a service. Its format is also that of the whole home.
type Settings struct {
	Format    int            `json:"format"`
	ID        string         `json:"id"`
	Listen    netip.AddrPort `json:"listen"`
	Advertise string         `json:"advertise,omitempty"`
	Domain    string         `json:"domain,omitempty"`
	Network   netip.Prefix   `json:"network"`
	DNSPort   uint16         `json:"dnsPort"`
	Source    string         `json:"source,omitempty"`
	// CertificateLife is pki.DefaultLife if zero.
	CertificateLife time.Duration `json:"certificateLife,omitempty"`
	// ConsoleTLS is the operator's own certificate for the console, if any.
	ConsoleTLS certfiles.Files `json:"consoleTLS,omitzero"`
	// Version is the Kubernetes version of the management API.
	Version string `json:"version"`
	// UpgradingTo is the version that the management API is started with while an upgrade is under way.
	UpgradingTo string `json:"upgradingTo,omitempty"`
}

// Read returns empty settings for a home that no service has used.
func Read(h home.Home) (Settings, error) {
	var s Settings
	err := atomicfile.ReadJSON(h.StateFile(), &s)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		// A new identity would orphan these files, and --purge would later delete someone else's.
		for _, entry := range []string{h.Planes(), h.Machines(), h.Routers(), h.Images(), h.Keys()} {
			if _, err := os.Lstat(entry); err == nil {
				return s, fmt.Errorf("%s exists, but %s does not; put that file back, or choose an empty directory as WETDOCK_HOME",
					entry, h.StateFile())
			}
		}
		return s, nil
	case err == nil && s.Format > Format:
		return s, fmt.Errorf("%s has format %d, and this wetdock knows only %d; run the newer wetdock that wrote it", h, s.Format, Format)
	case err == nil && (!randomid.Valid(s.ID) || !s.Network.IsValid()):
		err = fmt.Errorf("%s is damaged: it lacks the service's id or network", h.StateFile())
	}
	if err != nil && !errors.Is(err, fs.ErrPermission) {
		err = fmt.Errorf("%w; put back a copy of it", err)
	}
	return s, err
}

// Cache returns the cache that this service's binaries come from.
func (s Settings) Cache() binaries.Cache {
	return binaries.Cache{Dir: binaries.DefaultDir(), Source: s.Source}
}

// Save writes the settings before anything that they describe is created, and creates the home's private directories.
// It never lowers the management API's version.
func (s Settings) Save(h home.Home) error {
	_ = disk.EnsureReserve(h.Host()) // On a full disk, this frees enough space to start. A new home has no reserve.
	// s may come from a backup, or have been read before the running service upgraded its management API.
	if saved, err := Read(h); err == nil && saved.ID == s.ID && upgrade.Compare(saved.Version, s.Version) >= 0 {
		s.Version, s.UpgradingTo = saved.Version, saved.UpgradingTo
	}
	if err := atomicfile.WriteJSON(h.StateFile(), s); err != nil {
		return err
	}
	var err error
	for _, dir := range []string{h.Host(), h.Logs(), h.Planes(), h.Routers(), h.Machines(), h.Images()} {
		err = errors.Join(err, os.MkdirAll(dir, 0o700))
	}
	return err
}

// ManagementSpec describes the management API as a control plane.
func (s Settings) ManagementSpec() plane.Spec {
	return plane.Spec{
		ID: s.ID, Name: "the management API", Management: true, Domain: s.Domain, CertificateLife: s.CertificateLife,
		ServiceRange: netip.MustParsePrefix("10.96.0.0/24"), // Required, and never routed.
	}
}
