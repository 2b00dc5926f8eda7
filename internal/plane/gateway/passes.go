//go:build linux

package gateway

import (
	"os"
	"time"

	"github.com/wetdock/wetdock/internal/wire/accesstoken"
)

// reviewPass answers a TokenReview. The API server asks about each token that is no ServiceAccount's.
func (r *routes) reviewPass(token string) map[string]any {
	bundle, _ := os.ReadFile(r.CA) // Without it, no pass is good.
	who, err := accesstoken.Read(token, bundle, r.ClusterID, time.Now())
	return map[string]any{"apiVersion": "authentication.k8s.io/v1", "kind": "TokenReview", "status": map[string]any{
		"authenticated": err == nil, "user": map[string]any{"username": who.Name, "groups": who.Groups},
	}}
}
