package etcdquota

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/linux/supervise"
	"github.com/wetdock/wetdock/internal/plane"
	"github.com/wetdock/wetdock/internal/plane/etcd"
)

func TestDecideEtcd(t *testing.T) {
	const mib, quota, long = 1 << 20, 16 << 20, 3600
	now := time.Now()
	ago := func(seconds int) time.Time { return now.Add(-time.Duration(seconds) * time.Second) }
	for name, c := range map[string]struct {
		alarm                  bool
		size, limit, raised    int64 // in MiB
		restarted, controllers int   // seconds since the restart was ordered, and since they started
		want                   etcdAction
	}{
		"nearly full":                          {false, 15, 16, 0, long, long, etcdHealthy},
		"full":                                 {true, 16, 16, 0, long, long, etcdRestartControllers},
		"full, with new controllers":           {true, 16, 16, 0, 1, 0, etcdMakeSpace},
		"defragmenting has helped":             {true, 9, 16, 0, 2, 1, etcdAllowWrites},
		"but the old controllers still run":    {true, 9, 16, 0, 2, long, etcdWait},
		"or have started too long ago":         {true, 9, 16, 0, 60, 59, etcdRestartControllers},
		"or their host's clock is behind":      {true, 9, 16, 0, 11, 20, etcdAllowWrites},
		"etcd has not restarted yet":           {true, 15, 16, 48, 6, 5, etcdWait},
		"etcd has its higher limit":            {true, 15, 48, 48, 12, 11, etcdAllowWrites},
		"over the quota":                       {false, 17, 48, 48, long, long, etcdRefuseNewObjects},
		"enough is deleted":                    {false, 14, 48, 48, long, long, etcdRestoreLimit},
		"the higher limit is reached too":      {true, 48, 48, 48, long, long, etcdExhausted},
		"and some is deleted after a long gap": {true, 30, 48, 48, long, long, etcdRestartControllers},
	} {
		s := etcd.Status{Size: c.size * mib, Quota: c.limit * mib}
		if c.alarm {
			s.Errors = []string{"memberID:1 alarm:NOSPACE "}
		}
		done := v1.EtcdStatus{RaisedLimit: c.raised * mib, ControllersRestartedAt: metav1.NewTime(ago(c.restarted))}
		programs := []supervise.Status{{Name: plane.ControllerManager, Running: true, Since: ago(c.controllers)}}
		if got := decideEtcd(s, quota, done, programs, now); got != c.want {
			t.Errorf("%s: %s, want %s", name, got, c.want)
		}
	}
}

func TestTheRaisedLimitLeavesSpaceForDeletions(t *testing.T) {
	const mib = 1 << 20
	for _, c := range []struct{ size, quota, want int64 }{{15, 16, 48}, {2048, 2048, 2560}, {400, 16, 500}} {
		s := etcd.Status{Size: c.size * mib}
		if got := raisedLimit(s, c.quota*mib); got != c.want*mib || !s.Fits(got) {
			t.Errorf("%d MiB with a quota of %d MiB gets %d MiB, want %d", c.size, c.quota, got/mib, c.want)
		}
	}
}
