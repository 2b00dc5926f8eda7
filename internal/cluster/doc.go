// Package cluster reconciles Clusters: it accepts a spec, runs the cluster and its operations, sums up its health in the
// status, and deletes it. Each of those jobs but the last has a subpackage.
//
// It may import machine, volume, backup, auth, clusterclient, management, upgrade, plane, diagnose, artifacts, installation,
// network, linux, wire, kube and base.
package cluster
