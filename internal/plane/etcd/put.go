package etcd

import "context"

// Put writes a value, whatever the key held.
func (c Client) Put(ctx context.Context, key string, data []byte) error {
	return c.call(ctx, "kv/put", map[string]any{"key": []byte(key), "value": data}, nil)
}
