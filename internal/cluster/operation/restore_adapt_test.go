package operation

import (
	"fmt"
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/kube/condition"
	"github.com/wetdock/wetdock/internal/kube/exposure"
	"github.com/wetdock/wetdock/internal/plane/etcdobjects"
)

func TestPriorBackupOutcome(t *testing.T) {
	full, damaged := condition.Stalled("", "Failed", "the store is full"), condition.Stalled("", v1.ReasonDataUnreadable, "")
	for name, c := range map[string]struct {
		required bool
		backup   condition.Step
		waited   time.Duration
		want     priorOutcome
	}{
		"stored":                         {true, condition.Done("", "", ""), 0, priorStored},
		"slow":                           {true, condition.Step{}, time.Hour, priorPending},
		"the store fails":                {true, full, 0, priorBlocks},
		"the data is damaged":            {true, damaged, 0, priorSkipped},
		"the store fails, and the plane": {false, full, 0, priorSkipped},
		"slow, and the plane is dead":    {false, condition.Step{}, time.Hour, priorSkipped},
	} {
		if got := priorBackupOutcome(&v1.Restore{PriorBackupRequired: c.required}, c.backup, c.waited); got != c.want {
			t.Errorf("%s: got %d, want %d", name, got, c.want)
		}
	}
}

func TestMissingRules(t *testing.T) {
	spec := func(action v1.FirewallAction, cluster, source string) v1.FirewallRuleSpec {
		return v1.FirewallRuleSpec{Action: action, Cluster: cluster, Sources: []string{source}}
	}
	rule := func(name string, spec v1.FirewallRuleSpec, madeBy string) v1.FirewallRule {
		return v1.FirewallRule{ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: map[string]string{restoredByAnnotation: madeBy}}, Spec: spec}
	}
	saved := map[string]v1.FirewallRuleSpec{
		"office": spec(v1.Allow, "dev", "a"), "partner": spec(v1.Allow, "dev", "b"), "pest": spec(v1.Deny, "dev", "c"), "wide": spec(v1.Deny, "", "d"),
	}
	office, wide := rule("office", saved["office"], ""), rule("wide", saved["wide"], "")
	for name, c := range map[string]struct {
		cluster string
		inPlace bool
		present []v1.FirewallRule
		want    string
	}{
		"a copy":                       {"copy", false, []v1.FirewallRule{office, wide}, "office-copy:a partner-copy:b pest-copy:c"},
		"after a deletion":             {"dev", false, []v1.FirewallRule{wide}, "office:a partner:b pest:c"},
		"on a new service":             {"dev", false, nil, "office:a partner:b pest:c wide-dev:d"},
		"a name is taken":              {"dev", false, []v1.FirewallRule{wide, rule("pest", spec(v1.Deny, "other", "c"), "")}, "office:a partner:b pest-2:c"},
		"in place, with all removed":   {"dev", true, []v1.FirewallRule{wide}, "office:a partner:b pest:c"},
		"in place, after a revocation": {"dev", true, []v1.FirewallRule{office, wide}, "pest:c"},
		"in place, after a crash":      {"dev", true, []v1.FirewallRule{rule("office", saved["office"], "id/0"), wide}, "partner:b pest:c"},
	} {
		cluster := &v1.Cluster{ObjectMeta: metav1.ObjectMeta{Name: c.cluster, UID: "uid"}, Status: v1.ClusterStatus{ID: "id"}}
		if c.inPlace {
			cluster.Status.Endpoint = "https://example.test"
		}
		var got []string
		for _, r := range missingRules(cluster, saved, c.present) {
			got = append(got, fmt.Sprint(r.Name, ":", r.Spec.Sources[0]))
			if r.Spec.Cluster != c.cluster || r.OwnerReferences[0].UID != "uid" {
				t.Errorf("%s: %+v is not the cluster's", name, r)
			}
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s: got %v, want %s", name, got, c.want)
		}
	}
}

func TestARestoredServiceKeepsItsExposure(t *testing.T) {
	for name, c := range map[string]struct {
		had, byDefault, projectDefault v1.Exposure
		annotations                    map[string]string
		want                           string
	}{
		"the default has opened":        {v1.Internal, "", v1.External, nil, "internal"},
		"the default has closed":        {v1.External, "", v1.Internal, nil, "external"},
		"the default is the same":       {v1.Internal, "", v1.Internal, nil, ""},
		"its load balancer remembers":   {v1.Internal, v1.Internal, v1.External, nil, ""},
		"it was made again, and opened": {v1.Internal, v1.External, v1.Internal, nil, "internal"},
		"it names a pool":               {v1.Internal, "", v1.External, map[string]string{v1.PoolAnnotation: "lan"}, ""},
	} {
		a := adaptation{exposures: map[string]v1.Exposure{"shop/db": c.had}, byDefault: map[string]v1.Exposure{"shop/db": c.byDefault}, projectDefault: c.projectDefault}
		s := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "db", Annotations: c.annotations}, Spec: corev1.ServiceSpec{Type: corev1.ServiceTypeLoadBalancer}}
		if f := a.pinExposure(s); s.Annotations[exposure.Annotation] != c.want || (f == etcdobjects.Update) != (c.want != "") {
			t.Errorf("%s: got %v", name, s.Annotations)
		}
	}
}

func TestOnlyACopyHasItsCronJobsSuspended(t *testing.T) {
	var alone, copied batchv1.CronJob
	if (adaptation{}).adaptCronJob(&alone) != etcdobjects.Keep || alone.Spec.Suspend != nil {
		t.Errorf("with no original: %+v", alone)
	}
	a := adaptation{original: "dev"}
	if a.adaptCronJob(&copied) != etcdobjects.Update || !*copied.Spec.Suspend || a.adaptCronJob(&copied) != etcdobjects.Keep {
		t.Errorf("beside its original: %+v", copied)
	}
}
