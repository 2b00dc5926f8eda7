package schedule

import (
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/kube/condition"
)

// history builds backups from names, newest first. The letter is the reason, with s for a chosen schedule and
// d for the default one. A name with ! has failed, and one with ? is in progress.
func history(names string) (all []v1.Backup) {
	reasons := map[byte]v1.BackupReason{
		'm': v1.BackupManual, 's': v1.BackupSchedule, 'd': v1.BackupSchedule, 'u': v1.BackupUpgrade,
		'r': v1.BackupRestore, 'k': v1.BackupRotation, 'c': v1.BackupChange, 'l': v1.BackupDeletion,
	}
	for i, name := range strings.Fields(names) {
		b := v1.Backup{Spec: v1.BackupSpec{Reason: reasons[name[0]]}}
		b.Name = name
		b.CreationTimestamp = metav1.NewTime(now.Add(-time.Duration(i) * time.Hour))
		stored := !strings.ContainsAny(name, "!?")
		if stored && name[0] == 's' {
			b.Status.ClusterSpec = &v1.ClusterSpec{Backups: v1.BackupPolicy{Schedule: "@daily"}}
		}
		condition.Set(&b.Status.Conditions, 1, "", condition.Step{
			Type: v1.ConditionReady, Done: stored, Stalled: strings.HasSuffix(name, "!"),
		})
		all = slices.Insert(all, 0, b)
	}
	return all
}

func namesOf(backups []v1.Backup) string {
	var names []string
	for _, b := range backups {
		names = append(names, b.Name)
	}
	return strings.Join(names, " ")
}

func TestSurplus(t *testing.T) {
	day := " " + strings.Repeat("m ", 24)
	for _, c := range []struct{ schedule, history, want string }{
		{"@daily", "s1 s2 s3 s4", "s3 s4"},
		{"@daily", "s1! s2! s3 s4", "s2!"},
		{"@daily", "s1? s2! s3 s4", "s2!"},
		{"@daily", "s1 s2? s3", ""},
		{"@daily", "m1 m2 m3! m4 s1 m5", ""},
		{"@daily", "u1 s1 u2 u3 s2 u4", "u4"},
		{"@daily", "u1! s1 u2 u3 u4 u5!", "u5!"},
		{"@daily", "s1 d1 d2", "d2"},
		{"@daily", "r1 k1 r2 k2 r3 k3 r4 k4 r5 s1 s2", "r4 k4"},
		{"@daily", "r1" + day + "r2" + day + "r3" + day + "r4", "r4"},
		{"@daily", "r1 r2 r3 r4 r5" + day + "r6", "r4"},
		{"", "c1 c2 c3 c4 c5 c6 c7 c8 c9 c10 c11 d1 d2", "c11"},
		{"", "d1 d2 d3 s1 s2 s3", "d3"},
		{"off", "s1 s2 s3 s4 u1 u2 u3 u4", ""},
	} {
		if got := namesOf(Surplus(history(c.history), v1.BackupPolicy{Schedule: c.schedule, Keep: 2})); got != c.want {
			t.Errorf("%s with the schedule %q: got %q, want %q", c.history, c.schedule, got, c.want)
		}
	}
}

func TestOnlyUnaskedBackupsExpireWithTheirCluster(t *testing.T) {
	expiring := slices.DeleteFunc(history("m1 s1 d1 d2! u1 r1 k1"), func(b v1.Backup) bool { return !ExpiresWithCluster(&b) })
	if got := namesOf(NewestFirst(expiring)); got != "d1 d2! r1 k1" {
		t.Errorf("got %q", got)
	}
}

func TestExpired(t *testing.T) {
	all := NewestFirst(history("l1 d1 m1 l2"))
	for i, left := range map[int]time.Duration{0: 2 * time.Hour, 1: time.Hour, 3: 0} {
		all[i].Status.Expires = new(metav1.NewTime(now.Add(left)))
	}
	if expired, next := Expired(all, now); namesOf(expired) != "l2" || next.Sub(now) != time.Hour {
		t.Errorf("%q have expired, and the next does at %v", namesOf(expired), next)
	}
}

func TestBackupsGoBeforeTheyExpireOnlyPastATenantsLimits(t *testing.T) {
	const gibibyte = 1 << 30
	many := strings.Repeat("l ", MaxExpiring)
	for name, c := range map[string]struct {
		project, quota, history string
		share                   int64
		want                    string
	}{
		"the store has room":          {"shop", "20Gi", "l1 r1 l2 r2 l3", 40 * gibibyte, ""},
		"the store is short of room":  {"shop", "20Gi", "l1 r1 l2 r2 l3", 32 * gibibyte, "r2"},
		"last backups go last":        {"shop", "1Ki", "l1 r1 l2 r2 l3", 0, "r2 r1 l3"},
		"within the quota":            {"shop", "40Gi", "l1 r1 l2 r2 l3", 0, ""},
		"no quota":                    {"shop", "", many, 0, ""},
		"too many":                    {"shop", "", "d1 l1! " + many + "last", 0, "l1! d1 last"},
		"the operator's project":      {v1.DefaultProject, "1Ki", many + "last", 0, ""},
		"a namespace with no project": {"", "", many + "last", 0, ""},
	} {
		all, project := history(c.history), &v1.Project{ObjectMeta: metav1.ObjectMeta{Name: c.project}}
		for i := range all {
			all[i].Status.Size, all[i].Status.Expires = 8*gibibyte, new(metav1.NewTime(now.Add(time.Hour)))
		}
		if c.quota != "" {
			project.Spec.Quota.BackupSpace = new(resource.MustParse(c.quota))
		}
		if got := namesOf(Excess(all, project, now, func(string, int64) int64 { return c.share })); got != c.want {
			t.Errorf("%s: %q go early, want %q", name, got, c.want)
		}
	}
}

func TestTheHourlyDefaultSparesAChosenSchedulesBackups(t *testing.T) {
	all := NewestFirst(history("d1 d2 d3 d4"))
	for i, name := range []string{HourlyPrefix + "-2", HourlyPrefix + "-1", "management-2", "management-1"} {
		all[i].Namespace, all[i].Spec.Cluster, all[i].Name = v1.SystemNamespace, v1.ManagementData, name
	}
	if got := namesOf(Surplus(all, v1.BackupPolicy{Keep: 1})); got != HourlyPrefix+"-1" {
		t.Errorf("got %q", got)
	}
}
