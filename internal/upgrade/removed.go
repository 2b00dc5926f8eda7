package upgrade

import (
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/wetdock/wetdock/internal/wire"
)

// DeprecatedMetric is where an API server lists the deprecated APIs that were called since it started.
const DeprecatedMetric = "apiserver_requested_deprecated_apis"

// Call is the use of a deprecated API.
type Call struct {
	// API is such as "admissionregistration.k8s.io/v1beta1 validatingadmissionpolicies".
	API string
	// RemovedIn is a minor, or empty if no removal is planned.
	RemovedIn string
	// User and Program are known only from an audit log.
	User, Program string
}

// APIName returns the name of an API in the form that Call uses.
func APIName(group, version, resource string) string {
	return path.Join(group, version) + " " + resource
}

// CallsIn reads DeprecatedMetric from metrics in Prometheus' text format.
func CallsIn(metrics io.Reader) (calls []Call, _ error) {
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(metrics)
	for _, sample := range families[DeprecatedMetric].GetMetric() {
		label := map[string]string{}
		for _, pair := range sample.GetLabel() {
			label[pair.GetName()] = pair.GetValue()
		}
		calls = append(calls, Call{API: APIName(label["group"], label["version"], label["resource"]), RemovedIn: label["removed_release"]})
	}
	return calls, err
}

// isSystemCaller reports whether a user is the control plane or wetdock. Both read every API
// that exists, and depend on none that is removed.
func isSystemCaller(user string) bool {
	own := []string{"system:apiserver", "system:kube-controller-manager", "system:kube-scheduler", wire.ServiceUser}
	account, _ := strings.CutPrefix(user, "system:serviceaccount:kube-system:")
	controllers := []string{"generic-garbage-collector", "namespace-controller", "resourcequota-controller"}
	return slices.Contains(own, user) || account != user && slices.Contains(controllers, account)
}

// RemovedAPIs names the APIs among the calls that target no longer has, and who calls them.
func RemovedAPIs(calls []Call, target string) error {
	removedIn, callers, audited := map[string]string{}, map[string][]string{}, map[string]bool{}
	for _, c := range calls {
		if c.RemovedIn == "" || Minor(c.RemovedIn) > Minor(target) {
			continue
		}
		removedIn[c.API] = c.RemovedIn
		audited[c.API] = audited[c.API] || c.User != ""
		if c.User != "" && !isSystemCaller(c.User) {
			callers[c.API] = append(callers[c.API], strings.TrimSuffix(c.User+" with "+c.Program, " with "))
		}
	}
	var lines []string
	for _, api := range slices.Sorted(maps.Keys(removedIn)) {
		who := slices.Compact(slices.Sorted(slices.Values(callers[api])))
		switch {
		case len(who) > 0:
			lines = append(lines, fmt.Sprintf("%s (gone in %s), called by %s", api, removedIn[api], strings.Join(who[:min(len(who), 5)], ", ")))
		case !audited[api]:
			lines = append(lines, fmt.Sprintf("%s (gone in %s), by a caller that is not known", api, removedIn[api]))
		}
	}
	if lines == nil {
		return nil
	}
	return fmt.Errorf("APIs that %s removes are in use: %s. Move their callers to the newer API", target, joinFirstFew(lines))
}
