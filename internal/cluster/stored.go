package cluster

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

// Where an API server keeps things.
const (
	nodesFolder     = "/registry/minions/"
	podsFolder      = "/registry/pods/"
	volumesFolder   = "/registry/persistentvolumes/"
	cronJobsFolder  = "/registry/cronjobs/"
	servicesFolder  = "/registry/services/specs/"
	rangesFolder    = "/registry/ranges/"
	addressesFolder = "/registry/ipaddresses/"
	// trustKey is the ConfigMap from which aggregated APIs learn whom to trust. The API server only ever adds to it.
	trustKey = "/registry/configmaps/kube-system/extension-apiserver-authentication"
)

// fate is what becomes of a stored object.
type fate int

const (
	kept fate = iota
	rewritten
	dropped
)

// ReadAll shows each object of a built-in kind below a folder of an API server's etcd. keys are for a kind that is stored encrypted.
func ReadAll[T any, P interface {
	*T
	runtime.Object
}](ctx context.Context, store etcd.Client, folder string, keys []plane.EncryptionKey, see func(P)) error {
	return editAll(ctx, store, folder, keys, func(o P) fate {
		see(o)
		return kept
	})
}

// editAll decides on each object below a folder. keys are for a kind that is stored encrypted.
func editAll[T any, P interface {
	*T
	runtime.Object
}](ctx context.Context, store etcd.Client, folder string, keys []plane.EncryptionKey, decide func(P) fate) error {
	codec := protobuf.NewSerializer(scheme.Scheme, scheme.Scheme)
	for v, err := range store.Below(ctx, folder) {
		if err != nil {
			return err
		}
		plain, object := v.Data, P(new(T))
		if keys != nil {
			plain, _ = unseal(v.Data, keys) // A failure is the decoder's to tell.
		}
		if _, _, err := codec.Decode(plain, nil, object); err != nil {
			return fmt.Errorf("%s: %w", v.Key, err)
		}
		switch decide(object) {
		case kept:
		case dropped:
			err = store.Delete(ctx, string(v.Key))
		case rewritten:
			var encoded bytes.Buffer
			if err := codec.Encode(object, &encoded); err != nil {
				return err
			}
			data := encoded.Bytes()
			if keys != nil {
				data = seal(data, keys[0])
			}
			_, err = store.Swap(ctx, v, data)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// DecryptSecret undoes an API server's encryption of a Secret in etcd.
func DecryptSecret(stored []byte, keys []plane.EncryptionKey) (plain []byte, ok bool) {
	return unseal(stored, keys)
}

// EncryptSecret is how an API server stores a Secret in etcd.
func EncryptSecret(plain []byte, key plane.EncryptionKey) []byte { return seal(plain, key) }
