package clusterstatus

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/cli/output"
)

// MachineRows returns a table of machines.
func MachineRows(machines []v1.Machine, now time.Time) [][]string {
	rows := [][]string{{"NAME", "TYPE", "READY", "ADDRESS", "CONNECTED SINCE", "ROUND TRIP", "AGENT", "PATH", ""}}
	for _, m := range machines {
		var since, roundTrip, path, message string
		if tunnel := m.Status.Tunnel; tunnel != nil {
			since = output.LocalTime(tunnel.ConnectedSince.Time, now)
			roundTrip = fmt.Sprintf("%.1fms", tunnel.RoundTrip.Seconds()*1000)
			path = summarisePaths(m.Status.Agent.Paths)
		}
		ready := meta.IsStatusConditionTrue(m.Status.Conditions, v1.ConditionReady) && m.DeletionTimestamp == nil
		if !ready {
			rows[0][len(rows[0])-1] = "MESSAGE"
			message = cmp.Or(NotReadyMessage(m.Status.Conditions), m.Status.Agent.Problem)
			if m.DeletionTimestamp != nil {
				message = strings.TrimSuffix("being removed: "+message, ": ")
			}
		}
		rows = append(rows, []string{
			m.Spec.NodeName, string(m.Spec.Type), output.YesOrNo(ready),
			m.Spec.Address, since, roundTrip, m.Status.Agent.Version, path, message,
		})
	}
	return rows
}

// summarisePaths names the path if all peers share one, and otherwise counts the peers on each path.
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

// ImageName returns an image's names, or its digest if it has none.
func ImageName(image v1.Image) string {
	if len(image.Names) == 0 {
		return output.OneLine(image.SHA256)
	}
	return output.OneLine(strings.Join(image.Names, ", "))
}
