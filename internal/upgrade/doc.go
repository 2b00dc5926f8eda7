// Package upgrade decides which versions a cluster goes through, when, and what blocks an upgrade. It does no I/O.
//
// It may import diagnose, wire, kube and base.
package upgrade
