package install

import (
	"cmp"
	_ "embed"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/wetdock/wetdock/internal/installation"
)

//go:embed outside.yaml
var edgeWatchdogRights string

// Outside returns the objects for a service that runs outside the host cluster, where it authenticates as user. Such a
// service's front door stops with it, so the edges must set Ready to Unknown when it is killed.
func Outside(o installation.Options, user string) ([]*unstructured.Unstructured, error) {
	v := Defaults()
	v.Image, v.ImagePullPolicy, v.ImagePullSecret = o.Image, cmp.Or(o.PullPolicy, v.ImagePullPolicy), o.PullSecret
	all, err := assemble(v, user, "keeper", "edge")
	if err != nil {
		return nil, err
	}
	edges := slices.IndexFunc(all, func(o *unstructured.Unstructured) bool { return o.GetKind() == "DaemonSet" })
	containers, _, _ := unstructured.NestedFieldNoCopy(all[edges].Object, "spec", "template", "spec", "containers")
	edge := containers.([]any)[0].(map[string]any)
	edge["env"] = append(edge["env"].([]any), map[string]any{"name": installation.ServiceOutsideEnv, "value": "true"})
	rights, err := parse(edgeWatchdogRights)
	return slices.Insert(all, edges, markInstalled(rights)...), err
}
