// Package agent is the daemon on each machine. It maintains the tunnel, the pod network and the node's programs. It
// needs the service only for configuration changes, and starts from its last configuration if the service is
// unreachable.
//
// It may import volume, artifacts, network, linux, wire, kube and base.
package agent
