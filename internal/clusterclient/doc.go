// Package clusterclient provides the service's clients and watches for the clusters that it hosts.
//
// It may import plane, linux, wire, kube and base.
package clusterclient
