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
	// Domain is the suffix of every TLS name. It is never looked up in DNS.
	Domain = "wetdock.internal"
	// ServiceName is the TLS name of the service's own endpoint.
	ServiceName = "service." + Domain
	// HostName is the name by which nodes and pods of local machines reach the service's host.
	HostName = "host." + Domain
	// MembershipAddress is where an API server asks its gateway whether a machine still belongs to the cluster.
	MembershipAddress = "roster." + Domain + ":80"
	// MachineGroup, followed by a machine's id, is a group in the certificates of its kubelet and kube-proxy.
	MachineGroup = "wetdock:machine:"
)

// NodeAPI is the address at which every agent proxies its cluster's API server.
var NodeAPI = netip.MustParseAddrPort("198.19.255.1:6443")

// Door is the destination that a TLS name selects at the front door.
type Door string

// The doors. The first two lead to a plane's gateway.
const (
	DoorAPI     Door = "api"
	DoorTunnel  Door = "tunnel"
	DoorService Door = "service"
)

// Name returns the TLS name of one door of a plane.
func (d Door) Name(planeID, domain string) string { return string(d) + "-" + planeID + "." + domain }

// MaxMembers is the maximum number of replicas of a plane.
const MaxMembers = 3

// MemberName is the TLS name of one member's gateway.
func MemberName(planeID string, member int) string {
	return DoorTunnel.Name(planeID, "m"+strconv.Itoa(member)+"."+Domain)
}

// Route parses a TLS name. Only the first label counts, and a name that belongs to no plane leads to the service.
func Route(serverName string) (door Door, planeID string) {
	label, _, _ := strings.Cut(strings.ToLower(serverName), ".")
	kind, id, _ := strings.Cut(label, "-")
	door = Door(kind)
	if (door == DoorAPI || door == DoorTunnel) && randomid.Valid(id) {
		return door, id
	}
	return DoorService, ""
}

// Identity is the holder of a certificate from the service's CA: a machine or, if zero, the service itself.
type Identity struct {
	ClusterID string
	MachineID string
}

// ServiceUser is the service's user name at gateways and API servers.
const ServiceUser = "wetdock:service"

const machinesGroup = "wetdock:machines"

// Subject returns the certificate subject that encodes the identity.
func (i Identity) Subject() pkix.Name {
	if i.IsService() {
		return pkix.Name{CommonName: ServiceUser}
	}
	return pkix.Name{CommonName: i.MachineID, Organization: []string{machinesGroup}, OrganizationalUnit: []string{i.ClusterID}}
}

// IsService reports whether this is the service itself.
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
