package live

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	clientdiscovery "k8s.io/client-go/discovery"

	"github.com/wetdock/wetdock/internal/base/spelling"
	"github.com/wetdock/wetdock/internal/diagnose"
)

// rediscoverAfter is short, because a chart may install a kind while we wait for its objects.
const rediscoverAfter = 3 * time.Second

type discovery struct {
	kinds  []diagnose.Kind
	err    error
	at     time.Time
	asking bool
}

// Kinds returns the kinds that the cluster can list.
func (s *Source) Kinds() ([]diagnose.Kind, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	d := &s.discovery
	if !d.asking && (d.at.IsZero() || !s.Once && time.Since(d.at) > rediscoverAfter) {
		d.asking = true
		s.wg.Go(func() {
			kinds, err := s.discover(s.ctx)
			s.mu.Lock()
			defer s.mu.Unlock()
			if d.at.IsZero() || err == nil && len(kinds) != len(d.kinds) {
				s.notify()
			}
			if err == nil || d.kinds == nil {
				d.kinds, d.err = kinds, err
			}
			d.at = time.Now()
			d.asking = false
		})
	}
	if d.at.IsZero() {
		return nil, diagnose.ErrPending
	}
	return d.kinds, d.err
}

func (s *Source) discover(ctx context.Context) (kinds []diagnose.Kind, _ error) {
	ctx, cancel := s.withRequestTimeout(ctx)
	defer cancel()
	client, err := clientdiscovery.NewDiscoveryClientForConfigAndClient(s.config, s.http)
	if err != nil {
		return nil, err
	}
	// An aggregated API that is down fails only its own group.
	groups, lists, err := client.ServerGroupsAndResourcesWithContext(ctx)
	if err != nil && (len(lists) == 0 || !clientdiscovery.IsGroupDiscoveryFailedError(err)) {
		return nil, s.explain(err, "discover the cluster's kinds")
	}
	byVersion := map[string]*metav1.APIResourceList{}
	for _, list := range lists {
		byVersion[list.GroupVersion] = list
	}
	seen := map[schema.GroupKind]bool{}
	for _, group := range groups {
		for _, version := range append([]metav1.GroupVersionForDiscovery{group.PreferredVersion}, group.Versions...) {
			resources := cmp.Or(byVersion[version.GroupVersion], &metav1.APIResourceList{}).APIResources
			for _, r := range resources {
				name := schema.GroupKind{Group: group.Name, Kind: r.Kind}
				if seen[name] || strings.Contains(r.Name, "/") || !slices.Contains(r.Verbs, "list") {
					continue
				}
				seen[name] = true
				kinds = append(kinds, diagnose.Kind{
					GroupKind: name, Version: version.Version, Resource: r.Name, ShortNames: r.ShortNames, Namespaced: r.Namespaced,
					HasStatus: slices.ContainsFunc(resources, func(sub metav1.APIResource) bool { return sub.Name == r.Name+"/status" }),
				})
			}
		}
	}
	return kinds, nil
}

func (s *Source) kind(name schema.GroupKind) (diagnose.Kind, error) {
	if kind, ok := diagnose.BuiltInKind(name); ok {
		return kind, nil
	}
	kinds, err := s.Kinds()
	if i := slices.IndexFunc(kinds, func(k diagnose.Kind) bool { return k.GroupKind == name }); i >= 0 {
		return kinds[i], nil
	}
	return diagnose.Kind{}, cmp.Or(err, diagnose.ErrNoKind)
}

// Resolve finds a kind by any name that kubectl takes, such as deploy, Deployment or deployments.v1.apps.
func (s *Source) Resolve(ctx context.Context, name string) (diagnose.Kind, error) {
	matches := func(k diagnose.Kind) bool {
		base, qualifier, _ := strings.Cut(strings.ToLower(name), ".")
		return (base == strings.ToLower(k.Kind) || base == k.Resource || slices.Contains(k.ShortNames, base)) &&
			(qualifier == "" || strings.HasPrefix(k.Group+".", qualifier+".") || qualifier == k.Version+"."+k.Group)
	}
	kinds := diagnose.BuiltIn()
	if !slices.ContainsFunc(kinds, matches) {
		var err error
		kinds, err = s.discover(ctx)
		if err != nil {
			return diagnose.Kind{}, err
		}
	}
	var names []string
	for _, k := range kinds {
		if matches(k) {
			return k, nil
		}
		names = append(names, strings.ToLower(k.Kind))
	}
	if near := spelling.Nearest(name, names); near != "" {
		return diagnose.Kind{}, fmt.Errorf("unknown kind %q; did you mean %s?", name, near)
	}
	return diagnose.Kind{}, fmt.Errorf("unknown kind %q; kubectl api-resources lists those that the cluster has", name)
}
