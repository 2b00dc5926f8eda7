package userapi

import (
	"crypto/sha256"
	"encoding/hex"
	"strings"
)

// ID identifies a store without revealing its location. It does not change with the credentials.
func (s BackupStore) ID() string {
	sum := sha256.Sum256([]byte(strings.TrimRight(s.Endpoint, "/") + " " + strings.TrimRight(s.Location, "/")))
	return hex.EncodeToString(sum[:4])
}
