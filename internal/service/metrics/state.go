package metrics

import (
	"cmp"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/api/meta"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/base/pki"
	"github.com/wetdock/wetdock/internal/plane"
	"github.com/wetdock/wetdock/internal/plane/etcd"
)

// managementName is the management API's key in maps that are keyed by cluster ID.
const managementName = ""

func gauge(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("wetdock_"+name, help, labels, nil)
}

func clusterGauge(name, help string, labels ...string) *prometheus.Desc {
	return gauge(name, help, append([]string{"project", "cluster"}, labels...)...)
}

var (
	buildInfo    = gauge("build_info", "Always 1.", "version")
	diskFree     = gauge("disk_free_bytes", "Room on the disk that holds the control planes.")
	clusterCount = gauge("clusters", "Clusters by state.", "state")
	poolSize     = gauge("pool_addresses", "Addresses in a pool.", "pool")
	poolUsed     = gauge("pool_used_addresses", "Addresses of a pool that are in use.", "pool")
	clusterInfo  = clusterGauge("cluster_info", "Always 1.", "state", "version")
	planeUp      = clusterGauge("control_plane_up", "1 if the control plane of a cluster that is meant to run serves.")
	etcdSize     = clusterGauge("etcd_size_bytes", "Size of etcd's database.")
	etcdQuota    = clusterGauge("etcd_quota_bytes", "Size at which etcd takes no more writes.")
	operation    = clusterGauge("operation_start_timestamp_seconds", "When a cluster's latest operation began.", "type", "outcome")
	nodeReady    = clusterGauge("node_ready", "1 if the machine is Ready.", "node")
	tunnelUp     = clusterGauge("tunnel_up", "1 if the machine's tunnel is connected.", "node")
	roundTrip    = clusterGauge("tunnel_round_trip_seconds", "A recent round trip through the machine's tunnel.", "node")
	backupTaken  = clusterGauge("backup_success_timestamp_seconds", "The moment that the newest stored backup shows.")
	backupNeeded = clusterGauge("backup_uncovered_since_timestamp_seconds",
		"The moment of a running cluster's newest backup or, if it has none, of its creation.")
	backupFailed  = clusterGauge("backup_failed", "1 if the newest backup that has ended has failed.")
	backupSize    = clusterGauge("backup_stored_bytes", "Size of all stored backups.")
	volumeCount   = clusterGauge("volumes", "Volumes by phase, also those of a deleted cluster.", "phase")
	certExpiry    = clusterGauge("certificate_expiry_timestamp_seconds", "When a certificate ends.", "name")
	certRenewal   = clusterGauge("certificate_renewal_timestamp_seconds", "When a certificate falls due.", "name")
	clusterStates = []string{"Ready", "NotReady", "Stalled", "Stopped", "Deleting"}
)

// state holds everything that one scrape has read. Its maps are keyed by cluster ID.
type state struct {
	version   string
	diskFree  *int64
	serviceCA string
	clusters  []v1.Cluster
	machines  []v1.Machine
	backups   []v1.Backup
	volumes   []v1.Volume
	pools     []v1.AddressPool
	keys      map[string]plane.Keys
	etcds     map[string]etcd.Status
}

type sink func(desc *prometheus.Desc, value float64, labels ...string)

func (put sink) forCluster(project, cluster string) sink {
	return func(desc *prometheus.Desc, value float64, labels ...string) {
		put(desc, value, append([]string{project, cluster}, labels...)...)
	}
}

func (s state) write(put sink) {
	put(buildInfo, 1, s.version)
	if s.diskFree != nil {
		put(diskFree, float64(*s.diskFree))
	}
	own := put.forCluster(v1.SystemNamespace, v1.ManagementData)
	own.certificate("service-ca", s.serviceCA)
	s.writePlane(own, managementName)

	newest := map[string]time.Time{}
	for i := range s.backups {
		if b := &s.backups[i]; meta.IsStatusConditionTrue(b.Status.Conditions, v1.ConditionReady) {
			newest[b.Status.ClusterID] = later(newest[b.Status.ClusterID], b.Time())
		}
	}
	counts := map[string]int{}
	running := map[string]bool{}
	for i := range s.clusters {
		c := &s.clusters[i]
		put := put.forCluster(s.clusters[i].Namespace, s.clusters[i].Name)
		counts[stateOf(c)]++
		put(clusterInfo, 1, stateOf(c), c.Status.Version)
		if len(c.Status.Operations) > 0 {
			op := c.Status.Operations[0]
			put(operation, seconds(op.Started.Time), string(op.Type), string(op.Outcome))
		}
		if c.Status.ID != "" && !c.Status.Stopped && c.DeletionTimestamp == nil {
			running[c.Status.ID] = true
			put(planeUp, boolValue(meta.IsStatusConditionTrue(c.Status.Conditions, v1.ConditionControlPlaneReady)))
			if status, ok := s.etcds[c.Status.ID]; ok && c.Status.Etcd.RaisedLimit > 0 && c.Status.Accepted != nil {
				status.Quota = c.Status.Accepted.Etcd.QuotaBytes() // etcd reports the limit that was raised to let objects be deleted.
				s.etcds[c.Status.ID] = status
			}
			s.writePlane(put, c.Status.ID)
			if !c.Spec.Backups.Off() {
				put(backupNeeded, seconds(cmp.Or(newest[c.Status.ID], c.CreationTimestamp.Time)))
			}
		}
	}
	for _, state := range clusterStates {
		put(clusterCount, float64(counts[state]), state)
	}
	for i := range s.machines {
		if m := &s.machines[i]; running[m.Spec.ClusterID] {
			writeMachine(put.forCluster(m.Namespace, m.Spec.Cluster), m)
		}
	}
	for i := range s.pools {
		put(poolSize, float64(s.pools[i].Status.Size), s.pools[i].Name)
		put(poolUsed, float64(s.pools[i].Status.Used), s.pools[i].Name)
	}
	writeBackups(put, s.backups)
	volumes := map[[3]string]int{}
	for i := range s.volumes {
		v := &s.volumes[i]
		volumes[[3]string{v.Namespace, v.Spec.Cluster, string(v.Status.Phase)}]++
	}
	for labels, n := range volumes {
		put(volumeCount, float64(n), labels[:]...)
	}
}

// stateOf counts every phase that the metric has no series for as NotReady.
func stateOf(c *v1.Cluster) string {
	if phase := string(c.CurrentPhase()); slices.Contains(clusterStates, phase) {
		return phase
	}
	return string(v1.PhaseNotReady)
}

func (s state) writePlane(put sink, id string) {
	if status, ok := s.etcds[id]; ok {
		put(etcdSize, float64(status.Size))
		put(etcdQuota, float64(status.Quota))
	}
	keys := s.keys[id]
	put.certificate("ca", keys.CA.Bundle())
	put.certificate("front-proxy-ca", keys.FrontProxyCA.Bundle())
	for name, leaf := range keys.Leaves {
		put.certificate(name, leaf.Cert)
	}
}

func (put sink) certificate(name, text string) {
	if cert, err := pki.ParseCert(text); err == nil {
		put(certExpiry, seconds(cert.NotAfter), name)
		put(certRenewal, seconds(pki.DueAt(cert)), name)
	}
}

func writeMachine(put sink, m *v1.Machine) {
	node := m.Spec.NodeName
	put(nodeReady, boolValue(meta.IsStatusConditionTrue(m.Status.Conditions, v1.ConditionReady)), node)
	put(tunnelUp, boolValue(m.Status.Tunnel != nil), node)
	if m.Status.Tunnel != nil {
		put(roundTrip, m.Status.Tunnel.RoundTrip.Seconds(), node)
	}
	if id := m.Status.Identity; id != nil {
		put(certExpiry, seconds(id.ExpiresAt.Time), "node/"+node)
		put(certRenewal, seconds(pki.DueOf(id.IssuedAt.Time, id.ExpiresAt.Time)), "node/"+node)
	}
}

func writeBackups(put sink, backups []v1.Backup) {
	type summary struct {
		stored, failed time.Time
		size           int64
	}
	all := map[[2]string]summary{}
	for i := range backups {
		b := &backups[i]
		key := [2]string{b.Namespace, b.Spec.Cluster}
		s := all[key]
		if meta.IsStatusConditionTrue(b.Status.Conditions, v1.ConditionReady) {
			s.stored = later(s.stored, b.Time())
			s.size += b.Status.Size
		} else if meta.IsStatusConditionTrue(b.Status.Conditions, v1.ConditionStalled) {
			s.failed = later(s.failed, b.Time())
		}
		all[key] = s
	}
	for key, s := range all {
		put := put.forCluster(key[0], key[1])
		put(backupFailed, boolValue(s.failed.After(s.stored)))
		put(backupSize, float64(s.size))
		if !s.stored.IsZero() {
			put(backupTaken, seconds(s.stored))
		}
	}
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

func seconds(t time.Time) float64 { return float64(t.Unix()) }

func boolValue(yes bool) float64 {
	if yes {
		return 1
	}
	return 0
}
