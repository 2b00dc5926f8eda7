package operation

import (
	"context"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/clusterclient"
	"github.com/wetdock/wetdock/internal/kube/events"
	"github.com/wetdock/wetdock/internal/management"
)

// An Event expires after an hour, so an announcement is repeated.
const repeatAnnouncement = 50 * time.Minute

// operationEvents describes how the operations have changed between two statuses.
func operationEvents(before, after *v1.ClusterStatus) (all []events.Event) {
	was := map[int64]v1.Outcome{}
	for _, op := range before.Operations {
		was[op.Serial] = op.Outcome
	}
	for _, op := range after.Operations {
		if op.Outcome == was[op.Serial] || op.Outcome == v1.OutcomeRunning {
			continue
		}
		message := strings.TrimSuffix(fmt.Sprintf("%s, for %s: %s", op.Summary, op.RequestedBy, op.Message), ": ")
		event := events.Event{Type: corev1.EventTypeWarning, Reason: string(op.Type) + string(op.Outcome), Message: message}
		if op.Outcome == v1.OutcomeSucceeded {
			event.Type = corev1.EventTypeNormal
		}
		all = append(all, event)
	}
	return all
}

func announcement(c *v1.Cluster) events.Event {
	coming := c.Status.ComingUpgrade
	event := events.Event{
		Type: corev1.EventTypeNormal, Reason: "UpgradeAnnounced",
		Message: fmt.Sprintf("cluster %s is to be upgraded from %s to %s", c.Name, c.Status.Version, coming.Version),
	}
	if coming.NotBefore != nil {
		event.Message += fmt.Sprintf(", not before %s; to hold it back, run wetdock cluster channel %s --pause",
			coming.NotBefore.UTC().Format(time.DateTime+" MST"), c.Name)
	}
	if coming.Blocked != "" {
		event.Type = corev1.EventTypeWarning
		event.Message += "; it is blocked: " + coming.Blocked
	}
	return event
}

// PostEvents posts an Event for each operation whose outcome differs from that in before. Unless inside is nil,
// it also announces an upgrade inside the cluster, where the affected users see it.
func (m *Manager) PostEvents(ctx context.Context, c *v1.Cluster, before *v1.ClusterStatus, inside *clusterclient.Client) {
	all := operationEvents(before, &c.Status)
	if coming := c.Status.ComingUpgrade; coming != nil && (coming.NotBefore != nil || coming.Blocked != "") {
		if event := announcement(c); m.throttle.allow(c, repeatAnnouncement, event) {
			all = append(all, event)
			if inside != nil {
				event.Post(ctx, events.Target{Client: inside, Source: events.Service, Meta: metav1.ObjectMeta{
					Namespace: metav1.NamespaceDefault, Labels: map[string]string{v1.ManagedByLabel: v1.Manager},
					Annotations: map[string]string{v1.DescriptionAnnotation: "Announces an upgrade. Nothing depends on this Event, and it expires."},
				}, About: corev1.ObjectReference{APIVersion: "v1", Kind: "Service", Namespace: metav1.NamespaceDefault, Name: "kubernetes"}})
			}
		}
	}
	for _, event := range all {
		event.Post(ctx, events.Target{
			Client: m.Management, Source: events.Service, Meta: management.ChildMeta(c, ""),
			About: corev1.ObjectReference{APIVersion: v1.GroupVersion.String(), Kind: "Cluster", Namespace: c.Namespace, Name: c.Name, UID: c.UID},
		})
	}
}
