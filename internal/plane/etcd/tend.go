package etcd

import (
	"context"
	"errors"
)

// worthwhile is the least space for which etcd is made to pause.
const worthwhile = 64 << 20

// Fits reports whether the database is below a quota by a margin, so that the next few writes do not fill it again.
func (s Status) Fits(quota int64) bool { return s.Size < quota-quota/10 }

// mustShrink is true of an etcd that has raised its alarm, or runs with a limit above its quota, until it fits again.
func (s Status) mustShrink(quota int64) bool { return (s.Full() || s.Quota > quota) && !s.Fits(quota) }

// needsDefragmenting tells whether to rewrite the file, for which the disk has this many bytes free.
func (s Status) needsDefragmenting(quota, diskFree int64) bool {
	unused := s.Size - s.InUse
	switch {
	case diskFree < s.InUse+worthwhile:
		return false
	case s.mustShrink(quota):
		// What is in use counts whole pages, however little a deletion has left in them.
		return unused >= quota/20
	}
	return unused >= min(worthwhile, quota/4) && unused >= s.Size/2
}

// Shrink compacts and defragments etcd if it needs that, and returns its status afterwards. A quota of zero means
// etcd's own. The API server compacts etcd every five minutes, but not a full one, since it first writes down that it will.
func (c Client) Shrink(ctx context.Context, quota, diskFree int64) (Status, error) {
	s, err := c.Status(ctx)
	if quota == 0 {
		quota = s.Quota
	}
	if err == nil && s.mustShrink(quota) {
		s, err = c.statusAfter(ctx, s, c.Compact(ctx))
	}
	if err == nil && s.needsDefragmenting(quota, diskFree) {
		s, err = c.statusAfter(ctx, s, c.call(ctx, "maintenance/defragment", map[string]any{}, nil))
	}
	return s, err
}

// Minimize is Shrink, and defragments a small database in any case: the figure of what is in use lags behind
// a compaction, and counts pages that are half empty.
func (c Client) Minimize(ctx context.Context, quota, diskFree int64) error {
	const small = 256 << 20
	s, err := c.Shrink(ctx, quota, diskFree)
	if err != nil || s.Fits(quota) || s.Size > small || diskFree < s.Size+worthwhile {
		return err
	}
	return c.Forget(ctx)
}

// Tend is Shrink, and then lets a full etcd take writes again if it fits its quota.
func (c Client) Tend(ctx context.Context, diskFree int64) (Status, error) {
	s, err := c.Shrink(ctx, 0, diskFree)
	if err == nil && s.Full() && s.Fits(s.Quota) {
		return c.statusAfter(ctx, s, c.AllowWrites(ctx))
	}
	return s, err
}

// statusAfter returns the new status after a call that has succeeded, and the former one after a failure.
func (c Client) statusAfter(ctx context.Context, before Status, err error) (Status, error) {
	if err != nil {
		return before, err
	}
	return c.Status(ctx)
}

type alarm struct {
	Action   string `json:"action,omitempty"`
	Alarm    string `json:"alarm,omitempty"`
	MemberID uint64 `json:"memberID,string"`
}

// AllowWrites clears the NOSPACE alarm of every member.
func (c Client) AllowWrites(ctx context.Context) error {
	var raised struct{ Alarms []alarm }
	err := c.call(ctx, "maintenance/alarm", alarm{Action: "GET"}, &raised)
	for _, a := range raised.Alarms {
		if a.Action = "DEACTIVATE"; a.Alarm == noSpace {
			err = errors.Join(err, c.call(ctx, "maintenance/alarm", a, nil))
		}
	}
	return err
}

// RefuseWrites raises the NOSPACE alarm in a member's name.
func (c Client) RefuseWrites(ctx context.Context, memberID uint64) error {
	return c.call(ctx, "maintenance/alarm", alarm{"ACTIVATE", noSpace, memberID}, nil)
}
