//go:build linux

package gateway

import (
	"os"
	"time"

	"github.com/wetdock/wetdock/internal/wire/accesstoken"
)

// reviewToken answers a TokenReview. The API server asks about each token that is not a ServiceAccount's.
func (r *routes) reviewToken(token string) map[string]any {
	bundle, _ := os.ReadFile(r.CA) // Without the bundle, no access token is valid.
	user, err := accesstoken.Verify(token, bundle, r.ClusterID, time.Now())
	return map[string]any{"apiVersion": "authentication.k8s.io/v1", "kind": "TokenReview", "status": map[string]any{
		"authenticated": err == nil, "user": map[string]any{"username": user.Name, "groups": user.Groups},
	}}
}
