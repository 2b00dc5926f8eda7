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

// serviceView tells what the service says of the session's cluster, if that is a wetdock cluster that is not ready,
// and this user has access to the service.
func serviceView(ctx context.Context, a *app.App, s *session) (f diagnose.Finding, ok bool) {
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
	clusters, _ := c.Clusters(ctx) // The diagnosis stands without it.
	i := slices.IndexFunc(clusters, func(c v1.Cluster) bool { return c.Status.ID == id })
	if i < 0 {
		return f, false
	}
	cluster, state := &clusters[i], clusterstatus.Of(&clusters[i])
	return diagnose.Finding{
		Code: diagnose.ClusterNotReady, Severity: diagnose.Warning, Object: diagnose.Ref{Kind: "Cluster", Namespace: cluster.Namespace, Name: cluster.Name},
		Message:  output.OneLine(fmt.Sprintf("wetdock's service says that cluster %s is %s: %s", cluster.Name, state.Phase, state.Message)),
		Evidence: []string{}, Remedy: "See: " + a.Command("cluster status %s", cluster.Name),
	}, state.Phase != clusterstatus.PhaseReady
}

func addServiceView(ctx context.Context, a *app.App, s *session, report *diagnose.Report) {
	f, ok := serviceView(ctx, a, s)
	if !ok {
		return
	}
	switch report.Verdict {
	case diagnose.Blocked:
		f.Severity = diagnose.Info // It is most likely a symptom of what was found.
	case diagnose.Ready:
		report.Verdict, report.Waiting = diagnose.Progressing, append(report.Waiting, "Cluster "+f.Object.Name+": it is not Ready")
	}
	report.Findings = append(report.Findings, f)
}

// withServiceView adds to a failure to reach a cluster what its service knows.
func withServiceView(ctx context.Context, a *app.App, s *session, err error) error {
	if _, unreachable := errors.AsType[*live.UnreachableError](err); unreachable {
		if f, ok := serviceView(ctx, a, s); ok {
			return fmt.Errorf("%w\n%s\n%s", err, f.Message, f.Remedy)
		}
	}
	return err
}
