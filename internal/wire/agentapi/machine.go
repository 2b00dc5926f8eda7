// Package agentapi holds the routes and messages between the service and its agents. Released agents use them too, so
// they may only be extended.
package agentapi

import (
	"net/netip"
	"time"

	"go4.org/netipx"
)

// Routes of the service's endpoint for a machine that holds a token, sent as a bearer token.
const (
	// RouteOffer takes a JoinRequest without a key, changes nothing, and answers with an Offer.
	RouteOffer = "POST /v1/join/offer"
	// RouteJoin takes a JoinRequest, and answers with an Admission.
	RouteJoin = "POST /v1/join"
	// RouteBinary answers with a File's content. An admitted machine may call it too.
	RouteBinary = "GET /v1/programs/{sha256}/{name}"
)

// Routes of the service's endpoint for a machine that holds its own certificate.
// Each answers 410 Gone once the machine is removed.
const (
	// RouteConfig answers with a MachineConfig, once its revision differs from the query "after", or after ConfigWait.
	RouteConfig = "GET /v1/machine/config"
	// RouteReport takes a Report.
	RouteReport = "PUT /v1/machine/report"
	// RouteReadiness answers with a Readiness.
	RouteReadiness = "GET /v1/machine/readiness"
	// RouteCertificates takes a Credentials of public keys, and answers with one of certificates.
	RouteCertificates = "POST /v1/machine/certificates"
	// RouteImage answers with a loaded archive, or with 410 Gone if its file is lost.
	RouteImage = "GET /v1/machine/images/{sha256}"
	// RouteLeave starts the machine's drain and removal. With the query force it skips the drain.
	RouteLeave = "DELETE /v1/machine"
)

// Routes of the service's endpoint for a removed machine that was asked to clean itself up. See rpc.Error.Cleanup.
const (
	// RouteWipeStarted reports that the machine has saved the cleanup request.
	RouteWipeStarted = "PUT /v1/machine/removal"
	// RouteWipeDone reports that the machine has finished the cleanup, so that the service can forget the machine.
	RouteWipeDone = "DELETE /v1/machine/removal"
)

// Routes of an agent, which the service calls through the tunnel.
const (
	// RouteAgentLogs takes the same query as userapi.RouteLogs.
	RouteAgentLogs = "GET /v1/logs"
	// RouteAgentMetrics answers with Prometheus metrics.
	RouteAgentMetrics = "GET /v1/metrics"
	// RouteCreateVolume answers with a Volume.
	RouteCreateVolume = "PUT /v1/volumes/{name}"
	// RouteRemoveVolume deletes a volume and its content.
	RouteRemoveVolume = "DELETE /v1/volumes/{name}"
)

// ConfigWait is the longest that RouteConfig holds a request.
const ConfigWait = 25 * time.Second

// Names of Files that an agent treats specially. The others are binaries for its PATH.
const (
	FileWetdock      = "wetdock"
	FileSystemImages = "system-images.tar"
	FileMetricsImage = "metrics-server-image.tar"
)

// AuthorityName is the common name of a service's CA.
func AuthorityName(serviceID string) string { return "wetdock service " + serviceID }

// File is a binary or archive that the service supplies.
type File struct {
	Name   string `json:"name"`
	SHA256 string `json:"sha256"`
	Size   int64  `json:"size"`
}

// JoinRequest introduces a machine.
type JoinRequest struct {
	Name         string `json:"name"`
	Architecture string `json:"architecture"`
	PublicKey    string `json:"publicKey,omitempty"`
}

// Offer is what a machine would get if it joined.
type Offer struct {
	ClusterName string         `json:"clusterName"`
	Now         time.Time      `json:"now"`
	Ranges      []netip.Prefix `json:"ranges"`
	Files       []File         `json:"files"`
}

// Admission is a machine's identity.
type Admission struct {
	Certificate string `json:"certificate"`
	ServiceCA   string `json:"serviceCA"`
}

// Credentials holds one PEM text for each of a machine's four identities. Machine may be left out: see RouteRenew.
type Credentials struct {
	Machine       string `json:"machine"`
	KubeletClient string `json:"kubeletClient"`
	KubeletServer string `json:"kubeletServer"`
	KubeProxy     string `json:"kubeProxy"`
}

// MachineConfig is everything that an agent needs to run its node.
type MachineConfig struct {
	Revision    string `json:"revision"`
	Generation  int64  `json:"generation"` // of the Cluster's spec
	ClusterName string `json:"clusterName"`
	NodeName    string `json:"nodeName"`
	Local       bool   `json:"local,omitempty"`
	Version     string `json:"version"` // of Kubernetes
	ClusterCA   string `json:"clusterCA"`
	ServiceCA   string `json:"serviceCA"`
	Files       []File `json:"files"`
	// Rotation changes when the kubelet must restart to get new tokens for its pods.
	Rotation int64 `json:"rotation,omitempty"`

	Address         netip.Addr   `json:"address"`
	PodRange        netip.Prefix `json:"podRange"`
	NodeRange       netip.Prefix `json:"nodeRange"`
	ClusterPodRange netip.Prefix `json:"clusterPodRange"`
	ServiceRange    netip.Prefix `json:"serviceRange"`
	DNS             netip.Addr   `json:"dns"`
	CNI             bool         `json:"cni"`
	RelayOnly       bool         `json:"relayOnly,omitempty"` // set unless the cluster allows unencrypted paths
	Peers           []Peer       `json:"peers,omitempty"`
	Internal        Internal     `json:"internal,omitzero"`

	FeatureGates map[string]bool `json:"featureGates,omitempty"`
	MilliCPU     int64           `json:"milliCPU,omitempty"`    // zero is the whole host
	MemoryBytes  int64           `json:"memoryBytes,omitempty"` // likewise

	Registries []Registry `json:"registries,omitempty"`
	Proxy      string     `json:"proxy,omitempty"` // a URL, with its credentials
	NoProxy    []string   `json:"noProxy,omitempty"`
	Images     []Image    `json:"images,omitempty"`
}

// Peer is another machine of the cluster.
type Peer struct {
	ID        string       `json:"id"`
	Name      string       `json:"name"`
	Address   netip.Addr   `json:"address"`
	PodRange  netip.Prefix `json:"podRange"`
	Local     bool         `json:"local,omitempty"`
	Endpoints []netip.Addr `json:"endpoints,omitempty"`
}

// Registry says how to reach an image registry.
type Registry struct {
	Host      string   `json:"host"`
	Mirrors   []string `json:"mirrors,omitempty"`
	PlainHTTP bool     `json:"plainHTTP,omitempty"`
	CA        string   `json:"ca,omitempty"`
	Username  string   `json:"username,omitempty"`
	Password  string   `json:"password,omitempty"`
}

// Image is one load of an archive.
type Image struct {
	SHA256 string `json:"sha256"`
	Serial int64  `json:"serial"`
}

// Report is the status that a machine sends to the service.
type Report struct {
	Version        string            `json:"version"`
	Generation     int64             `json:"generation"`
	Endpoints      []netip.Addr      `json:"endpoints,omitempty"`
	Paths          map[string]string `json:"paths,omitempty"`
	Images         []string          `json:"images,omitempty"`
	ImageErrors    map[string]string `json:"imageErrors,omitempty"`
	ImageSerial    int64             `json:"imageSerial,omitempty"`
	Volumes        []string          `json:"volumes,omitempty"` // the names of their directories
	Problem        string            `json:"problem,omitempty"`
	FailingProgram string            `json:"failingProgram,omitempty"` // the program that Problem is about
	ImageRetries   []string          `json:"imageRetries,omitempty"`   // the keys of ImageErrors for which the archive is not to blame
	Trust          string            `json:"trust,omitempty"`          // see TrustOf
	Rotation       int64             `json:"rotation,omitempty"`
}

// Readiness is the service's view of whether a machine is ready.
type Readiness struct {
	Ready   bool   `json:"ready"`
	Message string `json:"message"`
}

// Volume is a directory on a machine.
type Volume struct {
	Path string `json:"path"`
}

// Internal lists what a joined machine must block for its neighbours, who could otherwise bypass the edge: the addresses
// of the cluster's pools, and the node ports of its load balancers. An agent that keeps its own allow list needs only
// the addresses.
type Internal struct {
	Ranges   []netipx.IPRange `json:"ranges,omitempty"`
	TCPPorts []uint16         `json:"tcpPorts,omitempty"`
	UDPPorts []uint16         `json:"udpPorts,omitempty"`
}
