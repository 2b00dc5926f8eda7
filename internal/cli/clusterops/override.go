package clusterops

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	v1 "github.com/wetdock/wetdock/api/v1"
)

// checkNotOverridden fails if a later change has set one of the requested fields, such as spec.nodes, to another value.
// The cluster would then become Ready with that other spec, which does not mean that the command succeeded.
func checkNotOverridden(written, seen *v1.Cluster, requested []string) error {
	if seen.Generation <= written.Generation || len(requested) == 0 {
		return nil
	}
	ours, errOurs := runtime.DefaultUnstructuredConverter.ToUnstructured(&v1.Cluster{Spec: written.Spec})
	theirs, errTheirs := runtime.DefaultUnstructuredConverter.ToUnstructured(&v1.Cluster{Spec: seen.Spec})
	if err := errors.Join(errOurs, errTheirs); err != nil {
		return err
	}
	for _, path := range requested {
		want, _, _ := unstructured.NestedFieldNoCopy(ours, strings.Split(path, ".")...)
		got, _, _ := unstructured.NestedFieldNoCopy(theirs, strings.Split(path, ".")...)
		// Other writers may add fields to an object. The requested fields inside it have paths of their own.
		_, wantsObject := want.(map[string]any)
		_, hasObject := got.(map[string]any)
		if !wantsObject && !hasObject && !reflect.DeepEqual(want, got) {
			return fmt.Errorf("another change of cluster %s overrode this one: %s is now %s, not %s",
				seen.Name, path, formatValue(got), formatValue(want))
		}
	}
	return nil
}

func formatValue(value any) string {
	if value == nil {
		return "its default"
	}
	text, _ := json.Marshal(value) // It came from JSON.
	return string(text)
}
