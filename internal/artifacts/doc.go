// Package artifacts keeps every binary that the service runs or supplies to agents in the service's home. Once a set of
// binaries is there, the source checkout and the cache may be deleted.
//
// It may import installation, wire and base.
package artifacts
