// Package network holds how bytes travel: the front door, the tunnel, the pod network and its policies, routers, the edge, and
// the allocation of addresses.
//
// It may import linux, wire, kube and base.
package network
