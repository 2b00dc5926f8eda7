package project

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/wetdock/wetdock/api/v1"
)

// PoolsOf returns the pools that a project may use, given its own load balancers. The result reveals nothing about other projects.
func PoolsOf(project string, pools []v1.AddressPool, balancers []v1.LoadBalancer) []v1.AddressPool {
	shown := []v1.AddressPool{}
	for i := range pools {
		if !pools[i].GrantedTo(project) || !pools[i].Status.Accepted {
			continue
		}
		p := pools[i].DeepCopy()
		held := map[string]bool{}
		for j := range balancers {
			if spec := &balancers[j].Spec; spec.Pool == p.Name && spec.Address != "" {
				held[spec.Address] = true
			}
		}
		p.ObjectMeta = metav1.ObjectMeta{Name: p.Name, CreationTimestamp: p.CreationTimestamp, DeletionTimestamp: p.DeletionTimestamp}
		p.Spec.Projects = []string{project}
		p.Spec.Reserved = slices.DeleteFunc(p.Spec.Reserved, func(r v1.Reservation) bool { return r.Project != project })
		p.Status = v1.AddressPoolStatus{Accepted: true, Size: p.Status.Size, Used: int32(len(held))}
		shown = append(shown, *p)
	}
	return shown
}

// removeFromPool removes a project from a pool, and reports whether the pool named it.
func removeFromPool(p *v1.AddressPool, project string) bool {
	before := len(p.Spec.Projects) + len(p.Spec.Reserved)
	p.Spec.Projects = slices.DeleteFunc(p.Spec.Projects, func(name string) bool { return name == project })
	p.Spec.Reserved = slices.DeleteFunc(p.Spec.Reserved, func(r v1.Reservation) bool { return r.Project == project })
	return len(p.Spec.Projects)+len(p.Spec.Reserved) < before
}
