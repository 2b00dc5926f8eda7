package service

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/wetdock/wetdock/internal/base/atomicfile"
	"github.com/wetdock/wetdock/internal/base/home"
	"github.com/wetdock/wetdock/internal/base/randomid"
	"github.com/wetdock/wetdock/internal/installation"
	"github.com/wetdock/wetdock/internal/network/ipam"
	"github.com/wetdock/wetdock/internal/service/console/certfiles"
)

const (
	recordFormat  = 1
	defaultListen = "127.0.0.1:7443"
)

// Options are the flags of serve. An empty one keeps what the home has recorded.
type Options struct {
	Home                                       home.Home
	Listen, Advertise, Domain, Network, Source string
	ConsoleCert, ConsoleKey                    string
	CertificateLife                            time.Duration
	Hosted                                     installation.Options
}

// Record describes a service. Its format stands for the whole home's.
type Record struct {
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
	// UpgradingTo is the version that it is started with while an upgrade is under way.
	UpgradingTo string `json:"upgradingTo,omitempty"`
}

// ReadRecord returns an empty record for a home that no service has used.
func ReadRecord(h home.Home) (Record, error) {
	var r Record
	err := atomicfile.ReadJSON(h.Record(), &r)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		// A new identity would orphan what is there, and --purge would later take what is someone else's.
		for _, entry := range []string{h.Planes(), h.Machines(), h.Routers(), h.Images(), h.Keys()} {
			if _, err := os.Lstat(entry); err == nil {
				return r, fmt.Errorf("%s exists, but %s does not; put that file back, or choose an empty folder as WETDOCK_HOME", entry, h.Record())
			}
		}
		return r, nil
	case err == nil && r.Format > recordFormat:
		return r, fmt.Errorf("%s has format %d, and this wetdock knows only %d; run the newer wetdock that wrote it", h, r.Format, recordFormat)
	case err == nil && (!randomid.Valid(r.ID) || !r.Network.IsValid()):
		err = fmt.Errorf("%s is damaged: it lacks the service's id or network", h.Record())
	}
	if err != nil && !errors.Is(err, fs.ErrPermission) {
		err = fmt.Errorf("%w; put back a copy of it", err)
	}
	return r, err
}

// with applies the flags, or says which one is wrong.
func (r Record) with(o Options) (Record, error) {
	var err error
	if o.Listen != "" || !r.Listen.IsValid() {
		oldPort := fmt.Sprint(":", r.Listen.Port())
		if r.Listen, err = parseListen(cmp.Or(o.Listen, defaultListen)); err != nil {
			return r, err
		}
		// An advertised port follows the front door's, unless it was another all along.
		if host, same := strings.CutSuffix(r.Advertise, oldPort); same {
			r.Advertise = fmt.Sprint(host, ":", r.Listen.Port())
		}
	}
	if o.Advertise != "" {
		if r.Advertise, err = parseAdvertise(o.Advertise, r.Listen.Port()); err != nil {
			return r, err
		}
	}
	if o.Domain != "" {
		if r.Domain = strings.ToLower(strings.TrimSuffix(o.Domain, ".")); len(validation.IsDNS1123Subdomain(r.Domain)) > 0 {
			return r, fmt.Errorf("--domain %q is no domain name; write it like k8s.example.com", o.Domain)
		}
	}
	if o.Network != "" {
		network, err := netip.ParsePrefix(o.Network)
		if err == nil {
			err = ipam.CheckNetwork(network)
		}
		if err != nil {
			return r, fmt.Errorf("--network %q: %w; write it like 10.208.0.0/13", o.Network, err)
		}
		if r.Network.IsValid() && r.Network != network {
			return r, fmt.Errorf("--network cannot change from %s, which holds the clusters' node addresses; leave it out, or start anew with wetdock down --purge", r.Network)
		}
		r.Network = network
	}
	r.CertificateLife = cmp.Or(o.CertificateLife, r.CertificateLife)
	if r.ConsoleTLS, err = consoleTLS(r.ConsoleTLS, o.ConsoleCert, o.ConsoleKey); err != nil {
		return r, err
	}
	if r.Source = cmp.Or(o.Source, r.Source); r.Source != "" && !strings.Contains(r.Source, "://") {
		r.Source, err = filepath.Abs(r.Source)
	}
	return r, err
}

func parseListen(text string) (netip.AddrPort, error) {
	full := strings.Replace(text, "localhost:", "127.0.0.1:", 1)
	if strings.HasPrefix(full, ":") {
		full = "0.0.0.0" + full
	}
	listen, err := netip.ParseAddrPort(full)
	if err != nil || listen.Port() == 0 {
		return listen, fmt.Errorf("--listen %q is not an address of this host with a port; write it like 0.0.0.0:7443", text)
	}
	return listen, nil
}

func parseAdvertise(text string, defaultPort uint16) (string, error) {
	host, port, err := net.SplitHostPort(text)
	if err != nil {
		host, port = text, strconv.Itoa(int(defaultPort))
	}
	host = strings.ToLower(host)
	number, err := strconv.ParseUint(port, 10, 16)
	addr, notAddr := netip.ParseAddr(host)
	if err != nil || number == 0 || addr.IsUnspecified() || (notAddr != nil && len(validation.IsDNS1123Subdomain(host)) > 0) {
		return "", fmt.Errorf("--advertise %q is not a name or address at which others reach this host; write it like wetdock.example.com:7443", text)
	}
	return net.JoinHostPort(host, port), nil
}

// Loopback is the front door as this host reaches it.
func (r Record) Loopback() string {
	return netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), r.Listen.Port()).String()
}

// listeners are loopback, the routers' links, and whatever --listen adds.
func (r Record) listeners() []string {
	if r.Listen.Addr().IsUnspecified() {
		return []string{r.Listen.String()}
	}
	all := []string{r.Loopback(), netip.AddrPortFrom(ipam.HostAddress(r.Network), r.Listen.Port()).String()}
	if r.Listen.String() != r.Loopback() {
		all = append(all, r.Listen.String())
	}
	return all
}

// advertised is the front door as others reach it. own is this host's main address, if it has one.
func (r Record) advertised(own netip.Addr) string {
	switch {
	case r.Advertise != "":
		return r.Advertise
	case !r.Listen.Addr().IsUnspecified():
		return r.Listen.String()
	case own.IsValid():
		return netip.AddrPortFrom(own, r.Listen.Port()).String()
	}
	return r.Loopback()
}
