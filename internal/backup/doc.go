// Package backup creates, schedules, prunes and reads the backups of clusters and of the management data.
//
// A Backup's fields never choose a store, a path or a key. Those come from the operator's settings.
//
// It may import auth, management, plane, artifacts, installation, linux, wire, kube and base.
package backup
