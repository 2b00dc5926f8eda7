// Package dataplane is the process that runs in a router. Its kernel rules pick a node for each connection to a virtual
// service, and it keeps those rules in step with the nodes' health. It keeps running while the service is down.
package dataplane

import (
	"net/netip"

	"github.com/wetdock/wetdock/internal/base/pki"
)

const configFormat = 1

// Config is a router's part of its cluster's load balancers.
type Config struct {
	Format    int          `json:"format"`
	ClusterID string       `json:"clusterID"`
	Block     netip.Prefix `json:"block"`

	// These let the router reach joined machines through its gateway's relay.
	FrontDoor string   `json:"frontDoor"`
	ServiceCA string   `json:"serviceCA"`
	Identity  pki.Pair `json:"identity"`

	Nodes    []Node    `json:"nodes"`
	Services []Service `json:"services"`
}

// Node is a possible backend.
type Node struct {
	Name    string     `json:"name"`
	Address netip.Addr `json:"address"`
	Joined  bool       `json:"joined,omitempty"`
	// A Draining node gets new connections only while no other node can take them, and an Excluded node never does. Both
	// keep their open connections.
	Draining bool `json:"draining,omitempty"`
	Excluded bool `json:"excluded,omitempty"`
}

// Service is a virtual service. The edge filters its ports and sources.
type Service struct {
	Virtual netip.Addr `json:"virtual"`
	// Published is the address by which the nodes know it.
	Published       netip.Addr `json:"published"`
	HealthCheckPort uint16     `json:"healthCheckPort,omitempty"`
	AffinitySeconds int32      `json:"affinitySeconds,omitempty"`
}

// Report is the state of each virtual service, by its address.
type Report map[netip.Addr]State

// State holds the names of a virtual service's backends, and its traffic counters.
type State struct {
	Backends                                              []string
	Connections, PacketsIn, BytesIn, PacketsOut, BytesOut uint64
}
