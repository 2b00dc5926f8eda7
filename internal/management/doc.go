// Package management reads and writes the objects that the service stores in the management API.
//
// It may import plane, network, linux, wire, kube and base.
package management
