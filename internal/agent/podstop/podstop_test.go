package podstop

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"
)

func TestGraceIsCapped(t *testing.T) {
	for text, want := range map[string]time.Duration{"": 30 * time.Second, "0": 0, "45": 45 * time.Second, "9223372036854775807": time.Minute} {
		if got := graceOf(map[string]string{graceAnnotation: text}, time.Minute); got != want {
			t.Errorf("%q: got %v", text, got)
		}
	}
}

func TestSidecarsEndLastAndInReverse(t *testing.T) {
	var containers []*cri.Container
	for _, name := range []string{"proxy", "app", "logs", "worker"} {
		containers = append(containers, &cri.Container{Metadata: &cri.ContainerMetadata{Name: name}})
	}
	var got [][]string
	for i, stage := range stopOrder(containers, []string{"logs", "proxy"}) {
		got = append(got, nil)
		for _, c := range stage {
			got[i] = append(got[i], c.GetMetadata().GetName())
		}
	}
	if fmt.Sprint(got) != "[[app worker] [proxy] [logs]]" {
		t.Errorf("got %v", got)
	}
}

func TestHookRequest(t *testing.T) {
	get := &corev1.HTTPGetAction{
		Scheme: corev1.URISchemeHTTPS, Port: intstr.FromString("admin"), Path: "drain?wait=1", HTTPHeaders: []corev1.HTTPHeader{{Name: "host", Value: "shop"}},
	}
	req, err := hookRequest(t.Context(), get, "10.244.0.5", []corev1.ContainerPort{{ContainerPort: 80}, {Name: "admin", ContainerPort: 9000}})
	if err != nil || req.URL.String() != "https://10.244.0.5:9000/drain?wait=1" || req.Host != "shop" {
		t.Errorf("got %+v, %v", req, err)
	}
	if _, err := hookRequest(t.Context(), get, "10.244.0.5", nil); err == nil {
		t.Error("a port that is not declared is called")
	}
}
