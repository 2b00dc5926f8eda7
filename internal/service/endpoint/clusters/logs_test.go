package clusters

import (
	"testing"

	"github.com/wetdock/wetdock/internal/service/endpoint/httpapi"
)

func TestPickComponent(t *testing.T) {
	for name, want := range map[string]string{"": "kube-apiserver", "Scheduler": "kube-scheduler", "etcd": "etcd", "kubelet": "", "../etcd": ""} {
		if got, ok := httpapi.PickComponent(name, planeComponents); got != want || ok != (want != "") {
			t.Errorf("%q gives %q, %t", name, got, ok)
		}
	}
}
