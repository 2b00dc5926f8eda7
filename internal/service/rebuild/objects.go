//go:build linux

// Package rebuild brings a backup of the management data up to date with what is newer on the host.
//
// It works on etcd's values before any API server runs, so no client or controller ever sees the older
// state, and no admission policy can interfere.
package rebuild

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/client-go/kubernetes/scheme"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/management"
	"github.com/wetdock/wetdock/internal/plane"
	"github.com/wetdock/wetdock/internal/plane/etcd"
	"github.com/wetdock/wetdock/internal/plane/etcdobjects"
)

// These are an API server's key prefixes in etcd.
const (
	registry      = "/registry/"
	namespaces    = registry + "namespaces/"
	nodes         = registry + "minions/"
	roleBindings  = registry + "rolebindings/"
	secrets       = registry + "secrets/"
	systemSecrets = secrets + v1.SystemNamespace + "/"
	pools         = registry + "wetdock.io/addresspools/"
	projects      = registry + "wetdock.io/projects/"
	backups       = registry + "wetdock.io/backups/"
	clusters      = registry + "wetdock.io/clusters/"
	firewallRules = registry + "wetdock.io/firewallrules/"
	loadBalancers = registry + "wetdock.io/loadbalancers/"
	machines      = registry + "wetdock.io/machines/"
)

// expiring are the prefixes whose values have a lease, which a copy would lose.
var expiring = []string{registry + "events/", registry + "masterleases/"}

// objects holds an API server's objects as etcd stores them, by key.
type objects map[string][]byte

func read(ctx context.Context, store etcd.Client, prefixes ...string) (objects, error) {
	all := objects{}
	for _, prefix := range prefixes {
		for v, err := range store.Range(ctx, prefix) {
			if err != nil {
				return nil, err
			}
			all[string(v.Key)] = v.Data
		}
	}
	return all, nil
}

// write updates an etcd that holds before, so that it holds o.
func (o objects) write(ctx context.Context, store etcd.Client, before objects) error {
	either := maps.Clone(before)
	maps.Copy(either, o)
	for key := range either {
		var err error
		switch value, kept := o[key]; {
		case hasPrefix(key, expiring...):
		case !kept:
			err = store.Delete(ctx, key)
		case !bytes.Equal(value, before[key]):
			err = store.Put(ctx, key, value)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func hasPrefix(key string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(key, prefix) })
}

// check fails unless an API server with these keys could read every object.
func (o objects) check(keys []plane.EncryptionKey) error {
	for key := range o {
		if _, err := o.decode(key, keys, nil); err != nil && !runtime.IsNotRegisteredError(err) {
			return err
		}
	}
	return nil
}

// decode reads an object of a built-in kind. Its errors never quote the object.
func (o objects) decode(key string, keys []plane.EncryptionKey, into runtime.Object) (runtime.Object, error) {
	data := o[key]
	if hasPrefix(key, secrets) {
		data, _ = etcdobjects.DecryptSecret(data, keys) // The decoder reports any failure.
	}
	decoded, _, err := scheme.Codecs.UniversalDeserializer().Decode(data, nil, into)
	if err != nil && !runtime.IsNotRegisteredError(err) {
		err = fmt.Errorf("%.200q cannot be read", key)
	}
	return decoded, err
}

// sameService reports whether both sets come from the same first start. An etcd that starts empty creates namespaces with new UIDs.
func (o objects) sameService(other objects) bool {
	var a, b corev1.Namespace
	_, errA := o.decode(namespaces+v1.SystemNamespace, nil, &a)
	_, errB := other.decode(namespaces+v1.SystemNamespace, nil, &b)
	return errA == nil && errB == nil && a.UID == b.UID
}

// list decodes the objects of one of wetdock's kinds.
func list[T any](o objects, prefix string) (all []T, err error) {
	for _, key := range slices.Sorted(maps.Keys(o)) {
		if hasPrefix(key, prefix) {
			var item T
			if err := json.Unmarshal(o[key], &item); err != nil {
				return nil, fmt.Errorf("%s: %w", key, err)
			}
			all = append(all, item)
		}
	}
	return all, nil
}

type named interface {
	GetNamespace() string
	GetName() string
}

func keyOf(prefix string, item named) string {
	return prefix + item.GetNamespace() + "/" + item.GetName()
}

// set stores an object of one of wetdock's kinds.
func (o objects) set(prefix string, item named) (err error) {
	o[keyOf(prefix, item)], err = json.Marshal(item)
	return err
}

func (o objects) setSecret(secret *corev1.Secret, key plane.EncryptionKey) error {
	secret.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("Secret"))
	plain, err := runtime.Encode(protobuf.NewSerializer(scheme.Scheme, scheme.Scheme), secret)
	o[keyOf(secrets, secret)] = etcdobjects.EncryptSecret(plain, key)
	return err
}

// clusterKeys returns a cluster's keys, which are empty if they are missing or unreadable.
func (o objects) clusterKeys(id string, keys []plane.EncryptionKey) plane.Keys {
	var secret corev1.Secret
	_, errSecret := o.decode(systemSecrets+management.KeysName(id), keys, &secret)
	found, err := management.ParseKeys(&secret)
	if errors.Join(errSecret, err) != nil {
		return plane.Keys{}
	}
	return found
}
