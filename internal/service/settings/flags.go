package settings

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/wetdock/wetdock/internal/base/home"
	"github.com/wetdock/wetdock/internal/installation"
	"github.com/wetdock/wetdock/internal/network/ipam"
	"github.com/wetdock/wetdock/internal/service/console/certfiles"
)

// Options are the flags of serve. An empty flag keeps the saved setting.
type Options struct {
	Home                                       home.Home
	Listen, Advertise, Domain, Network, Source string
	ConsoleCert, ConsoleKey                    string
	CertificateLife                            time.Duration
	Hosted                                     installation.Options
}

// With applies the flags, or returns an error that names the invalid one.
func (s Settings) With(o Options) (Settings, error) {
	var err error
	if o.Listen != "" || !s.Listen.IsValid() {
		oldPort := fmt.Sprint(":", s.Listen.Port())
		s.Listen, err = parseListen(cmp.Or(o.Listen, DefaultListen))
		if err != nil {
			return s, err
		}
		// An advertised port follows the front door's, unless the two already differed.
		if host, same := strings.CutSuffix(s.Advertise, oldPort); same {
			s.Advertise = fmt.Sprint(host, ":", s.Listen.Port())
		}
	}
	if o.Advertise != "" {
		s.Advertise, err = parseAdvertise(o.Advertise, s.Listen.Port())
		if err != nil {
			return s, err
		}
	}
	if o.Domain != "" {
		s.Domain = strings.ToLower(strings.TrimSuffix(o.Domain, "."))
		if len(validation.IsDNS1123Subdomain(s.Domain)) > 0 {
			return s, fmt.Errorf("--domain %q is not a domain name; write it like k8s.example.com", o.Domain)
		}
	}
	if o.Network != "" {
		network, err := netip.ParsePrefix(o.Network)
		if err == nil {
			err = ipam.CheckNetwork(network)
		}
		if err != nil {
			return s, fmt.Errorf("--network %q: %w; write it like 10.208.0.0/13", o.Network, err)
		}
		if s.Network.IsValid() && s.Network != network {
			return s, fmt.Errorf("--network cannot change from %s, which holds the clusters' node addresses; leave it out, or start anew with wetdock down --purge",
				s.Network)
		}
		s.Network = network
	}
	s.CertificateLife = cmp.Or(o.CertificateLife, s.CertificateLife)
	s.ConsoleTLS, err = consoleTLS(s.ConsoleTLS, o.ConsoleCert, o.ConsoleKey)
	if err != nil {
		return s, err
	}
	s.Source = cmp.Or(o.Source, s.Source)
	if s.Source != "" && !strings.Contains(s.Source, "://") {
		s.Source, err = filepath.Abs(s.Source)
	}
	return s, err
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
		return "", fmt.Errorf(
			"--advertise %q is not a name or address at which others reach this host; write it like wetdock.example.com:7443", text)
	}
	return net.JoinHostPort(host, port), nil
}

// consoleTLS applies the flags for the console's certificate.
// Files from the saved settings are not checked, so that they cannot prevent a start.
func consoleTLS(saved certfiles.Files, cert, key string) (certfiles.Files, error) {
	switch {
	case cert == "" && key == "":
		return saved, nil
	case cert == "none":
		return certfiles.Files{}, nil
	case cert == "" || key == "":
		return saved, errors.New("--console-cert and --console-key go together; give both, even if one file holds both")
	}
	cert, errCert := filepath.Abs(cert)
	key, errKey := filepath.Abs(key)
	files := certfiles.Files{Cert: cert, Key: key}
	_, err := files.Load()
	err = errors.Join(errCert, errKey, err)
	if err != nil {
		return saved, fmt.Errorf("--console-cert and --console-key: %w", err)
	}
	return files, nil
}
