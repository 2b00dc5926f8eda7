//go:build linux

package pod

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/diagnose"
	"github.com/wetdock/wetdock/internal/diagnose/live"
	"github.com/wetdock/wetdock/internal/installation"
	"github.com/wetdock/wetdock/internal/plane"
)

// diagnoseAfter is how long a member may be unreachable before its pod is diagnosed.
const diagnoseAfter = 4 * time.Second

// diagnoses holds the latest diagnosis of each unreachable member.
type diagnoses map[int]*diagnosis

type diagnosis struct {
	evaluator diagnose.Evaluator
	at        time.Time
	obstacle  plane.Obstacle
}

// whyUnreachable returns the reason why a member was not reached.
func (s *planeState) whyUnreachable(ctx context.Context, m int, pod *corev1.Pod) plane.Obstacle {
	if pod != nil && installation.IsReady(pod) {
		return plane.Obstacle{Message: "its pod on the host cluster's node " + pod.Spec.NodeName + " does not answer"}
	}
	now := time.Now()
	if s.diagnoses == nil {
		s.diagnoses = diagnoses{}
	}
	e := s.diagnoses[m]
	if e == nil || e.at.Before(s.downSince[m]) {
		e = &diagnosis{at: now, evaluator: diagnose.Evaluator{
			Scope: diagnose.Scope{Namespace: s.namespace, Objects: []diagnose.Ref{
				{Group: appsv1.GroupName, Kind: "StatefulSet", Namespace: s.namespace, Name: memberName(m)},
			}},
			Grace: diagnose.DefaultGrace, Probing: diagnose.ProbeNone,
		}}
		s.diagnoses[m] = e
	}
	if now.Sub(s.downSince[m]) > diagnoseAfter && now.Sub(e.at) > s.resyncInterval(now) {
		e.at = now
		e.obstacle = s.diagnosePod(ctx, &e.evaluator)
	}
	if e.obstacle.Reason == "" {
		return plane.Obstacle{Reason: v1.ReasonStarting, Message: "waiting for its pod in the host cluster"}
	}
	return e.obstacle
}

func (s *planeState) diagnosePod(ctx context.Context, evaluator *diagnose.Evaluator) plane.Obstacle {
	ctx, cancel := context.WithTimeout(ctx, 2*reportTimeout)
	defer cancel()
	source, err := live.Open(s.Host, live.Options{Once: true})
	if err != nil {
		return plane.Obstacle{}
	}
	defer source.Close()
	report, _ := source.Diagnose(ctx, evaluator) // Objects that cannot be read have no findings.
	return obstacleOf(report.Findings)
}

func obstacleOf(findings []diagnose.Finding) plane.Obstacle {
	i := slices.IndexFunc(findings, func(f diagnose.Finding) bool { return f.Severity != diagnose.Info || f.Suspected })
	if i < 0 {
		return plane.Obstacle{}
	}
	f := findings[i]
	if f.Code == diagnose.StorageClassMissing {
		f.Remedy = "Mark a StorageClass as the default, or install with --storage-class and create the cluster again."
	}
	return plane.Obstacle{
		Reason: v1.Reason(f.Code), Final: f.Severity == diagnose.Error,
		Message: strings.TrimSpace(fmt.Sprintf("in the host cluster, %s: %s. %s", f.Object, f.Message, f.Remedy)),
	}
}

// obstacleOfError explains an error from the host cluster's API.
func obstacleOfError(err error) plane.Obstacle {
	text, _, _ := strings.Cut(err.Error(), "\n")
	switch {
	case apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause):
		return plane.Obstacle{Reason: v1.ReasonCannotStart, Message: "someone is deleting its namespace in the host cluster"}
	case !apierrors.IsForbidden(err):
		return plane.Obstacle{Reason: v1.ReasonCannotStart, Message: text}
	case strings.Contains(text, "status unknown for quota"): // The quota is new, and its usage is not yet computed.
		return plane.Obstacle{Reason: v1.Reason(diagnose.QuotaRefuses), Message: "in the host cluster, " + text}
	case strings.Contains(text, " quota: "):
		return plane.Obstacle{Reason: v1.Reason(diagnose.QuotaRefuses), Final: true, Message: "in the host cluster, " + text + "; raise that quota"}
	case strings.Contains(text, `" cannot `) || strings.Contains(text, "not currently held"):
		return plane.Obstacle{
			Reason: v1.ReasonMissingRights, Final: true,
			Message: "the service lacks a permission in the host cluster: " + text + "; apply the installation's manifests again",
		}
	}
	return plane.Obstacle{Reason: v1.ReasonRefused, Final: true, Message: "the host cluster refuses: " + text}
}
