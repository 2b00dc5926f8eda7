package findings

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/clusterclient"
	"github.com/wetdock/wetdock/internal/diagnose"
	"github.com/wetdock/wetdock/internal/kube/events"
)

const description = "A cause that wetdock doctor finds too. Nothing depends on this Event. It is repeated until the cause is gone, and then expires."

// post creates an Event, or increments its count. The next repeat makes up for a failure.
func post(ctx context.Context, api *clusterclient.Client, n dueEvent) error {
	event := events.Event{Type: corev1.EventTypeWarning, Reason: n.reason, Message: n.message}
	return event.Repeat(ctx, api.APIReader, events.Target{Client: api, Source: diagnose.EventSource, About: n.object, Meta: metav1.ObjectMeta{
		Namespace: n.object.Namespace, Name: n.name,
		Labels: map[string]string{v1.ManagedByLabel: v1.Manager}, Annotations: map[string]string{v1.DescriptionAnnotation: description},
	}})
}
