// Package dataplane is the program in a router. It picks a node for each connection to a virtual service, by rules in the
// kernel, and keeps those in step with the nodes' health. It runs on while the service is down.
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

	// These let the router use its gateway's relay, which is its way to joined machines.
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
	// Draining gets new connections only while no other node can, and Excluded never. Both keep their open ones.
	Draining bool `json:"draining,omitempty"`
	Excluded bool `json:"excluded,omitempty"`
}

// Service is a virtual service. Its ports and sources are for the edge to judge.
type Service struct {
	Virtual netip.Addr `json:"virtual"`
	// Published is the address by which the nodes know it.
	Published       netip.Addr `json:"published"`
	HealthCheckPort uint16     `json:"healthCheckPort,omitempty"`
	AffinitySeconds int32      `json:"affinitySeconds,omitempty"`
}

// Report is the state of each virtual service, by its address.
type Report map[netip.Addr]State

// State is a virtual service's backends, by name, and what has passed it.
type State struct {
	Backends                                              []string
	Connections, PacketsIn, BytesIn, PacketsOut, BytesOut uint64
}
