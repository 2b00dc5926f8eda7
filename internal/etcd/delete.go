package etcd

import "context"

// Delete removes a key, which need not exist.
func (c Client) Delete(ctx context.Context, key string) error {
	return c.call(ctx, "kv/deleterange", map[string]any{"key": []byte(key)}, nil)
}
