package manifests

import (
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

func TestValuesStayText(t *testing.T) {
	const text = "a\"\n- {b: c} # {{ .d }}"
	v := Defaults()
	v.FrontDoor.Annotations = map[string]string{"example.com/note": text}
	objects, err := Install(v)
	if err != nil {
		t.Fatal(err)
	}
	i := slices.IndexFunc(objects, func(o *unstructured.Unstructured) bool { return o.GetKind() == "Service" })
	if got := objects[i].GetAnnotations()["example.com/note"]; got != text {
		t.Errorf("the annotation is %q", got)
	}
}

func TestBadValuesAreNamed(t *testing.T) {
	for flag, spoil := range map[string]func(*Values){
		"--image":          func(v *Values) { v.Image = "Not An Image" },
		"--advertise":      func(v *Values) { v.Advertise = "https://example.com" },
		"--volume-size":    func(v *Values) { v.Planes.VolumeSize = "8" },
		"--replicas":       func(v *Values) { v.Service.Replicas = 0 },
		"--frontdoor-type": func(v *Values) { v.FrontDoor.ServiceType = "Ingress" },
		"--network":        func(v *Values) { v.Network = "10.0.0.0/28" },
	} {
		v := Defaults()
		spoil(&v)
		if _, err := Install(v); err == nil || !strings.Contains(err.Error(), flag) {
			t.Errorf("%s: %v", flag, err)
		}
	}
}
