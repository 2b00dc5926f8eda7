package etcdobjects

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

// An API server stores a Secret as boxPrefix, the key's name, a colon, a nonce and the box.
const (
	boxPrefix = "k8s:enc:secretbox:v1:"
	nonceSize = 24
	keySize   = 32
)

// Reencrypt encrypts every Secret with the first key, and reports whether it found none under another key.
// Call it until it does. It may be interrupted at any moment. An API server that runs meanwhile must know the first key.
func Reencrypt(ctx context.Context, store etcd.Client, keys []plane.EncryptionKey) (done bool, err error) {
	done = true
	for v, err := range store.Range(ctx, Secrets) {
		if err != nil {
			return false, err
		}
		if bytes.HasPrefix(v.Data, prefixOf(keys[0])) {
			continue
		}
		plain, ok := DecryptSecret(v.Data, keys)
		if !ok {
			return false, fmt.Errorf("the Secret %s is under none of the cluster's keys", strings.TrimPrefix(string(v.Key), Secrets))
		}
		if _, err := store.CompareAndSwap(ctx, v, EncryptSecret(plain, keys[0])); err != nil {
			return false, err
		}
		done = false
	}
	return done, nil
}

func prefixOf(key plane.EncryptionKey) []byte { return []byte(boxPrefix + key.Name + ":") }

// DecryptSecret undoes an API server's encryption of a Secret.
func DecryptSecret(stored []byte, keys []plane.EncryptionKey) (plain []byte, ok bool) {
	for _, key := range keys {
		if box, ok := bytes.CutPrefix(stored, prefixOf(key)); ok && len(box) > nonceSize && len(key.Secret) == keySize {
			return secretbox.Open(nil, box[nonceSize:], (*[nonceSize]byte)(box), (*[keySize]byte)(key.Secret))
		}
	}
	return nil, false
}

// EncryptSecret encrypts a Secret as an API server does.
func EncryptSecret(plain []byte, key plane.EncryptionKey) []byte {
	var nonce [nonceSize]byte
	_, _ = rand.Read(nonce[:]) // It never fails.
	return secretbox.Seal(append(prefixOf(key), nonce[:]...), plain, &nonce, (*[keySize]byte)(key.Secret))
}
