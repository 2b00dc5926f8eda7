//go:build linux

// Package edgepods spreads the edge over a host cluster's nodes. The service writes the desired state into Secrets, and
// the edges elect a holder for each cluster's addresses among themselves, so the addresses fail over even while the
// service is down.
package edgepods

import (
	"encoding/json"
	"fmt"
	"net/netip"
	"strings"

	"go4.org/netipx"
	corev1 "k8s.io/api/core/v1"

	"github.com/wetdock/wetdock/internal/base/pki"
	"github.com/wetdock/wetdock/internal/base/randomid"
	"github.com/wetdock/wetdock/internal/installation"
	"github.com/wetdock/wetdock/internal/loadbalancer/dataplane"
	"github.com/wetdock/wetdock/internal/network/edge"
	"github.com/wetdock/wetdock/internal/wire"
)

// The objects in installation.EdgeNamespace.
const (
	// SetupSecret holds the Setup.
	SetupSecret = "edges"
	// ClusterPrefix plus a cluster's id names the Secret with its ClusterConfig, and the Lease that names the node which applies it.
	ClusterPrefix = "cluster-"
	// NodePrefix plus a node's name names the Lease that the node's edge renews. Its NodeInfoAnnotation holds a NodeInfo.
	NodePrefix         = "node-"
	NodeInfoAnnotation = "wetdock.io/edge"

	format    = 1
	secretKey = "order.json"
	// ServerName is in every edge's certificate.
	ServerName = installation.Edge + "." + wire.Domain
)

// The routes on an edge's ControlPort. Each answers 409 unless that edge holds the cluster.
const (
	// These two answer once that version of the cluster's Secret, or a later one, has been applied. They return that
	// part's error, if any.
	RouteAwaitEdge   = "GET /v1/clusters/{id}/edge/{version}"
	RouteAwaitRouter = "GET /v1/clusters/{id}/router/{version}"
	RouteReport      = "GET /v1/clusters/{id}/report"
	RouteLogs        = "GET /v1/clusters/{id}/logs/{lines}/{follow}"
)

// Setup is the configuration that all edges share.
type Setup struct {
	Format    int              `json:"format"`
	ServiceID string           `json:"serviceID"`
	Network   netip.Prefix     `json:"network"`
	Ranges    []netipx.IPRange `json:"ranges,omitempty"`
	Identity  pki.Pair         `json:"identity"`
	ServiceCA string           `json:"serviceCA"`
}

// ClusterConfig is the desired state of one cluster's load balancers.
type ClusterConfig struct {
	Format int `json:"format"`
	// Router is nil while the cluster is stopped.
	Router   *dataplane.Config `json:"router,omitempty"`
	Services []edge.Service    `json:"services,omitempty"`
}

// NodeInfo is what an edge reports about its node.
type NodeInfo struct {
	// Address is where other edges reach it.
	Address   netip.Addr         `json:"address"`
	Addresses []edge.LinkAddress `json:"addresses"`
	Gateways  []netip.Addr       `json:"gateways,omitempty"`
}

// ClusterOf returns the id in the name of a cluster's Secret or Lease.
func ClusterOf(name string) (id string, ok bool) {
	id, ok = strings.CutPrefix(name, ClusterPrefix)
	return id, ok && randomid.Valid(id)
}

// Read decodes a Secret that holds a Setup or a ClusterConfig.
func Read[T Setup | ClusterConfig](secret *corev1.Secret) (content T, _ error) {
	var head struct{ Format int }
	if json.Unmarshal(secret.Data[secretKey], &head) != nil || head.Format != format ||
		json.Unmarshal(secret.Data[secretKey], &content) != nil {
		return content, fmt.Errorf("the Secret %s/%s is damaged, or from another release of wetdock", secret.Namespace, secret.Name)
	}
	return content, nil
}
