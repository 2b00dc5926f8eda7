package clustercmd

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/cli/app"
	"github.com/wetdock/wetdock/internal/cli/cliflag"
	"github.com/wetdock/wetdock/internal/cli/clusterstatus"
	"github.com/wetdock/wetdock/internal/cli/output"
)

func newListCommand(a *app.App) *cobra.Command {
	var f cliflag.Format
	cmd := &cobra.Command{
		Use:     "list",
		Aliases: []string{"ls"},
		Short:   "List the project's clusters",
		RunE: func(cmd *cobra.Command, _ []string) error {
			c, err := a.Connect()
			if err != nil {
				return err
			}
			clusters, err := c.Clusters(cmd.Context())
			switch {
			case err != nil:
				return err
			case f.JSON():
				for i := range clusters {
					clusters[i] = output.CleanCluster(clusters[i])
				}
				return output.Items(a.Stdout, clusters)
			case len(clusters) == 0:
				a.Report.Linef("Project %s has no clusters. To create one: %s", a.Project, a.CommandLine("cluster create NAME"))
				return nil
			}
			return output.Table(a.Stdout, clusterRows(clusters, time.Now()))
		},
	}
	f.AddTo(cmd)
	return cmd
}

func clusterRows(clusters []v1.Cluster, now time.Time) [][]string {
	rows := [][]string{{"NAME", "STATUS", "VERSION", "NODES", "AGE", "MESSAGE"}}
	for _, c := range clusters {
		s := clusterstatus.Of(&c)
		nodes := fmt.Sprintf("%d/%d", c.Status.ReadyNodes, desiredNodes(&c))
		rows = append(rows, []string{c.Name, string(s.Phase), c.Status.Version, nodes, output.Age(c.CreationTimestamp.Time, now), s.Message})
	}
	return rows
}

// desiredNodes includes the nodes that do not exist yet.
func desiredNodes(c *v1.Cluster) int32 {
	return max(c.Status.LocalNodes, c.Spec.Nodes) + max(c.Status.Nodes-c.Status.LocalNodes, c.Spec.JoinedNodes)
}
