package clustercmd

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/cli/app"
	"github.com/wetdock/wetdock/internal/cli/cliflag"
	"github.com/wetdock/wetdock/internal/cli/clusterstatus"
	"github.com/wetdock/wetdock/internal/cli/output"
	"github.com/wetdock/wetdock/internal/upgrade"
)

func newStatusCommand(a *app.App) *cobra.Command {
	var f cliflag.Format
	cmd := &cobra.Command{
		Use:               "status NAME",
		Short:             "Show a cluster's status, step by step",
		ValidArgsFunction: a.CompleteCluster,
		RunE: func(cmd *cobra.Command, args []string) error {
			c, cluster, err := a.FindCluster(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			if f.JSON() {
				return output.JSON(a.Stdout, output.CleanCluster(*cluster))
			}
			machines, err := c.Machines(cmd.Context(), cluster.Name)
			if err != nil {
				return err
			}
			return printStatus(a.Stdout, cluster, machines, time.Now())
		},
	}
	f.AddTo(cmd)
	return cmd
}

func printStatus(out io.Writer, c *v1.Cluster, machines []v1.Machine, now time.Time) error {
	s := clusterstatus.Of(c)
	status := c.Status
	rows := [][]string{
		{"Cluster:", c.Name},
		{"Project:", c.Namespace},
		{"Status:", strings.TrimSuffix(string(s.Phase)+": "+s.Message, ": ")},
		{"Kubernetes:", status.Version},
		{"Endpoint:", status.Endpoint},
		{"Nodes:", fmt.Sprintf("%d of %d ready", status.ReadyNodes, desiredNodes(c))},
		{"Node range:", status.Network.NodeRange},
		{"Pod range:", status.Network.PodRange},
		{"Service range:", status.Network.ServiceRange},
		{"Age:", output.Age(c.CreationTimestamp.Time, now)},
	}
	rows = slices.Insert(rows, 4, upgradeRows(c)...)
	if status.Accepted != nil && status.Accepted.Replicas > 1 {
		rows = append(rows, []string{"Replicas:", fmt.Sprintf("%d of %d serve", status.ReadyReplicas, status.Accepted.Replicas)})
	}
	rows = append(rows, []string{"Between hosts:", describeEncryption(c)})
	for _, warning := range status.Warnings {
		rows = append(rows, []string{"Warning:", warning})
	}
	if c.Spec.DeletionProtection {
		rows = append(rows, []string{"Protection:", "it cannot be deleted"})
	}
	for _, image := range status.Images {
		switch {
		case image.Pending:
			rows = append(rows, []string{"Pending image:", clusterstatus.ImageName(image)})
		case image.Error != "":
			rows = append(rows, []string{"Failed image:", clusterstatus.ImageName(image) + ": " + image.Error})
		default:
			rows = append(rows, []string{"Loaded image:", clusterstatus.ImageName(image)})
		}
	}
	steps := [][]string{{"STEP", "DONE", "FOR", "MESSAGE"}}
	for _, step := range v1.ClusterSteps() {
		if condition := meta.FindStatusCondition(status.Conditions, step); condition != nil {
			done := output.YesOrNo(condition.Status == metav1.ConditionTrue)
			if condition.Status == metav1.ConditionUnknown {
				done = "unknown" // Nothing probes the cluster while the service is down.
			}
			steps = append(steps, []string{
				clusterstatus.StepName(step), done, output.Age(condition.LastTransitionTime.Time, now), condition.Message,
			})
		}
	}
	for i, table := range [][][]string{rows, steps, clusterstatus.MachineRows(machines, now), operationRows(status.Operations)} {
		if len(table) == 1 {
			continue
		}
		if i > 0 {
			fmt.Fprintln(out)
		}
		if err := output.Table(out, table); err != nil {
			return err
		}
	}
	return nil
}

func operationRows(operations []v1.Operation) [][]string {
	rows := [][]string{{"OPERATION", "STARTED", "TOOK", "REQUESTED BY", "OUTCOME", "MESSAGE"}}
	for _, op := range operations[:min(len(operations), 10)] {
		took := ""
		if op.Finished != nil {
			took = output.Age(op.Started.Time, op.Finished.Time)
		} else {
			op.Message = strings.TrimSuffix(op.Step+": "+op.Message, ": ")
		}
		rows = append(rows, []string{op.Summary, formatUTC(op.Started.Time), took, op.RequestedBy, string(op.Outcome), op.Message})
	}
	return rows
}

func formatUTC(t time.Time) string { return t.UTC().Format("2006-01-02 15:04 MST") }

// upgradeRows describes a cluster's upgrade policy, and any pending upgrade or stop.
func upgradeRows(c *v1.Cluster) [][]string {
	policy := c.Spec.Upgrades
	channel := "none; the cluster stays at its version"
	if c.Spec.Channel != "" {
		channel = fmt.Sprintf("%s, window %s UTC", c.Spec.Channel, upgrade.DefaultWindow)
		if policy.Window != "" {
			channel = fmt.Sprintf("%s, window %s", c.Spec.Channel, policy.Window)
		}
	}
	if policy.Paused {
		channel += "; upgrades are paused"
	}
	rows := [][]string{{"Channel:", channel}}
	if coming := c.Status.ComingUpgrade; coming != nil {
		text := "to " + coming.Version
		if coming.NotBefore != nil {
			text += ", not before " + formatUTC(coming.NotBefore.Time)
		}
		if coming.Blocked != "" {
			text += "; blocked: " + coming.Blocked
		}
		rows = append(rows, []string{"Coming upgrade:", text})
	} else if has := c.Status.Version; c.Status.Stopped && !upgrade.Satisfies(has, c.Spec.Version) &&
		upgrade.RefuseDowngrade(has, c.Spec.Version) == nil {
		rows = append(rows, []string{"Coming upgrade:", "to " + c.Spec.Version + ", as the spec asks, once the cluster is started"})
	}
	if op := c.Status.Operation(); op != nil && op.Type != v1.OperationStop && c.Spec.Stopped && !c.Status.Stopped {
		rows = append(rows, []string{"Coming stop:", "as the spec asks, after the " + op.Summary})
	}
	return rows
}
