package cluster

import (
	"context"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/management"
)

// An Event expires after an hour, so an announcement is repeated.
const repeatAnnouncement = 50 * time.Minute

// newsOf says how the operations have changed between two statuses.
func newsOf(before, after *v1.ClusterStatus) (all []management.Event) {
	was := map[int64]v1.Outcome{}
	for _, op := range before.Operations {
		was[op.Serial] = op.Outcome
	}
	for _, op := range after.Operations {
		if op.Outcome == was[op.Serial] || op.Outcome == v1.OutcomeRunning {
			continue
		}
		n := management.Event{Type: corev1.EventTypeWarning, Reason: string(op.Type) + string(op.Outcome), Message: strings.TrimSuffix(fmt.Sprintf("%s, for %s: %s", op.Summary, op.RequestedBy, op.Message), ": ")}
		if op.Outcome == v1.OutcomeSucceeded {
			n.Type = corev1.EventTypeNormal
		}
		all = append(all, n)
	}
	return all
}

func announcement(c *v1.Cluster) management.Event {
	coming := c.Status.ComingUpgrade
	n := management.Event{Type: corev1.EventTypeNormal, Reason: "UpgradeAnnounced", Message: fmt.Sprintf("cluster %s is to be upgraded from %s to %s", c.Name, c.Status.Version, coming.Version)}
	if coming.NotBefore != nil {
		n.Message += fmt.Sprintf(", not before %s; to hold it back, run wetdock cluster channel %s --pause", coming.NotBefore.UTC().Format(time.DateTime+" MST"), c.Name)
	}
	if coming.Blocked != "" {
		n.Type, n.Message = corev1.EventTypeWarning, n.Message+"; it is blocked: "+coming.Blocked
	}
	return n
}

// tell posts the news beside the Cluster. An announcement also goes into the cluster, whose users it concerns most.
func (p *pass) tell(ctx context.Context, before *v1.ClusterStatus) {
	c := p.cluster
	all := newsOf(before, &c.Status)
	if coming := c.Status.ComingUpgrade; coming != nil && (coming.NotBefore != nil || coming.Blocked != "") {
		if n := announcement(c); p.rested(c, repeatAnnouncement, n) {
			if all = append(all, n); p.guest != nil {
				n.Post(ctx, p.guest, metav1.ObjectMeta{
					Namespace: metav1.NamespaceDefault, Labels: map[string]string{v1.ManagedByLabel: v1.Manager},
					Annotations: map[string]string{v1.DescriptionAnnotation: "Announces an upgrade. Nothing depends on this Event, and it expires."},
				}, corev1.ObjectReference{APIVersion: "v1", Kind: "Service", Namespace: metav1.NamespaceDefault, Name: "kubernetes"})
			}
		}
	}
	for _, n := range all {
		n.Post(ctx, p.Records, management.Beside(c, ""), corev1.ObjectReference{
			APIVersion: v1.GroupVersion.String(), Kind: "Cluster", Namespace: c.Namespace, Name: c.Name, UID: c.UID,
		})
	}
}
