// Package etcdobjects reads and edits Kubernetes objects directly in an API server's etcd.
// It needs no API server, and no admission webhook can interfere with it.
package etcdobjects

import (
	"bytes"
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/wetdock/wetdock/internal/plane"
	"github.com/wetdock/wetdock/internal/plane/etcd"
)

// The key prefixes under which an API server stores each kind.
const (
	CronJobs          = "/registry/cronjobs/"
	IPAddresses       = "/registry/ipaddresses/"
	Nodes             = "/registry/minions/"
	PersistentVolumes = "/registry/persistentvolumes/"
	Pods              = "/registry/pods/"
	RangeAllocations  = "/registry/ranges/"
	Secrets           = "/registry/secrets/"
	Services          = "/registry/services/specs/"
)

// Action is what to do with a stored object.
type Action int

// The actions.
const (
	Keep Action = iota
	Update
	Delete
)

type object[T any] interface {
	*T
	runtime.Object
}

// ReadAll visits each object of a built-in kind under a key prefix. keys are for a kind that is stored encrypted.
func ReadAll[T any, P object[T]](ctx context.Context, store etcd.Client, prefix string, keys []plane.EncryptionKey, visit func(P)) error {
	return EditAll(ctx, store, prefix, keys, func(o P) Action {
		visit(o)
		return Keep
	})
}

// EditAll is ReadAll with a function that may change or delete each object.
func EditAll[T any, P object[T]](ctx context.Context, store etcd.Client, prefix string, keys []plane.EncryptionKey, edit func(P) Action) error {
	codec := protobuf.NewSerializer(scheme.Scheme, scheme.Scheme)
	for v, err := range store.Range(ctx, prefix) {
		if err != nil {
			return err
		}
		plain, o := v.Data, P(new(T))
		if keys != nil {
			plain, _ = DecryptSecret(v.Data, keys) // The decoder reports a failure.
		}
		if _, _, err := codec.Decode(plain, nil, o); err != nil {
			return fmt.Errorf("%s: %w", v.Key, err)
		}
		switch edit(o) {
		case Keep:
		case Delete:
			err = store.Delete(ctx, string(v.Key))
		case Update:
			var encoded bytes.Buffer
			if err := codec.Encode(o, &encoded); err != nil {
				return err
			}
			data := encoded.Bytes()
			if keys != nil {
				data = EncryptSecret(data, keys[0])
			}
			_, err = store.CompareAndSwap(ctx, v, data)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
