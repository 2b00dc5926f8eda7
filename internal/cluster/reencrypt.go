package cluster

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"strings"

	"golang.org/x/crypto/nacl/secretbox"

	"github.com/wetdock/wetdock/internal/plane"
	"github.com/wetdock/wetdock/internal/plane/etcd"
)

// How an API server stores a Secret: below secretsFolder, as boxPrefix, its key's name, a colon, a nonce and the box.
const (
	secretsFolder = "/registry/secrets/"
	boxPrefix     = "k8s:enc:secretbox:v1:"
	nonceSize     = 24
	keySize       = 32
)

// reencrypt puts every Secret under the first of the keys, and tells whether it found none under another.
// Call it until it does: it may be cut short at any moment, and goes on where it was.
//
// It works on etcd itself, so it needs no API server, and no admission webhook can stand in its way.
// An API server that runs meanwhile must know the first key.
func reencrypt(ctx context.Context, store etcd.Client, keys []plane.EncryptionKey) (done bool, err error) {
	done = true
	for v, err := range store.Below(ctx, secretsFolder) {
		if err != nil {
			return false, err
		}
		if bytes.HasPrefix(v.Data, prefixOf(keys[0])) {
			continue
		}
		plain, ok := unseal(v.Data, keys)
		if !ok {
			return false, fmt.Errorf("the Secret %s is under none of the cluster's keys", strings.TrimPrefix(string(v.Key), secretsFolder))
		}
		if _, err := store.Swap(ctx, v, seal(plain, keys[0])); err != nil {
			return false, err
		}
		done = false
	}
	return done, nil
}

func prefixOf(key plane.EncryptionKey) []byte { return []byte(boxPrefix + key.Name + ":") }

func unseal(stored []byte, keys []plane.EncryptionKey) (plain []byte, ok bool) {
	for _, key := range keys {
		if box, ok := bytes.CutPrefix(stored, prefixOf(key)); ok && len(box) > nonceSize && len(key.Secret) == keySize {
			return secretbox.Open(nil, box[nonceSize:], (*[nonceSize]byte)(box), (*[keySize]byte)(key.Secret))
		}
	}
	return nil, false
}

func seal(plain []byte, key plane.EncryptionKey) []byte {
	var nonce [nonceSize]byte
	_, _ = rand.Read(nonce[:]) // It never fails.
	return secretbox.Seal(append(prefixOf(key), nonce[:]...), plain, &nonce, (*[keySize]byte)(key.Secret))
}
