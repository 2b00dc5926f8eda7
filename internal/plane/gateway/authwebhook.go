//go:build linux

package gateway

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"strings"

	"github.com/wetdock/wetdock/internal/wire"
)

const maxReview = 1 << 20

// accessReviewStatus is a SubjectAccessReview's status. It never allows: only the API server's other authorizers do.
type accessReviewStatus struct {
	Allowed bool   `json:"allowed"`
	Denied  bool   `json:"denied,omitempty"`
	Reason  string `json:"reason,omitempty"`
}

// serveAuthWebhook serves the API server's authorization and token webhooks, on a connection that it opened with CONNECT.
// Kubernetes cannot revoke a certificate, so this webhook takes away a removed machine's permissions.
func (g *gateway) serveAuthWebhook(ctx context.Context, c net.Conn) {
	defer context.AfterFunc(ctx, func() { c.Close() })()
	if _, err := c.Write(established); err != nil {
		return
	}
	for requests := bufio.NewReader(c); ; {
		req, err := http.ReadRequest(requests)
		if err != nil {
			return
		}
		var review review
		body, err := io.ReadAll(io.LimitReader(req.Body, maxReview))
		if err != nil || json.Unmarshal(body, &review) != nil {
			return
		}
		answer, _ := json.Marshal(g.answerReview(review))
		response := http.Response{
			StatusCode: http.StatusOK, ProtoMajor: 1, ProtoMinor: 1, Header: http.Header{"Content-Type": {"application/json"}},
			ContentLength: int64(len(answer)), Body: io.NopCloser(bytes.NewReader(answer)),
		}
		out := bufio.NewWriter(c)
		if response.Write(out) != nil || out.Flush() != nil {
			return
		}
	}
}

// review holds the relevant fields of a SubjectAccessReview or a TokenReview.
type review struct {
	Kind string
	Spec struct {
		Groups []string
		Token  string
	}
}

func (g *gateway) answerReview(r review) map[string]any {
	if r.Kind == "TokenReview" {
		return g.routes.Load().reviewToken(r.Spec.Token)
	}
	v := g.routes.Load().authorize(r.Spec.Groups)
	if v.Denied {
		v = g.reload().authorize(r.Spec.Groups) // The machine may be new.
	}
	return map[string]any{"apiVersion": "authorization.k8s.io/v1", "kind": "SubjectAccessReview", "status": v}
}

func (r *routes) authorize(groups []string) accessReviewStatus {
	for _, group := range groups {
		if id, ok := strings.CutPrefix(group, wire.MachineGroup); ok && r.byID[id] == nil {
			return accessReviewStatus{Denied: true, Reason: "this certificate belongs to a machine that was removed from the cluster"}
		}
	}
	return accessReviewStatus{}
}
