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

	"github.com/wetdock/wetdock/internal/diagnose"
	"github.com/wetdock/wetdock/internal/diagnose/live"
	"github.com/wetdock/wetdock/internal/installation"
	"github.com/wetdock/wetdock/internal/plane"
)

// usualStart is how long a pod may be away before the host cluster is asked why.
const usualStart = 4 * time.Second

// doctor holds the latest diagnosis of each member that is away.
type doctor map[int]*examination

type examination struct {
	judge diagnose.Judge
	at    time.Time
	found plane.Obstacle
}

// whyAway says why a member was not reached.
func (s *site) whyAway(ctx context.Context, m int, pod *corev1.Pod) plane.Obstacle {
	if pod != nil && installation.IsReady(pod) {
		return plane.Obstacle{Message: "its pod on the host cluster's node " + pod.Spec.NodeName + " does not answer"}
	}
	now := time.Now()
	if s.doctor == nil {
		s.doctor = doctor{}
	}
	e := s.doctor[m]
	if e == nil || e.at.Before(s.ailing[m]) {
		e = &examination{at: now, judge: diagnose.Judge{
			Scope: diagnose.Scope{Namespace: s.namespace, Objects: []diagnose.Ref{{Group: appsv1.GroupName, Kind: "StatefulSet", Namespace: s.namespace, Name: memberName(m)}}},
			Grace: diagnose.DefaultGrace, Probing: diagnose.ProbeNone,
		}}
		s.doctor[m] = e
	}
	if now.Sub(s.ailing[m]) > usualStart && now.Sub(e.at) > s.interval(now) {
		e.at, e.found = now, s.examine(ctx, &e.judge)
	}
	if e.found.Reason == "" {
		return plane.Obstacle{Reason: "Starting", Message: "waiting for its pod in the host cluster"}
	}
	return e.found
}

func (s *site) examine(ctx context.Context, judge *diagnose.Judge) plane.Obstacle {
	ctx, cancel := context.WithTimeout(ctx, 2*answerTime)
	defer cancel()
	source, err := live.Open(s.Host, live.Options{Once: true})
	if err != nil {
		return plane.Obstacle{}
	}
	defer source.Close()
	report, _ := source.Look(ctx, judge) // What cannot be read has no findings.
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
		Reason: string(f.Code), Final: f.Severity == diagnose.Error,
		Message: strings.TrimSpace(fmt.Sprintf("in the host cluster, %s: %s. %s", f.Object, f.Message, f.Remedy)),
	}
}

// refusalOf names the cause of an error of the host cluster's API.
func refusalOf(err error) plane.Obstacle {
	text, _, _ := strings.Cut(err.Error(), "\n")
	switch {
	case apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause):
		return plane.Obstacle{Reason: "CannotStart", Message: "someone is deleting its namespace in the host cluster"}
	case !apierrors.IsForbidden(err):
		return plane.Obstacle{Reason: "CannotStart", Message: text}
	case strings.Contains(text, "status unknown for quota"): // It is new, and not yet counted.
		return plane.Obstacle{Reason: string(diagnose.QuotaRefuses), Message: "in the host cluster, " + text}
	case strings.Contains(text, " quota: "):
		return plane.Obstacle{Reason: string(diagnose.QuotaRefuses), Final: true, Message: "in the host cluster, " + text + "; raise that quota"}
	case strings.Contains(text, `" cannot `) || strings.Contains(text, "not currently held"):
		return plane.Obstacle{Reason: "MissingRights", Final: true, Message: "the service lacks a right in the host cluster: " + text + "; apply the installation's manifests again"}
	}
	return plane.Obstacle{Reason: "Refused", Final: true, Message: "the host cluster refuses: " + text}
}
