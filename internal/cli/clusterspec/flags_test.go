package clusterspec

import (
	"reflect"
	"testing"

	v1 "github.com/wetdock/wetdock/api/v1"
)

func TestForExistingKeepsWhatTheServiceChose(t *testing.T) {
	old := &v1.Cluster{Status: v1.ClusterStatus{Version: "1.34.3", Network: v1.Ranges{PodRange: "10.244.0.0/16"}}}
	old.Spec.Network = v1.Network{CNI: v1.CNINone, ServiceRange: "10.1.0.0/16"}
	same := ForExisting(old, v1.ClusterSpec{Version: "1.34", Network: v1.Network{PodRange: "10.244.0.0/16"}})
	if same.Version != "" || !reflect.DeepEqual(same.Network, old.Spec.Network) {
		t.Errorf("got %+v", same)
	}
	other := ForExisting(old, v1.ClusterSpec{Version: "1.34.30", Network: v1.Network{PodRange: "10.2.0.0/16"}})
	if other.Version != "1.34.30" || other.Network.PodRange != "10.2.0.0/16" {
		t.Errorf("a real change must reach the API, which refuses it; got %+v", other)
	}
}
