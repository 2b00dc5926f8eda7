package install

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/wetdock/wetdock/internal/installation"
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

func TestEdgesWatchOnlyAServiceThatRunsOutside(t *testing.T) {
	inside, errInside := Install(Defaults())
	outside, errOutside := Outside(installation.Options{}, "ann")
	if err := errors.Join(errInside, errOutside); err != nil {
		t.Fatal(err)
	}
	for want, objects := range map[bool][]*unstructured.Unstructured{false: inside, true: outside} {
		text, err := json.Marshal(objects)
		for _, part := range []string{installation.ServiceOutsideEnv, "wetdock-edge-watchdog"} {
			if err != nil || strings.Contains(string(text), part) != want {
				t.Errorf("want %s in the manifests: %t (%v)", part, want, err)
			}
		}
	}
}

func TestBadValuesAreNamed(t *testing.T) {
	for flag, invalidate := range map[string]func(*Values){
		"--image":          func(v *Values) { v.Image = "Not An Image" },
		"--advertise":      func(v *Values) { v.Advertise = "https://example.com" },
		"--volume-size":    func(v *Values) { v.Planes.VolumeSize = "8" },
		"--replicas":       func(v *Values) { v.Service.Replicas = 0 },
		"--frontdoor-type": func(v *Values) { v.FrontDoor.ServiceType = "Ingress" },
		"--network":        func(v *Values) { v.Network = "10.0.0.0/28" },
	} {
		v := Defaults()
		invalidate(&v)
		if _, err := Install(v); err == nil || !strings.Contains(err.Error(), flag) {
			t.Errorf("%s: %v", flag, err)
		}
	}
}
