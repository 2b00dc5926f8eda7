package etcd

import (
	"context"
	"errors"
)

// defragmentMargin is the least reclaimable space that justifies pausing etcd, and the spare disk space that defragmenting needs.
const defragmentMargin = 64 << 20

// Fits reports whether the database is below a quota by a margin, so that the next few writes do not fill it again.
func (s Status) Fits(quota int64) bool { return s.Size < quota-quota/10 }

// mustShrink reports whether etcd has raised its alarm or runs with a limit above the quota, and does not fit the quota yet.
func (s Status) mustShrink(quota int64) bool { return (s.Full() || s.Quota > quota) && !s.Fits(quota) }

// needsDefragmenting reports whether to rewrite the file, given the bytes that are free on the disk.
func (s Status) needsDefragmenting(quota, diskFree int64) bool {
	unused := s.Size - s.InUse
	switch {
	case diskFree < s.InUse+defragmentMargin:
		return false
	case s.mustShrink(quota):
		// InUse counts whole pages, however little data a deletion has left in them.
		return unused >= quota/20
	}
	return unused >= min(defragmentMargin, quota/4) && unused >= s.Size/2
}

// Shrink compacts and defragments etcd if necessary, and returns its status afterwards. A quota of zero means etcd's own quota.
// The API server compacts etcd every five minutes, but cannot compact a full one, because it first writes a key.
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

// Minimize calls Shrink, and defragments a small database regardless of InUse. That figure lags
// behind a compaction, and counts pages that are half empty.
func (c Client) Minimize(ctx context.Context, quota, diskFree int64) error {
	const small = 256 << 20
	s, err := c.Shrink(ctx, quota, diskFree)
	if err != nil || s.Fits(quota) || s.Size > small || diskFree < s.Size+defragmentMargin {
		return err
	}
	return c.PurgeHistory(ctx)
}

// Maintain calls Shrink, and then lets a full etcd accept writes again if it fits its quota.
func (c Client) Maintain(ctx context.Context, diskFree int64) (Status, error) {
	s, err := c.Shrink(ctx, 0, diskFree)
	if err == nil && s.Full() && s.Fits(s.Quota) {
		return c.statusAfter(ctx, s, c.AllowWrites(ctx))
	}
	return s, err
}

// statusAfter returns the new status after a call that has succeeded, and the previous one after a failure.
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
		a.Action = "DEACTIVATE"
		if a.Alarm == noSpace {
			err = errors.Join(err, c.call(ctx, "maintenance/alarm", a, nil))
		}
	}
	return err
}

// RefuseWrites raises the NOSPACE alarm on behalf of a member.
func (c Client) RefuseWrites(ctx context.Context, memberID uint64) error {
	return c.call(ctx, "maintenance/alarm", alarm{"ACTIVATE", noSpace, memberID}, nil)
}
