package member

import (
	"slices"
	"time"

	"github.com/wetdock/wetdock/internal/linux/supervise"
	"github.com/wetdock/wetdock/internal/plane"
)

const (
	// etcdLog exists once etcd has data. etcd creates it under another name, and renames it.
	etcdLog = plane.DataDir + "/etcd/member/wal"
	// etcdGate is a symbolic link, and etcd starts only while the link's target exists. An etcd that has started empty
	// can thus be kept from doing so again without a restart for other flags.
	etcdGate = plane.ScratchDir + "/etcd-may-start"
)

// gateTarget returns the file that must exist before etcd starts.
func gateTarget(role Role) string {
	if role == Bootstrap || role == Join {
		return cachedStateFile // This file always exists, while the data directory may be empty.
	}
	return etcdLog
}

// decide returns the part of a member's own description to run now.
func decide(o DesiredState, own plane.Description, have plane.Running, hasData bool, now time.Time) (plane.Description, error) {
	if o.Role == Idle || o.Role == Serve && !hasData {
		return plane.Description{}, nil
	}
	at := slices.IndexFunc(own.Programs, isEtcd)
	etcd := plane.WithFlags(own.Programs[at], bootstrapFlags(o, have.Programs, hasData)...)
	etcd.After = etcdGate
	if o.Role == Join {
		own.Programs = []supervise.Program{etcd}
		return own, nil
	}
	own.Programs = slices.Clone(own.Programs)
	own.Programs[at] = etcd
	return plane.NextRolloutStep(own, have, now)
}

// bootstrapFlags returns the flags that matter only while etcd has no data. They stay afterwards, since a change would restart etcd.
func bootstrapFlags(o DesiredState, running []supervise.Program, hasData bool) []string {
	const cluster, state = "--initial-cluster", "--initial-cluster-state"
	switch at := slices.IndexFunc(running, isEtcd); {
	case hasData && at >= 0:
		return []string{plane.Flag(running[at], cluster), plane.Flag(running[at], state)}
	case hasData:
		return []string{state + "=existing"}
	case o.Role == Bootstrap:
		return []string{state + "=new"}
	}
	return append(plane.EtcdIdentity(o.Member, o.Cluster...), state+"=existing")
}

func isEtcd(p supervise.Program) bool { return p.Name == plane.Etcd }
