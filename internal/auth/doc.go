// Package auth holds who may do what: projects with their members and quotas, sign-in, sessions, roles, and the audit log.
//
// It may import management, upgrade, plane, installation, linux, wire, kube and base.
package auth
