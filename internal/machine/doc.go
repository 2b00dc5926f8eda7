// Package machine reconciles Machines: it runs a local one through a Driver, keeps its Node, checks its health, and drains it
// for an upgrade or its removal.
//
// It may import agent, volume, loadbalancer, clusterclient, management, upgrade, plane, artifacts, network, linux, wire, kube
// and base.
package machine
