package etcd

import (
	"context"
	"strings"
)

// worthwhile is the least room for which etcd is made to pause.
const worthwhile = 64 << 20

// hasRoom leaves a margin, so that the next few writes do not fill it again.
func (s Status) hasRoom(size int64) bool { return size < s.Quota-s.Quota/10 }

// needsDefragmenting tells whether to rewrite the file, for which the disk has this many bytes free.
func (s Status) needsDefragmenting(diskFree int64) bool {
	unused := s.Size - s.InUse
	switch {
	case diskFree < s.InUse+worthwhile:
		return false
	case s.Full() && !s.hasRoom(s.Size):
		// What is in use counts whole pages, however little a deletion has left in them.
		return unused >= s.Quota/20
	}
	return unused >= min(worthwhile, s.Quota/4) && unused >= s.Size/2
}

// Tend does what etcd needs now, and returns how it is afterwards. The API server compacts etcd every
// five minutes, but not a full one, since it first writes down that it will.
func (c Client) Tend(ctx context.Context, diskFree int64) (Status, error) {
	s, err := c.Status(ctx)
	if err != nil {
		return s, err
	}
	then := func(method string, request map[string]any) {
		if err = c.call(ctx, method, request, nil); err == nil {
			s, err = c.Status(ctx)
		}
	}
	if s.Full() && !s.hasRoom(s.Size) {
		then("kv/compaction", map[string]any{"revision": s.Header.Revision, "physical": true})
		if err != nil && strings.Contains(err.Error(), "has been compacted") {
			err = nil
		}
	}
	if err == nil && s.needsDefragmenting(diskFree) {
		then("maintenance/defragment", map[string]any{})
	}
	if err == nil && s.Full() && s.hasRoom(s.Size) {
		then("maintenance/alarm", map[string]any{"action": "DEACTIVATE", "alarm": "NOSPACE", "memberID": s.Header.MemberID})
	}
	return s, err
}
