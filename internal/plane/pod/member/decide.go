package member

import (
	"slices"
	"time"

	"github.com/wetdock/wetdock/internal/linux/supervise"
	"github.com/wetdock/wetdock/internal/plane"
)

const (
	// etcdLog exists once etcd has data. It is made under another name, and renamed.
	etcdLog = plane.DataDir + "/etcd/member/wal"
	// etcdGate is a link, and etcd starts only while it leads somewhere. So an etcd that has started empty need
	// not restart with other flags to be kept from doing so again.
	etcdGate = plane.ScratchDir + "/etcd-may-start"
)

// gateTarget is what etcd must find before it starts.
func gateTarget(role Role) string {
	if role == Found || role == Join {
		return keptOrder // It is always there, while the data directory may be empty.
	}
	return etcdLog
}

// decide returns what to run now, of a member's own description.
func decide(o Order, own plane.Description, have plane.Running, hasData bool, now time.Time) (plane.Description, error) {
	if o.Role == Idle || o.Role == Serve && !hasData {
		return plane.Description{}, nil
	}
	at := slices.IndexFunc(own.Programs, isEtcd)
	etcd := plane.WithFlags(own.Programs[at], firstStart(o, have.Programs, hasData)...)
	etcd.After = etcdGate
	if o.Role == Join {
		own.Programs = []supervise.Program{etcd}
		return own, nil
	}
	own.Programs = slices.Clone(own.Programs)
	own.Programs[at] = etcd
	return plane.Succeed(own, have, now)
}

// firstStart returns the flags that count only while etcd has no data. After that they stay, since a change would restart it.
func firstStart(o Order, running []supervise.Program, hasData bool) []string {
	const cluster, state = "--initial-cluster", "--initial-cluster-state"
	switch at := slices.IndexFunc(running, isEtcd); {
	case hasData && at >= 0:
		return []string{plane.Flag(running[at], cluster), plane.Flag(running[at], state)}
	case hasData:
		return []string{state + "=existing"}
	case o.Role == Found:
		return []string{state + "=new"}
	}
	return append(plane.EtcdIdentity(o.Member, o.Cluster...), state+"=existing")
}

func isEtcd(p supervise.Program) bool { return p.Name == plane.Etcd }
