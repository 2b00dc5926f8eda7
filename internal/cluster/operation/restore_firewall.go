package operation

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/backup/archive"
	"github.com/wetdock/wetdock/internal/kube/exposure"
	"github.com/wetdock/wetdock/internal/plane/etcdobjects"
)

// restoredByAnnotation names the operation that created a rule, so that a retry recognises its own rules.
const restoredByAnnotation = "wetdock.io/restored-by"

// restoreFirewall fills in the adaptation's fields for the backup's Services and CronJobs, and returns the firewall rules
// that the cluster lacks.
func (r *run) restoreFirewall(ctx context.Context, m archive.Manifest, a *adaptation) (missing []v1.FirewallRule, err error) {
	c := r.cluster
	var (
		clusters v1.ClusterList
		rules    v1.FirewallRuleList
		project  corev1.Namespace
	)
	in := client.InNamespace(c.Namespace)
	err = errors.Join(
		r.Management.APIReader.List(ctx, &clusters, in),
		r.Management.APIReader.List(ctx, &rules, in),
		r.Management.APIReader.Get(ctx, client.ObjectKey{Name: c.Namespace}, &project))
	if err != nil {
		return nil, err
	}
	a.projectDefault = v1.External
	if exposure.Default(project.Annotations) == exposure.Internal {
		a.projectDefault = v1.Internal
	}
	perimeter := m.Perimeter
	// A cluster that has taken the original's name, such as one restored after a deletion, counts as the original.
	isOriginal := func(o v1.Cluster) bool { return o.Name == m.Cluster && o.Name != c.Name && o.DeletionTimestamp == nil }
	if i := slices.IndexFunc(clusters.Items, isOriginal); i >= 0 {
		a.original = m.Cluster
		if perimeter == nil { // The backup has format 1.
			perimeter, err = r.Backups.Perimeter(ctx, &clusters.Items[i])
			if err != nil {
				return nil, err
			}
		}
	}
	if perimeter == nil && a.foreign {
		perimeter, err = r.Backups.LatestPerimeter(ctx, client.ObjectKey{Namespace: c.Namespace, Name: m.Cluster}, m.ID)
		if err != nil {
			return nil, err
		}
	}
	if perimeter == nil {
		return nil, nil
	}
	a.exposures = perimeter.Exposures
	return missingRules(c, perimeter.Rules, rules.Items), nil
}

// missingRules returns the backup's rules that a cluster needs in addition to the project's current ones, which all stay.
// An in-place restore brings a rule back only if it restricts access: a second Allow would undo a revocation.
func missingRules(c *v1.Cluster, saved map[string]v1.FirewallRuleSpec, present []v1.FirewallRule) (missing []v1.FirewallRule) {
	operation := fmt.Sprintf("%s/%d", c.Status.ID, lastSerial(c))
	inPlace := c.Status.Endpoint != ""
	hasProjectRules := slices.ContainsFunc(present, func(r v1.FirewallRule) bool { return r.Spec.Cluster == "" })
	taken := map[string]bool{}
	for _, r := range present {
		taken[r.Name] = true
	}
	for _, name := range slices.Sorted(maps.Keys(saved)) {
		spec := saved[name]
		if spec.Cluster == "" && hasProjectRules {
			continue // The project's present rules have replaced it.
		}
		ownName := spec.Cluster == c.Name
		spec.Cluster = c.Name
		if slices.ContainsFunc(present, func(r v1.FirewallRule) bool {
			return equality.Semantic.DeepEqual(r.Spec, spec) || inPlace && r.Annotations[restoredByAnnotation] != operation && widens(spec, r.Spec)
		}) {
			continue
		}
		if !ownName {
			name = strings.TrimRight(fmt.Sprintf("%.180s", name), ".-") + "-" + c.Name
		}
		for base, n := strings.TrimRight(fmt.Sprintf("%.240s", name), ".-"), 2; taken[name]; n++ {
			name = fmt.Sprintf("%s-%d", base, n)
		}
		taken[name] = true
		missing = append(missing, v1.FirewallRule{Spec: spec, ObjectMeta: metav1.ObjectMeta{
			Namespace: c.Namespace, Name: name, Annotations: map[string]string{restoredByAnnotation: operation},
			OwnerReferences: []metav1.OwnerReference{{APIVersion: v1.GroupVersion.String(), Kind: "Cluster", Name: c.Name, UID: c.UID}},
		}})
	}
	return missing
}

// widens reports whether adding a rule beside another could admit more. Allows add up where both apply.
func widens(added, present v1.FirewallRuleSpec) bool {
	overlap := func(a, b string) bool { return a == "" || b == "" || a == b }
	return added.Action == v1.Allow && present.Action == v1.Allow &&
		overlap(added.Cluster, present.Cluster) && overlap(added.Service, present.Service) && overlap(added.Pool, present.Pool)
}

// createRules creates the rules, and waits until they are in the cache from which the edge is configured.
func (r *run) createRules(ctx context.Context, rules []v1.FirewallRule) error {
	for i := range rules {
		rule := &rules[i]
		err := r.Management.Create(ctx, rule)
		if err == nil {
			err = wait.PollUntilContextTimeout(ctx, 5*time.Millisecond, 30*time.Second, true, func(ctx context.Context) (bool, error) {
				return r.Management.Get(ctx, client.ObjectKeyFromObject(rule), &v1.FirewallRule{}) == nil, nil
			})
		}
		if err != nil {
			return fmt.Errorf("restore the firewall rule %s: %w", rule.Name, err)
		}
	}
	return nil
}

// pinExposure annotates a Service that specifies no exposure, if the current default differs from the exposure that it had.
func (a adaptation) pinExposure(s *corev1.Service) etcdobjects.Action {
	name := s.Namespace + "/" + s.Name
	had, known := a.exposures[name]
	if !known || s.Spec.Type != corev1.ServiceTypeLoadBalancer || had == cmp.Or(a.byDefault[name], a.projectDefault) || choosesExposure(s) {
		return etcdobjects.Keep
	}
	metav1.SetMetaDataAnnotation(&s.ObjectMeta, exposure.Annotation, strings.ToLower(string(had)))
	return etcdobjects.Update
}

// choosesExposure reports whether a Service specifies an exposure, or names a pool or an address that has one.
func choosesExposure(s *corev1.Service) bool {
	kind, err := exposure.Of(s.Annotations)
	return err != nil || kind != exposure.Unspecified || s.Spec.LoadBalancerIP != "" || s.Annotations[v1.PoolAnnotation] != ""
}
