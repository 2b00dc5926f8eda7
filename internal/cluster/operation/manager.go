// Package operation stops, starts, upgrades and restores clusters, and rotates their keys.
//
// One operation runs on a cluster at a time. Its whole state is in the Cluster's status, so it survives a restart of the service.
package operation

import (
	"context"
	"fmt"
	"io"
	"net/netip"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/artifacts"
	"github.com/wetdock/wetdock/internal/backup"
	"github.com/wetdock/wetdock/internal/cluster/controlplane"
	"github.com/wetdock/wetdock/internal/cluster/validation"
	"github.com/wetdock/wetdock/internal/clusterclient"
	"github.com/wetdock/wetdock/internal/kube/condition"
	"github.com/wetdock/wetdock/internal/management"
	"github.com/wetdock/wetdock/internal/volume"
	"github.com/wetdock/wetdock/internal/wire/userapi"
)

// Config is what a Manager depends on.
type Config struct {
	Management     *management.Client
	Planes         *controlplane.Manager
	Validator      *validation.Validator
	Artifacts      *artifacts.Manager
	ClusterClients *clusterclient.Pool
	Backups        *backup.Manager
	Volumes        *volume.Manager
	Clock          clock.PassiveClock
	// StopRouter stops a cluster's router, and keeps its configuration.
	StopRouter func(ctx context.Context, clusterID string, nodes netip.Prefix) error
	// ManagementAudit writes the management API's audit log.
	ManagementAudit func(context.Context, io.Writer) error
}

// Manager begins operations, and advances them.
type Manager struct {
	Config
	throttle throttle
}

// New returns a Manager.
func New(config Config) *Manager { return &Manager{config, newThrottle(config.Clock)} }

// A handler carries out one type of operation.
type handler struct {
	// plan checks a request and changes nothing. It fills in op's Summary, first Step and details.
	// It leaves the Step empty if there is nothing to do.
	plan func(m *Manager, ctx context.Context, c *v1.Cluster, req userapi.OperationRequest, op *v1.Operation) (userapi.Plan, error)
	// advance takes op as far as it can without waiting. It calls converge whenever the cluster should run.
	advance func(r *run, ctx context.Context, op *v1.Operation) ([]condition.Step, error)
	// replacesHalted lets this operation replace a halted one, for which it may be the remedy.
	replacesHalted bool
}

func handlerOf(kind v1.OperationType) (handler, bool) {
	h, ok := map[v1.OperationType]handler{
		v1.OperationRotate:  {(*Manager).planRotation, (*run).advanceRotation, false},
		v1.OperationUpgrade: {(*Manager).planUpgrade, (*run).advanceUpgrade, true},
		v1.OperationRestore: {(*Manager).planRestore, (*run).advanceRestore, true},
		v1.OperationStop:    {(*Manager).planStop, (*run).advanceStop, true},
		v1.OperationStart:   {(*Manager).planStart, (*run).advanceStart, false},
	}[kind]
	return h, ok
}

// Begin checks a request and, unless it is a dry run, adds the operation to the status. The Cluster's reconciler carries it out.
func (m *Manager) Begin(ctx context.Context, c *v1.Cluster, req userapi.OperationRequest, by string) (userapi.Plan, error) {
	op := v1.Operation{Type: v1.OperationType(req.Type), RequestedBy: by}
	h, ok := handlerOf(op.Type)
	if !ok {
		return userapi.Plan{}, validation.Refusef("there is no operation %.40q", req.Type)
	}
	if err := refuseIfBusy(c, op.Type); err != nil {
		return userapi.Plan{}, err
	}
	plan, err := h.plan(m, ctx, c, req, &op)
	plan.Summary = op.Summary
	if open := c.Status.Operation(); open != nil && open.Type != op.Type {
		message := fmt.Sprintf("this gives up the %s, which is halted", open.Summary)
		plan.Checks = append(plan.Checks, userapi.Check{Name: "operations", Ignored: true, Message: message})
	}
	if err != nil || req.DryRun || op.Step == "" {
		return plan, err
	}
	if why := blockers(plan); why != "" {
		return plan, validation.Refusal(why)
	}
	checked := c.DeepCopy()
	err = retry.RetryOnConflict(wait.Backoff{Steps: 50, Duration: 20 * time.Millisecond, Jitter: 1}, func() error {
		if err := m.Management.APIReader.Get(ctx, client.ObjectKeyFromObject(checked), c); err != nil {
			return err
		}
		if err := refuseIfBusy(c, op.Type); err != nil {
			return err
		}
		if c.UID != checked.UID || lastSerial(c) != lastSerial(checked) {
			return validation.Refusef("cluster %s changed while this was checked; ask again", c.Name)
		}
		plan.Serial = addToStatus(c, op, m.Clock.Now()).Serial
		return m.Management.Status().Update(ctx, c)
	})
	return plan, err
}

func refuseIfBusy(c *v1.Cluster, kind v1.OperationType) error {
	h, _ := handlerOf(kind)
	open := c.Status.Operation()
	if open == nil || open.Outcome == v1.OutcomeHalted && h.replacesHalted && (!restoring(c) || kind == v1.OperationRestore) {
		return nil
	}
	return validation.Refusef("cluster %s is busy with another operation (%s, for %s); follow it with wetdock cluster status %[1]s",
		c.Name, open.Summary, open.RequestedBy)
}

// blockers joins the messages of the checks that block an operation.
func blockers(plan userapi.Plan) string {
	var all []string
	for _, check := range plan.Checks {
		if check.Blocks() {
			all = append(all, check.Message)
		}
	}
	return strings.Join(all, "\n")
}
