package etcd

import "testing"

func TestNeedsDefragmenting(t *testing.T) {
	const mib = 1 << 20
	for name, c := range map[string]struct {
		size, inUse, quota, diskFree int64
		full, want                   bool
	}{
		"small":                     {8, 1, 2048, 9000, false, false},
		"large and dense":           {1000, 800, 2048, 9000, false, false},
		"mostly unused":             {200, 20, 2048, 9000, false, true},
		"the same on a tight disk":  {200, 20, 2048, 70, false, false},
		"a small quota":             {12, 2, 16, 9000, false, true},
		"full of data":              {2048, 2040, 2048, 9000, true, false},
		"full, and some is deleted": {2048, 1700, 2048, 9000, true, true},
		"full, and given more":      {2048, 1700, 4096, 9000, true, false},
	} {
		s := Status{Size: c.size * mib, InUse: c.inUse * mib, Quota: c.quota * mib}
		if c.full {
			s.Errors = []string{"memberID:1 alarm:NOSPACE "}
		}
		if got := s.needsDefragmenting(s.Quota, c.diskFree*mib); got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}

func TestARaisedLimitDoesNotHideDeletions(t *testing.T) {
	const mib = 1 << 20
	s := Status{Size: 16 * mib, InUse: 13 * mib, Quota: 48 * mib}
	if !s.needsDefragmenting(16*mib, 9000*mib) {
		t.Error("an etcd over its quota is not defragmented")
	}
	if s.needsDefragmenting(48*mib, 9000*mib) {
		t.Error("an etcd within its quota is defragmented for 3 MiB")
	}
}
