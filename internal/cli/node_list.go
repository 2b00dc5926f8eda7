package cli

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"

	v1 "github.com/wetdock/wetdock/api/v1"
)

func (a *App) nodeListCommand() *cobra.Command {
	var f format
	cmd := &cobra.Command{
		Use:               "list CLUSTER",
		Aliases:           []string{"ls"},
		Short:             "List a cluster's nodes, with the state of their tunnels",
		ValidArgsFunction: a.completeCluster,
		RunE: func(cmd *cobra.Command, args []string) error {
			c, cluster, err := a.findCluster(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			machines, err := c.Machines(cmd.Context(), cluster.Name)
			switch {
			case err != nil:
				return err
			case f.json():
				return printItems(a.Stdout, forOutput(machines, "Machine"))
			case len(machines) == 0:
				a.report.linef("Cluster %s has no nodes. %s", cluster.Name, a.nodeHint(cluster.Name))
				return nil
			}
			return printTable(a.Stdout, machineRows(machines, time.Now()))
		},
	}
	f.addTo(cmd)
	return cmd
}

func machineRows(machines []v1.Machine, now time.Time) [][]string {
	rows := [][]string{{"NAME", "TYPE", "READY", "ADDRESS", "CONNECTED SINCE", "ROUND TRIP", "AGENT", "PATH", ""}}
	for _, m := range machines {
		var since, roundTrip, path, message string
		if tunnel := m.Status.Tunnel; tunnel != nil {
			since = clock(tunnel.ConnectedSince.Time, now)
			roundTrip = fmt.Sprintf("%.1fms", tunnel.RoundTrip.Seconds()*1000)
			path = summarisePaths(m.Status.Agent.Paths)
		}
		ready := meta.IsStatusConditionTrue(m.Status.Conditions, v1.ConditionReady) && m.DeletionTimestamp == nil
		if !ready {
			rows[0][len(rows[0])-1] = "MESSAGE"
			message = cmp.Or(obstacle(m.Status.Conditions), m.Status.Agent.Problem)
			if m.DeletionTimestamp != nil {
				message = strings.TrimSuffix("being removed: "+message, ": ")
			}
		}
		rows = append(rows, []string{
			m.Spec.NodeName, string(m.Spec.Type), yesOrNo(ready), m.Spec.Address, since, roundTrip, m.Status.Agent.Version, path, message,
		})
	}
	return rows
}

// clock writes a moment in now's zone, with its date unless that is today's.
func clock(t, now time.Time) string {
	if t = t.In(now.Location()); t.Format(time.DateOnly) == now.Format(time.DateOnly) {
		return t.Format(time.TimeOnly)
	}
	return t.Format(time.DateTime)
}

// summarisePaths names the one path to all peers, or counts the peers on each.
func summarisePaths(byPeer map[string]string) string {
	peers := map[string]int{}
	for _, path := range byPeer {
		peers[path]++
	}
	paths := slices.Sorted(maps.Keys(peers))
	if len(paths) > 1 {
		for i, path := range paths {
			paths[i] = fmt.Sprintf("%s:%d", path, peers[path])
		}
	}
	return strings.Join(paths, ",")
}
