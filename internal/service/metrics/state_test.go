package metrics

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/base/pki"
	"github.com/wetdock/wetdock/internal/plane/etcd"
)

func trueCondition(kind string) []metav1.Condition {
	return []metav1.Condition{{Type: kind, Status: metav1.ConditionTrue}}
}

// sample has a value for every metric. Each key is a metric name followed by its label values.
func sample(t *testing.T) map[string]float64 {
	at := func(s int64) metav1.Time { return metav1.Unix(s, 0) }
	in := func(name string, created int64) metav1.ObjectMeta {
		return metav1.ObjectMeta{Namespace: "shop", Name: name, CreationTimestamp: at(created)}
	}
	ca, err := pki.NewAuthority("ca", time.Unix(0, 0))
	if err != nil {
		t.Fatal(err)
	}
	s := state{
		diskFree:  new(int64(1 << 30)),
		serviceCA: ca.Bundle(), etcds: map[string]etcd.Status{"a": {Size: 5, Quota: 9}},
		clusters: []v1.Cluster{
			{ObjectMeta: in("up", 0),
				Status: v1.ClusterStatus{ID: "a", Conditions: trueCondition(v1.ConditionReady), Operations: []v1.Operation{
					{Type: v1.OperationRotate, Outcome: v1.OutcomeHalted, Started: at(7)}, {Type: v1.OperationStop},
				}}},
			{ObjectMeta: in("new", 50), Status: v1.ClusterStatus{ID: "c"}},
			{ObjectMeta: in("fine", 0), Status: v1.ClusterStatus{ID: "d", Conditions: trueCondition(v1.ConditionReady)}},
			{ObjectMeta: in("off", 0), Spec: v1.ClusterSpec{Stopped: true}, Status: v1.ClusterStatus{
				ID: "b", Stopped: true, Conditions: []metav1.Condition{{Type: v1.ConditionReady, Status: metav1.ConditionFalse}},
			}},
		},
		machines: []v1.Machine{
			{ObjectMeta: in("up.n", 0), Spec: v1.MachineSpec{Cluster: "up", ClusterID: "a", NodeName: "n"}, Status: v1.MachineStatus{
				Tunnel:   &v1.Tunnel{RoundTrip: metav1.Duration{Duration: time.Second}},
				Identity: &v1.Validity{IssuedAt: at(100), ExpiresAt: at(200)},
			}},
			{ObjectMeta: in("off.n", 0), Spec: v1.MachineSpec{Cluster: "off", ClusterID: "b", NodeName: "n"}},
		},
		volumes: slices.Repeat([]v1.Volume{
			{ObjectMeta: in("v", 0), Spec: v1.VolumeSpec{Cluster: "gone"}, Status: v1.VolumeStatus{Phase: v1.VolumeKept}},
		}, 2),
		pools: []v1.AddressPool{{ObjectMeta: in("public", 0), Status: v1.AddressPoolStatus{Size: 8, Used: 3}}},
	}
	for created, kind := range []string{v1.ConditionReady, v1.ConditionReady, v1.ConditionStalled, v1.ConditionReconciling} {
		s.backups = append(s.backups, v1.Backup{ObjectMeta: in("b", int64(created)), Spec: v1.BackupSpec{
			Cluster: "up",
		}, Status: v1.BackupStatus{ClusterID: "a", Size: 10, Conditions: trueCondition(kind)}})
	}
	s.backups = append(s.backups, v1.Backup{ObjectMeta: in("old", 40), Spec: v1.BackupSpec{
		Cluster: "new",
	}, Status: v1.BackupStatus{ClusterID: "z", Conditions: trueCondition(v1.ConditionReady)}})
	got := map[string]float64{}
	s.write(func(desc *prometheus.Desc, value float64, labels ...string) {
		if _, err := prometheus.NewConstMetric(desc, prometheus.GaugeValue, value, labels...); err != nil {
			t.Error(err)
		}
		got[strings.Join(append([]string{metricName.FindString(desc.String())}, labels...), " ")] = value
	})
	return got
}

var metricName = regexp.MustCompile(`wetdock_\w+`)

func TestStateBecomesMetrics(t *testing.T) {
	got := sample(t)
	for key, want := range map[string]float64{
		"clusters Ready": 1, "clusters Stopped": 1, "clusters Stalled": 0,
		"operation_start_timestamp_seconds shop up Rotate Halted": 7,
		"node_ready shop up n": 0, "tunnel_up shop up n": 1, "etcd_quota_bytes shop up": 9,
		"certificate_renewal_timestamp_seconds shop up node/n":                      180,
		"certificate_expiry_timestamp_seconds wetdock-system management service-ca": pki.LongLifetime.Seconds(),
		"backup_success_timestamp_seconds shop up":                                  1,
		"backup_failed shop up":                                                     1, "backup_stored_bytes shop up": 20,
		"pool_used_addresses public": 3, "volumes shop gone Kept": 2,
		// A backup of an earlier cluster with the same name does not cover the new one.
		"backup_uncovered_since_timestamp_seconds shop up": 1, "backup_uncovered_since_timestamp_seconds shop new": 50,
	} {
		if value, ok := got["wetdock_"+key]; !ok || value != want {
			t.Errorf("%s is %v (present: %t), want %v", key, value, ok, want)
		}
	}
	for key := range got {
		if strings.Contains(key, "shop off") && !strings.HasPrefix(key, "wetdock_cluster_info") {
			t.Errorf("a stopped cluster has %s, which would set off an alert", key)
		}
	}
}

func TestAlertsAndDocsNameWhatExists(t *testing.T) {
	exists := map[string]bool{}
	for key := range sample(t) {
		exists[metricName.FindString(key)] = true
	}
	for path, complete := range map[string]bool{"../../../examples/prometheus/alerts.yaml": false, "../../../docs/operating.md": true} {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		named := map[string]bool{}
		for _, name := range metricName.FindAllString(string(text), -1) {
			named[name] = true
			if !exists[name] {
				t.Errorf("%s names %s, which does not exist", path, name)
			}
		}
		if len(named) == 0 || complete && len(named) != len(exists) {
			t.Errorf("%s names %d of %d metrics", path, len(named), len(exists))
		}
	}
}
