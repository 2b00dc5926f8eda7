// Package cli assembles wetdock's commands and maps their errors to exit codes.
// The commands themselves are in the packages under cmd, one for each noun.
//
// It may import service, cluster, agent, volume, loadbalancer, backup, upgrade, plane, diagnose, artifacts, installation,
// network, linux, wire, kube and base.
package cli
