//go:build linux

package gateway

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"net/netip"
	"os"
	"slices"

	"github.com/wetdock/wetdock/internal/base/randomid"
)

// Config is the gateway's configuration file, in JSON. The service replaces it atomically. ClusterID, the sockets, Local and
// ReadyFile are read only at the start. The other fields and the PEM files may change.
type Config struct {
	ClusterID    string
	ClusterName  string                         // for messages
	DoorSocket   string                         // where the front door hands over connections
	DoorAddress  string                         `json:",omitempty"` // instead of DoorSocket, for front doors on other hosts
	EgressSocket string                         // where the API server sends HTTP CONNECT
	Local        string                         // where the plane's own controllers reach the API server
	APIServer    string                         // host:port
	Predecessor  string                         // host:port of the API server that serves until APIServer is ready
	APIProbe     struct{ CA, Cert, Key string } // PEM files, to ask for /readyz under the name localhost
	ReadyFile    string                         // exists once the API server has been ready, or is about to be; then holds its address

	// PEM files: the service's CA bundle, and the certificate for the tunnel's name.
	CA, Cert, Key string

	// APISources, if there are any, are the only ranges from which outside clients may call the API.
	APISources []netip.Prefix `json:",omitempty"`
	// APIServing names the API server's own PEM files, which the gateway uses to explain a refusal to all other clients.
	APIServing struct{ Cert, Key string }

	// Gateways is the number of the plane's gateways, if it has several. Agents learn it, and connect to each.
	Gateways int `json:",omitempty"`
	// Member is this gateway's index among them, starting at 0.
	Member int `json:",omitempty"`

	ServiceRange netip.Prefix
	Machines     []Machine
}

// Machine may hold a tunnel, and owns its address, its name and its pod range.
type Machine struct {
	ID, Name string
	Address  netip.Addr
	PodRange netip.Prefix
	// Router marks the cluster's router, which uses only the relay.
	Router bool `json:",omitempty"`
}

func parseConfig(data []byte) (Config, error) {
	var c Config
	if err := json.Unmarshal(data, &c); err != nil {
		return c, err
	}
	if !randomid.Valid(c.ClusterID) {
		return c, fmt.Errorf("ClusterID %q is no id", c.ClusterID)
	}
	for _, field := range [][2]string{
		{"DoorSocket", c.DoorSocket + c.DoorAddress}, {"APIServer", c.APIServer}, {"CA", c.CA}, {"Cert", c.Cert}, {"Key", c.Key},
	} {
		if field[1] == "" {
			return c, fmt.Errorf("%s is not set", field[0])
		}
	}
	return c, nil
}

// credentials is a TLS configuration that is built from PEM files, and rebuilt when they change.
type credentials struct {
	pem    [][]byte
	config *tls.Config
}

// load keeps the last good configuration if it fails: a certificate and its key are not replaced at the same instant.
func (c *credentials) load(ca, cert, key string) error {
	var pem [][]byte
	for _, path := range []string{ca, cert, key} {
		data, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		pem = append(pem, data)
	}
	if slices.EqualFunc(pem, c.pem, bytes.Equal) {
		return nil
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(pem[0]) {
		return fmt.Errorf("%s holds no certificate", ca)
	}
	pair, err := tls.X509KeyPair(pem[1], pem[2])
	if err != nil {
		return fmt.Errorf("%s with %s: %w", cert, key, err)
	}
	c.pem, c.config = pem, &tls.Config{Certificates: []tls.Certificate{pair}, RootCAs: roots, ClientCAs: roots}
	return nil
}
