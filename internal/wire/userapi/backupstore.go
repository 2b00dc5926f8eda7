package userapi

import (
	"crypto/sha256"
	"encoding/hex"
	"strings"
)

// ID names a store without telling where it is. New credentials leave it the same.
func (s BackupStore) ID() string {
	sum := sha256.Sum256([]byte(strings.TrimRight(s.Endpoint, "/") + " " + strings.TrimRight(s.Location, "/")))
	return hex.EncodeToString(sum[:4])
}
