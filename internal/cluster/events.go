package cluster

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

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/guest"
	"github.com/wetdock/wetdock/internal/records"
)

// An Event expires after an hour, so an announcement is repeated.
const repeatAnnouncement = 50 * time.Minute

type news struct{ kind, reason, message string }

// newsOf says how the operations have changed between two statuses.
func newsOf(before, after *v1.ClusterStatus) (all []news) {
	was := map[int64]v1.Outcome{}
	for _, op := range before.Operations {
		was[op.Serial] = op.Outcome
	}
	for _, op := range after.Operations {
		if op.Outcome == was[op.Serial] || op.Outcome == v1.OutcomeRunning {
			continue
		}
		n := news{corev1.EventTypeWarning, string(op.Type) + string(op.Outcome), strings.TrimSuffix(fmt.Sprintf("%s, for %s: %s", op.Summary, op.RequestedBy, op.Message), ": ")}
		if op.Outcome == v1.OutcomeSucceeded {
			n.kind = corev1.EventTypeNormal
		}
		all = append(all, n)
	}
	return all
}

func announcement(c *v1.Cluster) news {
	coming := c.Status.ComingUpgrade
	n := news{corev1.EventTypeNormal, "UpgradeAnnounced", fmt.Sprintf("cluster %s is to be upgraded from %s to %s", c.Name, c.Status.Version, coming.Version)}
	if coming.NotBefore != nil {
		n.message += fmt.Sprintf(", not before %s; to hold it back, run wetdock cluster channel %s --pause", coming.NotBefore.UTC().Format(time.DateTime+" MST"), c.Name)
	}
	if coming.Blocked != "" {
		n.kind, n.message = corev1.EventTypeWarning, n.message+"; it is blocked: "+coming.Blocked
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
				e := n.event(metav1.ObjectMeta{
					Namespace: metav1.NamespaceDefault, Labels: map[string]string{v1.ManagedByLabel: v1.Manager},
					Annotations: map[string]string{guest.DescriptionAnnotation: "Announces an upgrade. Nothing depends on this Event, and it expires."},
				}, corev1.ObjectReference{APIVersion: "v1", Kind: "Service", Namespace: metav1.NamespaceDefault, Name: "kubernetes"})
				post(ctx, p.guest, e)
			}
		}
	}
	for _, n := range all {
		post(ctx, p.Records, n.event(records.Beside(c, ""), corev1.ObjectReference{
			APIVersion: v1.GroupVersion.String(), Kind: "Cluster", Namespace: c.Namespace, Name: c.Name, UID: c.UID,
		}))
	}
}

func (n news) event(meta metav1.ObjectMeta, about corev1.ObjectReference) *corev1.Event {
	now := metav1.Now()
	meta.Name = fmt.Sprintf("%s.%.8x", about.Name, sha256.Sum256(fmt.Append(nil, n, now.Unix())))
	return &corev1.Event{
		ObjectMeta: meta, InvolvedObject: about, Type: n.kind, Reason: n.reason, Message: strings.ToValidUTF8(n.message[:min(len(n.message), 1024)], ""),
		Source: corev1.EventSource{Component: "wetdock-service"}, FirstTimestamp: now, LastTimestamp: now, Count: 1,
	}
}

// post only logs a failure, since the status is the record.
func post(ctx context.Context, to client.Writer, e *corev1.Event) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	if err := client.IgnoreAlreadyExists(to.Create(ctx, e)); err != nil {
		slog.Warn("cannot post an Event", "reason", e.Reason, "error", err)
	}
}
