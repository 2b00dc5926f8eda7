package archive

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"

	"filippo.io/age"
)

const keyIDLength = 8

// Key encrypts and decrypts backups. Its public half is never shown, so nobody can forge a backup without the key.
type Key struct{ identity *age.X25519Identity }

// NewKey generates a key.
func NewKey() (Key, error) {
	identity, err := age.GenerateX25519Identity()
	return Key{identity}, err
}

// ID identifies the key. It is not secret.
func (k Key) ID() string {
	sum := sha256.Sum256([]byte(k.identity.String()))
	return hex.EncodeToString(sum[:])[:keyIDLength]
}

// IDs returns the IDs of keys.
func IDs(keys []Key) (ids []string) {
	for _, k := range keys {
		ids = append(ids, k.ID())
	}
	return ids
}

// FormatKeys returns the text of a key file that both ParseKeys and age can read.
func FormatKeys(keys []Key) string {
	var text strings.Builder
	text.WriteString("# The keys of wetdock's backups. Keep a copy on another computer: nothing can be restored without them.\n")
	for _, k := range keys {
		fmt.Fprintf(&text, "# id %s\n%s\n", k.ID(), k.identity)
	}
	return text.String()
}

// ParseKeys reads a key from each line that is not a comment, and drops duplicates. Its errors never quote the input.
func ParseKeys(text string) (keys []Key, err error) {
	const remedy = "; give the file that wetdock backup key printed"
	for i, line := range strings.Split(strings.TrimPrefix(text, "\ufeff"), "\n") {
		line = strings.TrimSpace(line)
		if line == "" || line[0] == '#' {
			continue
		}
		identity, err := age.ParseX25519Identity(strings.ToUpper(line))
		if err != nil {
			return nil, fmt.Errorf("line %d is no key of a backup, or is mistyped"+remedy, i+1)
		}
		if key := (Key{identity}); !slices.Contains(IDs(keys), key.ID()) {
			keys = append(keys, key)
		}
	}
	if len(keys) == 0 {
		return nil, errors.New("it holds no key" + remedy)
	}
	return keys, nil
}

// KeyError means that a backup's key is not among the available keys.
type KeyError struct {
	Needed string
	Given  []Key
}

func (e *KeyError) Error() string {
	return fmt.Sprintf("wrong key: it needs the key %s, which is not among those at hand %v", e.Needed, IDs(e.Given))
}
