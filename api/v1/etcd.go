package v1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// DefaultEtcdQuota is a cluster's spec.etcd.quota, in bytes, if it sets none.
const DefaultEtcdQuota = 2 << 30

// QuotaBytes returns the effective quota.
func (e Etcd) QuotaBytes() int64 {
	if e.Quota == nil {
		return DefaultEtcdQuota
	}
	return e.Quota.Value()
}

// EtcdStatus records what the service has done about a full etcd.
type EtcdStatus struct {
	// RaisedLimit is the size in bytes up to which etcd may grow while it is over its quota, since deleting
	// a pod or a namespace needs writes. While it is set, the cluster refuses new objects.
	// +optional
	RaisedLimit int64 `json:"raisedLimit,omitempty"`
	// ControllersRestartedAt is when the controller manager was last restarted because etcd had refused writes.
	// +optional
	ControllersRestartedAt metav1.Time `json:"controllersRestartedAt,omitzero"`
}
