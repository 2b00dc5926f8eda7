package cluster

import "github.com/wetdock/wetdock/internal/plane"

// DecryptSecret undoes an API server's encryption of a Secret in etcd.
func DecryptSecret(stored []byte, keys []plane.EncryptionKey) (plain []byte, ok bool) {
	return unseal(stored, keys)
}

// EncryptSecret is how an API server stores a Secret in etcd.
func EncryptSecret(plain []byte, key plane.EncryptionKey) []byte { return seal(plain, key) }
