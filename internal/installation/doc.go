// Package installation holds the names, labels and ports that the parts of a service share when the service runs on
// Kubernetes. That cluster is called the host cluster.
//
// It may import wire and base.
package installation
