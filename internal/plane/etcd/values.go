package etcd

import (
	"context"
	"iter"
	"strings"
)

// pageSize keeps a response below about 50 MiB, since no value is much above 1 MiB.
const pageSize = 32

// Value is what etcd holds under a key.
type Value struct {
	Key      []byte `json:"key"`
	Data     []byte `json:"value"`
	Revision int64  `json:"mod_revision,string"`
}

// Range yields the values under a prefix such as "/registry/secrets/", in key order. It stops after an error.
func (c Client) Range(ctx context.Context, prefix string) iter.Seq2[Value, error] {
	end := []byte(strings.TrimSuffix(prefix, "/") + "0") // The character after the slash.
	return func(yield func(Value, error) bool) {
		for from := []byte(prefix); ; {
			var answer struct {
				Values []Value `json:"kvs"`
				More   bool    `json:"more"`
			}
			if err := c.call(ctx, "kv/range", map[string]any{"key": from, "range_end": end, "limit": pageSize}, &answer); err != nil {
				yield(Value{}, err)
				return
			}
			for _, v := range answer.Values {
				if !yield(v, nil) {
					return
				}
				from = append([]byte(string(v.Key)), 0)
			}
			if !answer.More {
				return
			}
		}
	}
}

// CompareAndSwap replaces old with data, unless someone else has changed or deleted the key.
func (c Client) CompareAndSwap(ctx context.Context, old Value, data []byte) (swapped bool, err error) {
	type object = map[string]any
	var answer struct{ Succeeded bool }
	err = c.call(ctx, "kv/txn", object{
		"compare": []object{{"key": old.Key, "target": "MOD", "mod_revision": old.Revision}},
		"success": []object{{"request_put": object{"key": old.Key, "value": data, "ignore_lease": true}}},
	}, &answer)
	return answer.Succeeded, err
}

// PurgeHistory drops every earlier revision, and defragments the file so that its free pages hold no old data either.
func (c Client) PurgeHistory(ctx context.Context) error {
	s, err := c.Status(ctx)
	if err != nil {
		return err
	}
	err = c.call(ctx, "kv/compaction", map[string]any{"revision": s.Header.Revision, "physical": true}, nil)
	if err != nil && !strings.Contains(err.Error(), "has been compacted") {
		return err
	}
	return c.call(ctx, "maintenance/defragment", map[string]any{}, nil)
}
