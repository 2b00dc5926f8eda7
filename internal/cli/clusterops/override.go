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

// overridden fails if a later change has given one of the fields that a command asked for, such as spec.nodes, another value.
// The cluster then becomes Ready on that other spec, which is no success of the command.
func overridden(written, seen *v1.Cluster, asked []string) error {
	if seen.Generation <= written.Generation || len(asked) == 0 {
		return nil
	}
	ours, errOurs := runtime.DefaultUnstructuredConverter.ToUnstructured(&v1.Cluster{Spec: written.Spec})
	theirs, errTheirs := runtime.DefaultUnstructuredConverter.ToUnstructured(&v1.Cluster{Spec: seen.Spec})
	if err := errors.Join(errOurs, errTheirs); err != nil {
		return err
	}
	for _, path := range asked {
		want, _, _ := unstructured.NestedFieldNoCopy(ours, strings.Split(path, ".")...)
		got, _, _ := unstructured.NestedFieldNoCopy(theirs, strings.Split(path, ".")...)
		// Others may add fields to an object. Those of it that were asked for have paths of their own.
		_, wantsObject := want.(map[string]any)
		_, hasObject := got.(map[string]any)
		if !wantsObject && !hasObject && !reflect.DeepEqual(want, got) {
			return fmt.Errorf("another change of cluster %s overrode this one: %s is now %s, not %s", seen.Name, path, showValue(got), showValue(want))
		}
	}
	return nil
}

func showValue(value any) string {
	if value == nil {
		return "its default"
	}
	text, _ := json.Marshal(value) // It came from JSON.
	return string(text)
}
