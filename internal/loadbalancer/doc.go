// Package loadbalancer turns the clusters' LoadBalancer Services into LoadBalancer objects, and those into the
// configuration of the edge and the routers. The objects hold the claims on addresses, so nothing depends on a cluster's
// own API.
//
// It may import clusterclient, management, installation, network, linux, wire, kube and base.
package loadbalancer
