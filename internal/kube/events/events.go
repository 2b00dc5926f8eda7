// Package events posts Kubernetes Events. client-go's recorder would keep a goroutine and a queue for each cluster.
package events

import (
	"context"
	"crypto/sha256"
	"fmt"
	"log/slog"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Service is the Source of Events about wetdock's own objects and operations.
const Service = "wetdock-service"

const (
	timeout         = 5 * time.Second
	maxMessageBytes = 1024
)

// Event is what a Kubernetes Event says.
type Event struct{ Type, Reason, Message string }

// Target is where an Event goes.
type Target struct {
	Client client.Writer
	// Source names the component that reports it.
	Source string
	About  corev1.ObjectReference
	// Meta has the Event's namespace. Without a name, the same Event is created at most once in a second.
	Meta metav1.ObjectMeta
}

// Create creates the Event, unless one of its name exists.
func (e Event) Create(ctx context.Context, to Target) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	now := metav1.Now()
	if to.Meta.Name == "" {
		to.Meta.Name = fmt.Sprintf("%s.%.8x", to.About.Name, sha256.Sum256(fmt.Append(nil, e, to.About.UID, now.Unix())))
	}
	return client.IgnoreAlreadyExists(to.Client.Create(ctx, &corev1.Event{
		ObjectMeta: to.Meta, InvolvedObject: to.About, Type: e.Type, Reason: e.Reason, Message: e.Message,
		Source: corev1.EventSource{Component: to.Source}, FirstTimestamp: now, LastTimestamp: now, Count: 1,
	}))
}

// Post is Create for an Event that nothing depends on. It shortens a long message, and only logs a failure.
func (e Event) Post(ctx context.Context, to Target) {
	e.Message = strings.ToValidUTF8(e.Message[:min(len(e.Message), maxMessageBytes)], "")
	if err := e.Create(ctx, to); err != nil && !apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
		slog.Warn("cannot post an Event", "reason", e.Reason, "error", err)
	}
}

// Repeat creates the Event of the Target's name, or increments its count.
func (e Event) Repeat(ctx context.Context, from client.Reader, to Target) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	var have corev1.Event
	switch err := from.Get(ctx, client.ObjectKey{Namespace: to.Meta.Namespace, Name: to.Meta.Name}, &have); {
	case apierrors.IsNotFound(err):
		return e.Create(ctx, to)
	case err != nil:
		return err
	}
	have.Message, have.LastTimestamp, have.Count = e.Message, metav1.Now(), have.Count+1
	return to.Client.Update(ctx, &have)
}
