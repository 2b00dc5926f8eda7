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

func serving(edits ...func(*sight)) sight {
	s := sight{seat: seat{Role: member.Serve}, reached: true, Report: member.Report{
		HasData: true, Ready: true, Free: 1 << 30, Programs: []supervise.Status{{Name: plane.Etcd, Running: true}, {Name: plane.APIServer, Running: true}},
	}}
	for _, edit := range edits {
		edit(&s)
	}
	return s
}

func away(s *sight)  { s.reached, s.Report = false, member.Report{} }
func idle(s *sight)  { s.Role, s.HasData, s.Ready = member.Idle, false, false }
func empty(s *sight) { s.HasData, s.Ready, s.Programs = false, false, nil }
func stale(s *sight) { s.stale = true }
func changing(s *sight) {
	s.Programs = append(s.Programs, supervise.Status{Name: plane.APIServer, Slot: 1})
}

func TestSummarise(t *testing.T) {
	for name, c := range map[string]struct {
		seen                []sight
		serving             int
		obstacle, shortfall string
	}{
		"one that serves":           {[]sight{serving()}, 1, "", ""},
		"one that is away":          {[]sight{serving(away)}, 0, "Unschedulable", "replica 0: no room"},
		"one without its data":      {[]sight{serving(empty)}, 0, "DataLost", "backup restore"},
		"one of three is away":      {[]sight{serving(), serving(away), serving()}, 2, "", "replica 1: no room"},
		"one of three has no data":  {[]sight{serving(empty), serving(), serving()}, 2, "", "replica 0: it is being replaced"},
		"two of three are away":     {[]sight{serving(func(s *sight) { s.Ready = false }), serving(away), serving(away)}, 0, "Unschedulable", "replica 1"},
		"the third holds up growth": {[]sight{serving(), serving(idle), serving(idle, away)}, 1, "", "replica 2: no room"},
		"a restore that failed":     {[]sight{serving(idle)}, 0, "DataLost", "joining"},
	} {
		r := summarise(c.seen, func(int) plane.Obstacle { return plane.Obstacle{Reason: "Unschedulable", Message: "no room"} })
		if r.Serving != c.serving || r.Obstacle.Reason != c.obstacle || !strings.Contains(r.Shortfall, c.shortfall) || c.shortfall == "" && r.Shortfall != "" {
			t.Errorf("%s: %+v", name, r)
		}
	}
	r := summarise([]sight{serving(), serving(changing), serving(stale)}, nil)
	if !r.Replacing || r.Lagging != "replica 2" || len(r.Programs) != 3 {
		t.Errorf("during an upgrade: %+v", r)
	}
}

func TestMembersRestartOneAtATime(t *testing.T) {
	description := func(id, etcd, server string) plane.Description {
		return plane.Description{ID: id, Programs: []supervise.Program{{Name: plane.Etcd, Path: etcd}, {Name: plane.APIServer, Path: server}}}
	}
	old := member.Order{Description: description("old", "a", "a")}
	for name, c := range map[string]struct {
		etcd string
		seen []sight
		want string
	}{
		"the first goes first":               {"a", []sight{serving(stale), serving(stale), serving(stale)}, "new old old"},
		"the others wait for it":             {"a", []sight{serving(changing), serving(stale), serving(stale)}, "new old old"},
		"then the second":                    {"a", []sight{serving(), serving(stale), serving(stale)}, "new new old"},
		"a failed change is taken back":      {"a", []sight{serving(), serving(stale, changing), serving()}, "new new new"},
		"one that is away holds up no other": {"a", []sight{serving(stale, away), serving(stale), serving(stale)}, "new new old"},
		"unless their etcd would restart":    {"b", []sight{serving(stale, away), serving(stale), serving(stale)}, "new old old"},
	} {
		var got []string
		for _, d := range describe(description("new", c.etcd, "b"), c.seen, map[int]member.Order{0: old, 1: old, 2: old}) {
			got = append(got, d.ID)
		}
		if !slices.Equal(got, strings.Fields(c.want)) {
			t.Errorf("%s: %v, want %s", name, got, c.want)
		}
	}
}

func TestOnlyAPlaneThatNeverServedStartsEmpty(t *testing.T) {
	if got := (roster{}).grown(1, false).Seats[0].Role; got != member.Found {
		t.Errorf("a new plane's member is to %s", got)
	}
	if got := (roster{}).grown(1, true).Seats[0].Role; got != member.Serve {
		t.Errorf("after the loss of its namespace, a member is to %s", got)
	}
}

func TestRefusals(t *testing.T) {
	for text, want := range map[string]string{
		`exceeded quota: tight, requested: secrets=1, used: secrets=0, limited: secrets=0`: "QuotaRefuses",
		`User "x" cannot list resource "secrets" in API group ""`:                          "MissingRights",
		`admission webhook "policy" denied the request`:                                    "Refused",
	} {
		if got := refusalOf(apierrors.NewForbidden(schema.GroupResource{Resource: "secrets"}, "roster", errors.New(text))); got.Reason != want || !got.Final {
			t.Errorf("%s: %+v, want %s", text, got, want)
		}
	}
	if got := refusalOf(errors.New("connection refused")); got.Final {
		t.Errorf("an outage counts as final: %+v", got)
	}
}
