package volume

import (
	"context"
	"errors"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/clusterclient"
	"github.com/wetdock/wetdock/internal/wire/agentapi"
)

// Sync provisions and reclaims a cluster's volumes, keeps their objects true, and gives a node that has come back its own.
func (g *Gate) Sync(ctx context.Context, c *v1.Cluster, api *clusterclient.Guest, machines []v1.Machine) error {
	var claims corev1.PersistentVolumeClaimList
	var volumes corev1.PersistentVolumeList
	if err := errors.Join(api.List(ctx, &claims), api.List(ctx, &volumes)); err != nil {
		return err
	}
	s := &syncer{Gate: g, cluster: c, api: api, machines: machines, claims: map[string]string{}}
	for i := range claims.Items {
		s.claims[volumeName(&claims.Items[i])] = claims.Items[i].Namespace + "/" + claims.Items[i].Name
	}
	var errs []error
	made, byMachine := map[string]bool{}, map[string][]*corev1.PersistentVolume{}
	for i := range volumes.Items {
		pv := &volumes.Items[i]
		if made[pv.Name] = true; !ours(pv) {
			continue
		}
		delete(s.claims, pv.Name)
		if s.machine(func(m v1.Machine) bool { return m.Spec.ID == machineOf(pv) }) == nil {
			errs = append(errs, s.syncStranded(ctx, pv))
		}
		byMachine[machineOf(pv)] = append(byMachine[machineOf(pv)], pv)
	}
	for i := range machines {
		if m := &machines[i]; !m.Leaving() {
			errs = append(errs, s.syncMachine(ctx, m, byMachine[m.Spec.ID]))
		}
	}
	for i := range claims.Items {
		if claim := &claims.Items[i]; waiting(claim) && !made[volumeName(claim)] {
			errs = append(errs, provision(ctx, api, claim, machines))
		}
	}
	return errors.Join(errs...)
}

// syncer is one Sync.
type syncer struct {
	*Gate
	cluster  *v1.Cluster
	api      *clusterclient.Guest
	machines []v1.Machine
	// claims holds NAMESPACE/NAME of those that have no PersistentVolume yet, by the name that it will have.
	claims map[string]string
}

func (s *syncer) machine(match func(v1.Machine) bool) *v1.Machine {
	if i := slices.IndexFunc(s.machines, match); i >= 0 {
		return &s.machines[i]
	}
	return nil
}

func (s *syncer) syncMachine(ctx context.Context, m *v1.Machine, volumes []*corev1.PersistentVolume) error {
	known, err := s.Records.Volumes(ctx, m.Spec.ID)
	if err != nil {
		return err
	}
	directories, seen := s.directories(ctx, m, expected(volumes, known))
	var errs []error
	want := wantedStatuses(volumes, s.claims, directories, seen)
	for _, pv := range volumes {
		switch {
		case released(pv):
			errs = append(errs, s.reclaim(ctx, m, pv, find(known, m.Spec.ID, pv.Name)))
		case want[pv.Name].Phase == v1.VolumeMissing:
			errs = append(errs, s.tell(ctx, pv, reasonLost, "the volume's directory is missing on node "+m.Spec.NodeName+"; put it back, or delete the claim to get a new, empty volume"))
		case seen:
			errs = append(errs, s.tell(ctx, pv, "", ""))
		}
	}
	room := true
	for _, name := range slices.Sorted(maps.Keys(want)) {
		status, have := want[name], find(known, m.Spec.ID, name)
		if !seen && have != nil && have.Status.Phase == v1.VolumeMissing {
			status.Phase = v1.VolumeMissing
		}
		if have != nil || room {
			err := s.save(ctx, m.Namespace, specOf(m, name), status, have)
			errs, room = append(errs, err), room && !errors.Is(err, errTooMany)
		}
	}
	for i := range known {
		name := known[i].Spec.PersistentVolume
		if _, wanted := want[name]; !wanted && seen && !slices.Contains(directories, name) {
			errs = append(errs, s.forget(ctx, &known[i]))
		}
	}
	return errors.Join(errs...)
}

// wantedStatuses says which objects a machine's volumes should have. seen reports that directories could be listed.
func wantedStatuses(volumes []*corev1.PersistentVolume, claims map[string]string, directories []string, seen bool) map[string]v1.VolumeStatus {
	want := map[string]v1.VolumeStatus{}
	for _, name := range directories {
		if want[name] = (v1.VolumeStatus{Phase: v1.VolumeOrphaned}); claims[name] != "" {
			want[name] = v1.VolumeStatus{Phase: v1.VolumeBound, Claim: claims[name]}
		}
	}
	for _, pv := range volumes {
		status := statusOf(pv)
		_, present := want[pv.Name]
		switch missing := seen && !present; {
		case released(pv), missing && status.Phase == v1.VolumeReleased:
			delete(want, pv.Name)
			continue
		case missing:
			status.Phase = v1.VolumeMissing
		}
		want[pv.Name] = status
	}
	return want
}

// expected lists the directories that a machine has if nothing is news.
func expected(volumes []*corev1.PersistentVolume, known []v1.Volume) (names []string) {
	for i := range known {
		if known[i].Status.Phase != v1.VolumeMissing {
			names = append(names, known[i].Spec.PersistentVolume)
		}
	}
	for _, pv := range volumes {
		if statusOf(pv).Phase == v1.VolumeBound && find(known, machineOf(pv), pv.Name) == nil {
			names = append(names, pv.Name)
		}
	}
	slices.Sort(names)
	return names
}

// directories lists a machine's volumes. A joined one's report may be a moment old, so the agent is asked about any news.
func (s *syncer) directories(ctx context.Context, m *v1.Machine, expected []string) (names []string, seen bool) {
	if m.Spec.Type == v1.MachineLocal {
		names, err := s.Disk.Volumes(m.Spec.ID)
		return names, err == nil && s.Disk.Exists(m.Spec.ID)
	}
	if slices.Equal(m.Status.Agent.Volumes, expected) {
		return expected, true
	}
	var list agentapi.VolumeList
	seen = m.Status.Tunnel != nil && callAgent(ctx, s.api, m.Spec.ID, agentapi.RouteListVolumes, &list) == nil
	return ValidNames(list.Names), seen
}

// reclaim erases a volume whose claim was deleted. The data goes first and the objects last.
func (s *syncer) reclaim(ctx context.Context, m *v1.Machine, pv *corev1.PersistentVolume, object *v1.Volume) error {
	// The cache may not show yet that the policy has become Retain.
	if err := s.api.Fresh.Get(ctx, client.ObjectKeyFromObject(pv), pv); err != nil || !released(pv) {
		return client.IgnoreNotFound(err)
	}
	if m != nil {
		if err := s.erase(ctx, s.api, specOf(m, pv.Name)); err != nil {
			return err
		}
	}
	if err := s.forget(ctx, object); err != nil {
		return err
	}
	return client.IgnoreNotFound(s.api.Delete(ctx, pv))
}

func (g *Gate) erase(ctx context.Context, api *clusterclient.Guest, v v1.VolumeSpec) error {
	if v.MachineType == v1.MachineLocal {
		return g.Disk.Erase(v.MachineID, v.PersistentVolume)
	}
	if api == nil {
		return errors.New("the cluster does not run")
	}
	return callAgent(ctx, api, v.MachineID, agentapi.RouteRemoveVolume, nil, v.PersistentVolume)
}

// The reasons of the Events that tell a claim's owner where its data is.
const (
	reasonLost = "VolumeLost"
	reasonKept = "VolumeKept"
)

// tell says once why a claim has no data, or takes that back. The claim is left to its owner: an empty directory would hide the loss.
func (s *syncer) tell(ctx context.Context, pv *corev1.PersistentVolume, reason, why string) error {
	if pv.Annotations[lostAnnotation] == why || pv.Spec.ClaimRef == nil {
		return nil
	}
	if delete(pv.Annotations, lostAnnotation); why != "" {
		if err := warn(ctx, s.api, pv.Spec.ClaimRef, reason, why); err != nil {
			return err
		}
		pv.Annotations[lostAnnotation] = why
	}
	return s.api.Update(ctx, pv)
}
