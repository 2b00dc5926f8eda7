package plane

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/wetdock/wetdock/internal/linux/supervise"
	"github.com/wetdock/wetdock/internal/plane/gateway"
)

func TestNextRolloutStep(t *testing.T) {
	now := time.Now()
	server := func(version string, slot int) supervise.Program {
		return inSlot(supervise.Program{Name: APIServer, Path: version, Args: []string{portFlag}}, slot)
	}
	controllers := func(version string) supervise.Program {
		return supervise.Program{Name: ControllerManager, Path: version}
	}
	one := []supervise.Program{server("old", 0), controllers("old")}
	two := []supervise.Program{server("old", 0), server("new", 1), controllers("old")}
	started := func(ago time.Duration) []supervise.Status {
		return []supervise.Status{{Name: APIServer, Slot: 1, Running: true, Since: now.Add(-ago)}}
	}
	for name, c := range map[string]struct {
		have Running
		want string
		run  []string
	}{
		"a cold plane starts at once":       {Running{}, "new", []string{"new@0", "new@0"}},
		"nothing changes":                   {Running{Programs: one, Serving: apiAddress(0)}, "old", []string{"old@0", "old@0"}},
		"a new one starts beside the old":   {Running{Programs: one, Serving: apiAddress(0)}, "new", []string{"old@0", "new@1", "old@0"}},
		"one that never served is replaced": {Running{Programs: one}, "new", []string{"new@0", "new@0"}},
		"the gateway restarts meanwhile":    {Running{Programs: two}, "new", []string{"old@0", "new@1", "old@0"}},
		"the old one lingers":               {Running{two, started(time.Minute), apiAddress(1), drainDelay / 2}, "new", []string{"old@0", "new@1", "old@0"}},
		"the new one has taken over":        {Running{two, started(time.Minute), apiAddress(1), drainDelay}, "new", []string{"new@1", "new@0"}},
		"an earlier process had taken over": {Running{two, started(time.Second), apiAddress(1), time.Minute}, "new", []string{"old@0", "new@1", "old@0"}},
		"the new one is given up":           {Running{Programs: two, Serving: apiAddress(0)}, "old", []string{"old@0", "old@0"}},
		"a third replaces the one to come":  {Running{Programs: two, Serving: apiAddress(0)}, "third", []string{"old@0", "third@1", "old@0"}},
		"a third follows the one that came": {Running{two, started(time.Minute), apiAddress(1), drainDelay}, "third", []string{"new@1", "third@0", "old@0"}},
	} {
		t.Run(name, func(t *testing.T) {
			want := Description{Programs: []supervise.Program{server(c.want, 0), controllers(c.want)}, Files: map[string][]byte{gatewayConfig: []byte("{}")}}
			got, err := NextRolloutStep(want, c.have, now)
			if err != nil {
				t.Fatal(err)
			}
			var run, addresses []string
			for _, p := range got.Programs {
				run = append(run, fmt.Sprint(p.Path, "@", p.Slot))
				if p.Name == APIServer {
					addresses = append(addresses, "127.0.0.1:"+p.Args[0][len(portFlag):])
				}
			}
			if !slices.Equal(run, c.run) {
				t.Errorf("it runs %v, want %v", run, c.run)
			}
			var config gateway.Config
			if err := json.Unmarshal(got.Files[gatewayConfig], &config); err != nil {
				t.Fatal(err)
			}
			if known := slices.DeleteFunc([]string{config.Predecessor, config.APIServer}, func(a string) bool { return a == "" }); !slices.Equal(known, addresses) {
				t.Errorf("the gateway knows %v, and the API servers listen at %v", known, addresses)
			}
		})
	}
}
