package cli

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
)

func (a *App) clusterListCommand() *cobra.Command {
	var f format
	cmd := &cobra.Command{
		Use:     "list",
		Aliases: []string{"ls"},
		Short:   "List the project's clusters",
		RunE: func(cmd *cobra.Command, _ []string) error {
			c, err := a.connect()
			if err != nil {
				return err
			}
			clusters, err := c.Clusters(cmd.Context())
			switch {
			case err != nil:
				return err
			case f.json():
				for i := range clusters {
					clusters[i] = clusterForOutput(clusters[i])
				}
				return printItems(a.Stdout, clusters)
			case len(clusters) == 0:
				a.report.linef("Project %s has no clusters. To make one: %s", a.project, a.command("cluster create NAME"))
				return nil
			}
			return printTable(a.Stdout, clusterRows(clusters, time.Now()))
		},
	}
	f.addTo(cmd)
	return cmd
}

func clusterRows(clusters []v1.Cluster, now time.Time) [][]string {
	rows := [][]string{{"NAME", "STATUS", "VERSION", "NODES", "AGE", "MESSAGE"}}
	for _, c := range clusters {
		s := stateOf(&c)
		nodes := fmt.Sprintf("%d/%d", c.Status.ReadyNodes, wantedNodes(&c))
		rows = append(rows, []string{c.Name, string(s.phase), c.Status.Version, nodes, age(c.CreationTimestamp.Time, now), s.message})
	}
	return rows
}

// wantedNodes also counts those that are not there yet.
func wantedNodes(c *v1.Cluster) int32 {
	return max(c.Status.LocalNodes, c.Spec.Nodes) + max(c.Status.Nodes-c.Status.LocalNodes, c.Spec.JoinedNodes)
}

func (a *App) clusterStatusCommand() *cobra.Command {
	var f format
	cmd := &cobra.Command{
		Use:               "status NAME",
		Short:             "Show how a cluster is, step by step",
		ValidArgsFunction: a.completeCluster,
		RunE: func(cmd *cobra.Command, args []string) error {
			c, cluster, err := a.findCluster(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			if f.json() {
				return printJSON(a.Stdout, clusterForOutput(*cluster))
			}
			machines, err := c.Machines(cmd.Context(), cluster.Name)
			if err != nil {
				return err
			}
			return printStatus(a.Stdout, cluster, machines, time.Now())
		},
	}
	f.addTo(cmd)
	return cmd
}

func printStatus(out io.Writer, c *v1.Cluster, machines []v1.Machine, now time.Time) error {
	s, status := stateOf(c), c.Status
	facts := [][]string{
		{"Cluster:", c.Name},
		{"Project:", c.Namespace},
		{"Status:", strings.TrimSuffix(string(s.phase)+": "+s.message, ": ")},
		{"Kubernetes:", status.Version},
		{"Endpoint:", status.Endpoint},
		{"Nodes:", fmt.Sprintf("%d of %d ready", status.ReadyNodes, wantedNodes(c))},
		{"Node range:", status.Network.NodeRange},
		{"Pod range:", status.Network.PodRange},
		{"Service range:", status.Network.ServiceRange},
		{"Age:", age(c.CreationTimestamp.Time, now)},
	}
	facts = slices.Insert(facts, 4, upgradeFacts(c)...)
	if status.Accepted != nil && status.Accepted.Replicas > 1 {
		facts = append(facts, []string{"Replicas:", fmt.Sprintf("%d of %d serve", status.ReadyReplicas, status.Accepted.Replicas)})
	}
	facts = append(facts, []string{"Between hosts:", encryptionOf(c)})
	for _, warning := range status.Warnings {
		facts = append(facts, []string{"Warning:", warning})
	}
	if c.Spec.DeletionProtection {
		facts = append(facts, []string{"Protection:", "it cannot be deleted"})
	}
	for _, image := range status.Images {
		switch {
		case image.Pending:
			facts = append(facts, []string{"Pending image:", imageName(image)})
		case image.Error != "":
			facts = append(facts, []string{"Failed image:", imageName(image) + ": " + image.Error})
		default:
			facts = append(facts, []string{"Loaded image:", imageName(image)})
		}
	}
	steps := [][]string{{"STEP", "DONE", "FOR", "MESSAGE"}}
	for _, step := range v1.ClusterSteps() {
		if condition := meta.FindStatusCondition(status.Conditions, step); condition != nil {
			done := yesOrNo(condition.Status == metav1.ConditionTrue)
			if condition.Status == metav1.ConditionUnknown {
				done = "unknown" // Nothing proves it while the service is down.
			}
			steps = append(steps, []string{stepName(step), done, age(condition.LastTransitionTime.Time, now), condition.Message})
		}
	}
	for i, table := range [][][]string{facts, steps, machineRows(machines, now), operationRows(status.Operations)} {
		if len(table) == 1 {
			continue
		}
		if i > 0 {
			fmt.Fprintln(out)
		}
		if err := printTable(out, table); err != nil {
			return err
		}
	}
	return nil
}

func yesOrNo(yes bool) string {
	if yes {
		return "yes"
	}
	return "no"
}
