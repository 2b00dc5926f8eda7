package findings

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/clusterclient"
	"github.com/wetdock/wetdock/internal/diagnose"
)

const description = "A cause that wetdock doctor finds too. Nothing depends on this Event. It is repeated until the cause is gone, and then expires."

// post creates an Event, or increments its count. The next repeat makes up for a failure.
func post(ctx context.Context, api *clusterclient.Client, n dueEvent) error {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	var event corev1.Event
	now := metav1.Now()
	err := api.APIReader.Get(ctx, client.ObjectKey{Namespace: n.object.Namespace, Name: n.name}, &event)
	if err == nil {
		event.Message, event.LastTimestamp, event.Count = n.message, now, event.Count+1
		return api.Update(ctx, &event)
	}
	if !apierrors.IsNotFound(err) {
		return err
	}
	return api.Create(ctx, &corev1.Event{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: n.object.Namespace, Name: n.name,
			Labels: map[string]string{v1.ManagedByLabel: v1.Manager}, Annotations: map[string]string{v1.DescriptionAnnotation: description},
		},
		InvolvedObject: n.object, Type: corev1.EventTypeWarning, Reason: n.reason, Message: n.message,
		Source: corev1.EventSource{Component: diagnose.EventSource}, FirstTimestamp: now, LastTimestamp: now, Count: 1,
	})
}
