package management

import (
	"context"
	"crypto/sha256"
	"fmt"
	"log/slog"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Event is a Kubernetes Event that the service posts about an object.
type Event struct{ Type, Reason, Message string }

// Post creates the Event with this metadata and a generated name. A failure is only logged.
func (e Event) Post(ctx context.Context, to client.Writer, meta metav1.ObjectMeta, about corev1.ObjectReference) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	now := metav1.Now()
	meta.Name = fmt.Sprintf("%s.%.8x", about.Name, sha256.Sum256(fmt.Append(nil, e, now.Unix())))
	err := to.Create(ctx, &corev1.Event{
		ObjectMeta: meta, InvolvedObject: about, Type: e.Type, Reason: e.Reason,
		Message: strings.ToValidUTF8(e.Message[:min(len(e.Message), 1024)], ""),
		Source:  corev1.EventSource{Component: "wetdock-service"}, FirstTimestamp: now, LastTimestamp: now, Count: 1,
	})
	if client.IgnoreAlreadyExists(err) != nil {
		slog.Warn("cannot post an Event", "reason", e.Reason, "error", err)
	}
}
