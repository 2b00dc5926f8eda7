//go:build e2e && linux

package e2e

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/wetdock/wetdock/test/rig"
)

// surface is a set of names that a script may rely on: commands, flags, fields of the API and of JSON output, and metrics.
type surface map[string]bool

var reportingCommands = []string{
	"version", "cluster list", "cluster status far", "cluster versions", "cluster channel far", "node list far", "lb list", "pool list",
	"firewall list",
	"project list", "project show default", "backup list", "backup list --management", "backup store", "backup verify released",
	"gc --dry-run", "audit --lines 1000", "console", "invite dave", "wait pod/web",
}

func (r *releasedHome) surfaceOf(t *testing.T, wetdock rig.Tool) surface {
	s := surface{}
	s.addCommands(t, wetdock, "wetdock")
	for _, command := range reportingCommands {
		s.addFields(command+" -o json: ", rig.Get[any](t, wetdock, strings.Fields(command)...))
	}
	for _, crd := range rig.Get[unstructured.UnstructuredList](t, r.management, "get", "crds").Items {
		s.addFields(crd.GetName()+": ", crd.Object["spec"])
	}
	for _, args := range [][]string{{"far"}, {"far", "ann"}} {
		for _, metric := range regexp.MustCompile(`# TYPE (wetdock_\w+ \w+)`).FindAllStringSubmatch(wetdock.With("cluster",
			"metrics").Run(t, args...), -1) {
			s["metric "+metric[1]] = true
		}
	}
	return s
}

var (
	helpCommands = regexp.MustCompile(`(?s)Available Commands:\n(.*?)\n\n`)
	helpFlag     = regexp.MustCompile(`(?m)^ +(?:(-\w), )?(--[\w-]+)`)
)

func (s surface) addCommands(t *testing.T, wetdock rig.Tool, path string) {
	help := wetdock.With("help").Run(t, strings.Fields(path)[1:]...)
	s[path] = true
	for _, flag := range helpFlag.FindAllStringSubmatch(help, -1) {
		s[strings.TrimSpace(path+" "+flag[1])], s[path+" "+flag[2]] = true, true
	}
	if list := helpCommands.FindStringSubmatch(help); list != nil {
		for line := range strings.Lines(list[1]) {
			s.addCommands(t, wetdock, path+" "+strings.Fields(line)[0])
		}
	}
}

// addFields adds the path and type of each field in a JSON value.
func (s surface) addFields(path string, value any) {
	switch value := value.(type) {
	case map[string]any:
		for name, field := range value {
			// Agents report endpoints only for unencrypted paths, which the default no longer takes.
			if name != "managedFields" && name != "description" && (name != "endpoints" || !strings.HasSuffix(path, ".status.agent")) {
				s.addFields(path+"."+name, field)
			}
		}
	case []any:
		for _, item := range value {
			s.addFields(path+"[]", item)
		}
	default:
		s[fmt.Sprintf("%s (%T)", path, value)] = true
	}
}

func assertSurfaceKept(t *testing.T, what string, released, now surface) {
	t.Helper()
	if len(released) < 1000 {
		t.Fatalf("only %d names would be compared", len(released))
	}
	for _, name := range slices.Sorted(maps.Keys(released)) {
		if !now[name] {
			t.Errorf("%s lacks %s", what, name)
		}
	}
	t.Logf("%s: %d names compared", what, len(released))
}

// wetdockObjects leaves out the management API's own objects, which change with its Kubernetes version.
func wetdockObjects(all objects) objects {
	all = maps.Clone(all)
	maps.DeleteFunc(all, func(_ string, o map[string]any) bool {
		return o["apiVersion"] != "wetdock.io/v1" && !slices.Contains([]any{"Secret", "Namespace", "RoleBinding"}, o["kind"])
	})
	return all
}

// assertObjectsSurvive checks that each earlier object still exists, with every field that it had outside its status.
// For an object that wetdock itself keeps up to date, it checks only the UID.
func assertObjectsSurvive(t *testing.T, before, now objects) {
	t.Helper()
	if len(before) < 20 {
		t.Fatalf("only %d objects would be compared", len(before))
	}
	for name, object := range before {
		old := unstructured.Unstructured{Object: maps.Clone(object)}
		identity := map[string]any{"uid": string(old.GetUID())}
		if old.GetLabels()["app.kubernetes.io/managed-by"] == "wetdock" || name == "Secret wetdock-system/backups" {
			clear(old.Object)
		} else {
			metadata := old.Object["metadata"].(map[string]any)
			identity["labels"], identity["annotations"] = metadata["labels"], metadata["annotations"]
			delete(old.Object, "status")
		}
		old.Object["metadata"] = identity
		if now[name] == nil {
			t.Errorf("%s is gone", name)
		} else if path := firstChange(old.Object, now[name]); path != "" {
			t.Errorf("%s has changed at %s", name, path)
		}
	}
	t.Logf("%d objects compared", len(before))
}

// firstChange returns the path of a value in old that now lacks, or "". Added fields and items are no change.
func firstChange(old, now any) string {
	switch old := old.(type) {
	case nil:
	case map[string]any:
		fields, _ := now.(map[string]any)
		for name, field := range old {
			if path := firstChange(field, fields[name]); path != "" {
				return "." + name + path
			}
		}
	case []any:
		items, _ := now.([]any)
		for i, item := range old {
			if !slices.ContainsFunc(items, func(other any) bool { return firstChange(item, other) == "" }) {
				return fmt.Sprintf("[%d]", i)
			}
		}
	default:
		if old != now {
			return " (its value)"
		}
	}
	return ""
}
