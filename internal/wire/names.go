// Package wire holds what wetdock's processes agree on: TLS names, identities, routes and messages.
// Agents of an earlier release speak it too, so it only grows.
package wire

import (
	"crypto/x509"
	"crypto/x509/pkix"
	"net/netip"
	"strconv"
	"strings"

	"github.com/wetdock/wetdock/internal/base/randomid"
)

const (
	// Domain ends every TLS name. It is never looked up.
	Domain = "wetdock.internal"
	// ServiceName is the TLS name of the service's own endpoint.
	ServiceName = "service." + Domain
	// HostName is how nodes and pods of local machines name the service's host.
	HostName = "host." + Domain
	// RosterAddress is where an API server asks its gateway whether a machine still belongs to the cluster.
	RosterAddress = "roster." + Domain + ":80"
	// MachineGroup, followed by a machine's id, is a group in the certificates of its kubelet and kube-proxy.
	MachineGroup = "wetdock:machine:"
)

// NodeAPI is where every agent answers for its cluster's API server.
var NodeAPI = netip.MustParseAddrPort("198.19.255.1:6443")

// Door is what a TLS name asks the front door for.
type Door string

// The doors. The first two lead to a plane's gateway.
const (
	DoorAPI     Door = "api"
	DoorTunnel  Door = "tunnel"
	DoorService Door = "service"
)

// Name is the TLS name of one door of a plane.
func (d Door) Name(planeID, domain string) string { return string(d) + "-" + planeID + "." + domain }

// MaxMembers is the most replicas that a plane has.
const MaxMembers = 3

// MemberName is the TLS name of one member's gateway.
func MemberName(planeID string, member int) string {
	return DoorTunnel.Name(planeID, "m"+strconv.Itoa(member)+"."+Domain)
}

// Route reads a TLS name. Only its first label counts, and any name that is no plane's is the service's.
func Route(serverName string) (door Door, planeID string) {
	label, _, _ := strings.Cut(strings.ToLower(serverName), ".")
	kind, id, _ := strings.Cut(label, "-")
	if door = Door(kind); (door == DoorAPI || door == DoorTunnel) && randomid.Valid(id) {
		return door, id
	}
	return DoorService, ""
}

// Identity is who holds a certificate from the service's CA: a machine, or, if zero, the service itself.
type Identity struct {
	ClusterID string
	MachineID string
}

// ServiceUser is the service's own name, at gateways and API servers.
const ServiceUser = "wetdock:service"

const machinesGroup = "wetdock:machines"

// Subject is how a certificate states the identity.
func (i Identity) Subject() pkix.Name {
	if i.IsService() {
		return pkix.Name{CommonName: ServiceUser}
	}
	return pkix.Name{CommonName: i.MachineID, Organization: []string{machinesGroup}, OrganizationalUnit: []string{i.ClusterID}}
}

// IsService tells whether this is the service itself.
func (i Identity) IsService() bool { return i == Identity{} }

// IdentityOf reads a certificate that the caller has verified against the service's CA.
func IdentityOf(cert *x509.Certificate) (id Identity, ok bool) {
	s := cert.Subject
	if len(s.Organization) == 1 && s.Organization[0] == machinesGroup && len(s.OrganizationalUnit) == 1 {
		id = Identity{ClusterID: s.OrganizationalUnit[0], MachineID: s.CommonName}
		return id, randomid.Valid(id.ClusterID) && randomid.Valid(id.MachineID)
	}
	return Identity{}, s.CommonName == ServiceUser
}
