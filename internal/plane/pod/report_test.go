//go:build linux

package pod

import (
	"errors"
	"slices"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/wetdock/wetdock/internal/linux/supervise"
	"github.com/wetdock/wetdock/internal/plane"
	"github.com/wetdock/wetdock/internal/plane/pod/member"
)

func serving(edits ...func(*observation)) observation {
	s := observation{assignment: assignment{Role: member.Serve}, reached: true, Report: member.Report{
		HasData: true, Ready: true, Free: 1 << 30, Programs: []supervise.Status{{Name: plane.Etcd, Running: true}, {Name: plane.APIServer, Running: true}},
	}}
	for _, edit := range edits {
		edit(&s)
	}
	return s
}

func unreachable(s *observation) { s.reached, s.Report = false, member.Report{} }
func idle(s *observation)        { s.Role, s.HasData, s.Ready = member.Idle, false, false }
func empty(s *observation)       { s.HasData, s.Ready, s.Programs = false, false, nil }
func stale(s *observation)       { s.stale = true }
func changing(s *observation) {
	s.Programs = append(s.Programs, supervise.Status{Name: plane.APIServer, Slot: 1})
}

func TestSummarise(t *testing.T) {
	for name, c := range map[string]struct {
		seen                []observation
		serving             int
		obstacle, shortfall string
	}{
		"one that serves":           {[]observation{serving()}, 1, "", ""},
		"one that is away":          {[]observation{serving(unreachable)}, 0, "Unschedulable", "replica 0: no room"},
		"one without its data":      {[]observation{serving(empty)}, 0, "DataLost", "backup restore"},
		"one of three is away":      {[]observation{serving(), serving(unreachable), serving()}, 2, "", "replica 1: no room"},
		"one of three has no data":  {[]observation{serving(empty), serving(), serving()}, 2, "", "replica 0: it is being replaced"},
		"two of three are away":     {[]observation{serving(func(s *observation) { s.Ready = false }), serving(unreachable), serving(unreachable)}, 0, "Unschedulable", "replica 1"},
		"the third holds up growth": {[]observation{serving(), serving(idle), serving(idle, unreachable)}, 1, "", "replica 2: no room"},
		"a restore that failed":     {[]observation{serving(idle)}, 0, "DataLost", "joining"},
	} {
		r := summarise(c.seen, func(int) plane.Obstacle { return plane.Obstacle{Reason: "Unschedulable", Message: "no room"} })
		if r.Serving != c.serving || string(r.Obstacle.Reason) != c.obstacle || !strings.Contains(r.Shortfall, c.shortfall) || c.shortfall == "" && r.Shortfall != "" {
			t.Errorf("%s: %+v", name, r)
		}
	}
	r := summarise([]observation{serving(), serving(changing), serving(stale)}, nil)
	if !r.Replacing || r.Lagging != "replica 2" || len(r.Programs) != 3 {
		t.Errorf("during an upgrade: %+v", r)
	}
}

func TestMembersRestartOneAtATime(t *testing.T) {
	description := func(id, etcd, server string) plane.Description {
		return plane.Description{ID: id, Programs: []supervise.Program{{Name: plane.Etcd, Path: etcd}, {Name: plane.APIServer, Path: server}}}
	}
	old := member.DesiredState{Description: description("old", "a", "a")}
	for name, c := range map[string]struct {
		etcd string
		seen []observation
		want string
	}{
		"the first goes first":               {"a", []observation{serving(stale), serving(stale), serving(stale)}, "new old old"},
		"the others wait for it":             {"a", []observation{serving(changing), serving(stale), serving(stale)}, "new old old"},
		"then the second":                    {"a", []observation{serving(), serving(stale), serving(stale)}, "new new old"},
		"a failed change is taken back":      {"a", []observation{serving(), serving(stale, changing), serving()}, "new new new"},
		"one that is away holds up no other": {"a", []observation{serving(stale, unreachable), serving(stale), serving(stale)}, "new new old"},
		"unless their etcd would restart":    {"b", []observation{serving(stale, unreachable), serving(stale), serving(stale)}, "new old old"},
	} {
		var got []string
		for _, d := range descriptionsFor(description("new", c.etcd, "b"), c.seen, map[int]member.DesiredState{0: old, 1: old, 2: old}) {
			got = append(got, d.ID)
		}
		if !slices.Equal(got, strings.Fields(c.want)) {
			t.Errorf("%s: %v, want %s", name, got, c.want)
		}
	}
}

func TestOnlyAPlaneThatNeverServedStartsEmpty(t *testing.T) {
	if got := (membership{}).grown(1, false).Members[0].Role; got != member.Bootstrap {
		t.Errorf("a new plane's member is to %s", got)
	}
	if got := (membership{}).grown(1, true).Members[0].Role; got != member.Serve {
		t.Errorf("after the loss of its namespace, a member is to %s", got)
	}
}

func TestRefusals(t *testing.T) {
	for text, want := range map[string]string{
		`exceeded quota: tight, requested: secrets=1, used: secrets=0, limited: secrets=0`: "QuotaRefuses",
		`User "x" cannot list resource "secrets" in API group ""`:                          "MissingRights",
		`admission webhook "policy" denied the request`:                                    "Refused",
	} {
		if got := obstacleOfError(apierrors.NewForbidden(schema.GroupResource{Resource: "secrets"}, "roster", errors.New(text))); string(got.Reason) != want || !got.Final {
			t.Errorf("%s: %+v, want %s", text, got, want)
		}
	}
	if got := obstacleOfError(errors.New("connection refused")); got.Final {
		t.Errorf("an outage counts as final: %+v", got)
	}
}
