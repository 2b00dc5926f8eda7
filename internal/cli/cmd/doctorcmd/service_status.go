package doctorcmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/cli/app"
	"github.com/wetdock/wetdock/internal/cli/clusterstatus"
	"github.com/wetdock/wetdock/internal/cli/output"
	"github.com/wetdock/wetdock/internal/diagnose"
	"github.com/wetdock/wetdock/internal/diagnose/live"
	"github.com/wetdock/wetdock/internal/wire"
)

// serviceFinding returns the service's status of the session's cluster. ok is true only if that is a wetdock cluster that
// is not ready, and the user has access to the service.
func serviceFinding(ctx context.Context, a *app.App, s *session) (f diagnose.Finding, ok bool) {
	door, id := wire.Route(cmp.Or(s.config.ServerName, strings.TrimPrefix(s.config.Host, "https://")))
	if door != wire.DoorAPI {
		return f, false
	}
	c, err := a.Connect()
	if err != nil {
		return f, false
	}
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	clusters, _ := c.Clusters(ctx) // The diagnosis is valid without the list.
	i := slices.IndexFunc(clusters, func(c v1.Cluster) bool { return c.Status.ID == id })
	if i < 0 {
		return f, false
	}
	cluster := &clusters[i]
	state := clusterstatus.Of(&clusters[i])
	return diagnose.Finding{
		Code: diagnose.ClusterNotReady, Severity: diagnose.Warning,
		Object:   diagnose.Ref{Kind: "Cluster", Namespace: cluster.Namespace, Name: cluster.Name},
		Message:  output.OneLine(fmt.Sprintf("wetdock's service says that cluster %s is %s: %s", cluster.Name, state.Phase, state.Message)),
		Evidence: []string{}, Remedy: "See: " + a.CommandLine("cluster status %s", cluster.Name),
	}, state.Phase != v1.PhaseReady
}

func addServiceFinding(ctx context.Context, a *app.App, s *session, report *diagnose.Report) {
	f, ok := serviceFinding(ctx, a, s)
	if !ok {
		return
	}
	switch report.Verdict {
	case diagnose.Blocked:
		f.Severity = diagnose.Info // The status is most likely a symptom of another finding.
	case diagnose.Ready:
		report.Verdict = diagnose.Progressing
		report.Waiting = append(report.Waiting, "Cluster "+f.Object.Name+": it is not Ready")
	}
	report.Findings = append(report.Findings, f)
}

// withServiceFinding adds the service's status of the cluster to an error that reports the cluster as unreachable.
func withServiceFinding(ctx context.Context, a *app.App, s *session, err error) error {
	if _, unreachable := errors.AsType[*live.UnreachableError](err); unreachable {
		if f, ok := serviceFinding(ctx, a, s); ok {
			return fmt.Errorf("%w\n%s\n%s", err, f.Message, f.Remedy)
		}
	}
	return err
}
