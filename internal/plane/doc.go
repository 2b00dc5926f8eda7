// Package plane describes a control plane: its programs, their flags, its keys, and its
// files at fixed paths. A Runner runs that description.
//
// It may import diagnose, artifacts, installation, network, linux, wire, kube and base.
package plane
