package etcd

import (
	"context"
	"strings"
)

// Delete removes a key, which need not exist.
func (c Client) Delete(ctx context.Context, key string) error {
	return c.call(ctx, "kv/deleterange", map[string]any{"key": []byte(key)}, nil)
}

// Compact drops every earlier revision. Unlike PurgeHistory it does not defragment the file, since
// etcd rewrites the file 10,000 values at a time, in memory.
func (c Client) Compact(ctx context.Context) error {
	s, err := c.Status(ctx)
	if err == nil {
		err = c.call(ctx, "kv/compaction", map[string]any{"revision": s.Header.Revision, "physical": true}, nil)
	}
	if err != nil && strings.Contains(err.Error(), "has been compacted") {
		return nil
	}
	return err
}
