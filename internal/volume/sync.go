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

// Sync provisions and reclaims a cluster's volumes, updates their objects, and reattaches kept volumes to a node that has come back.
func (mgr *Manager) Sync(ctx context.Context, c *v1.Cluster, api *clusterclient.Client, machines []v1.Machine) error {
	var claims corev1.PersistentVolumeClaimList
	var volumes corev1.PersistentVolumeList
	if err := errors.Join(api.List(ctx, &claims), api.List(ctx, &volumes)); err != nil {
		return err
	}
	s := &syncer{Manager: mgr, cluster: c, api: api, machines: machines, claims: map[string]string{}}
	for i := range claims.Items {
		s.claims[volumeName(&claims.Items[i])] = claims.Items[i].Namespace + "/" + claims.Items[i].Name
	}
	var errs []error
	existing := map[string]bool{}
	byMachine := map[string][]*corev1.PersistentVolume{}
	for i := range volumes.Items {
		pv := &volumes.Items[i]
		existing[pv.Name] = true
		if !isManaged(pv) {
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
		claim := &claims.Items[i]
		if !needsProvisioning(claim) || existing[volumeName(claim)] {
			continue
		}
		if why := unsupported(claim.Spec); why != "" {
			errs = append(errs, refuse(ctx, api, claim, why))
		} else {
			errs = append(errs, provision(ctx, api, claim, machines))
		}
	}
	return errors.Join(errs...)
}

// syncer holds the state of one call to Sync.
type syncer struct {
	*Manager
	cluster  *v1.Cluster
	api      *clusterclient.Client
	machines []v1.Machine
	// claims holds NAMESPACE/NAME of each claim that has no PersistentVolume yet, keyed by the future volume's name.
	claims map[string]string
}

func (s *syncer) machine(match func(v1.Machine) bool) *v1.Machine {
	if i := slices.IndexFunc(s.machines, match); i >= 0 {
		return &s.machines[i]
	}
	return nil
}

func (s *syncer) syncMachine(ctx context.Context, m *v1.Machine, volumes []*corev1.PersistentVolume) error {
	known, err := s.Management.Volumes(ctx, m.Spec.ID)
	if err != nil {
		return err
	}
	directories, listed := s.directories(ctx, m, expectedDirs(volumes, known))
	var errs []error
	want := wantedStatuses(volumes, s.claims, directories, listed)
	for _, pv := range volumes {
		switch {
		case needsReclaiming(pv):
			errs = append(errs, s.reclaim(ctx, m, pv, find(known, m.Spec.ID, pv.Name)))
		case want[pv.Name].Phase == v1.VolumeMissing:
			why := "the volume's directory is missing on node " + m.Spec.NodeName +
				"; put it back, or delete the claim to get a new, empty volume"
			errs = append(errs, s.markUnavailable(ctx, pv, reasonLost, why))
		case listed:
			errs = append(errs, s.markUnavailable(ctx, pv, "", ""))
		}
	}
	underLimit := true
	for _, name := range slices.Sorted(maps.Keys(want)) {
		status := want[name]
		have := find(known, m.Spec.ID, name)
		if !listed && have != nil && have.Status.Phase == v1.VolumeMissing {
			status.Phase = v1.VolumeMissing
		}
		if have != nil || underLimit {
			err := s.save(ctx, m.Namespace, specOf(m, name), status, have)
			errs = append(errs, err)
			underLimit = underLimit && !errors.Is(err, errTooMany)
		}
	}
	for i := range known {
		name := known[i].Spec.PersistentVolume
		if _, wanted := want[name]; !wanted && listed && !slices.Contains(directories, name) {
			errs = append(errs, s.deleteObjectOnly(ctx, &known[i]))
		}
	}
	return errors.Join(errs...)
}

// wantedStatuses returns the statuses that a machine's Volume objects should have. listed is true if the directories could be listed.
func wantedStatuses(
	volumes []*corev1.PersistentVolume, claims map[string]string, directories []string, listed bool,
) map[string]v1.VolumeStatus {
	want := map[string]v1.VolumeStatus{}
	for _, name := range directories {
		want[name] = v1.VolumeStatus{Phase: v1.VolumeOrphaned}
		if claims[name] != "" {
			want[name] = v1.VolumeStatus{Phase: v1.VolumeBound, Claim: claims[name]}
		}
	}
	for _, pv := range volumes {
		status := statusOf(pv)
		_, present := want[pv.Name]
		switch missing := listed && !present; {
		case needsReclaiming(pv), missing && status.Phase == v1.VolumeReleased:
			delete(want, pv.Name)
			continue
		case missing:
			status.Phase = v1.VolumeMissing
		}
		want[pv.Name] = status
	}
	return want
}

// expectedDirs lists the directories that a machine has if nothing has changed.
func expectedDirs(volumes []*corev1.PersistentVolume, known []v1.Volume) (names []string) {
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

// directories lists a machine's volumes. A joined machine's report may be stale, so any difference is confirmed with its agent.
func (s *syncer) directories(ctx context.Context, m *v1.Machine, expected []string) (names []string, listed bool) {
	if m.Spec.Type == v1.MachineLocal {
		names, err := s.Disk.Volumes(m.Spec.ID)
		return names, err == nil && s.Disk.Exists(m.Spec.ID)
	}
	if slices.Equal(m.Status.Agent.Volumes, expected) {
		return expected, true
	}
	var list agentapi.VolumeList
	listed = m.Status.Tunnel != nil && callAgent(ctx, s.api, m.Spec.ID, agentapi.RouteListVolumes, &list) == nil
	return ValidNames(list.Names), listed
}

// reclaim erases a volume whose claim was deleted. It deletes the data first and the objects last.
func (s *syncer) reclaim(ctx context.Context, m *v1.Machine, pv *corev1.PersistentVolume, object *v1.Volume) error {
	// The cache may not show yet that the policy has become Retain.
	if err := s.api.APIReader.Get(ctx, client.ObjectKeyFromObject(pv), pv); err != nil || !needsReclaiming(pv) {
		return client.IgnoreNotFound(err)
	}
	if m != nil {
		if err := s.erase(ctx, s.api, specOf(m, pv.Name)); err != nil {
			return err
		}
	}
	if err := s.deleteObjectOnly(ctx, object); err != nil {
		return err
	}
	return client.IgnoreNotFound(s.api.Delete(ctx, pv))
}

func (mgr *Manager) erase(ctx context.Context, api *clusterclient.Client, v v1.VolumeSpec) error {
	if v.MachineType == v1.MachineLocal {
		return mgr.Disk.Erase(v.MachineID, v.PersistentVolume)
	}
	if api == nil {
		return errors.New("the cluster does not run")
	}
	return callAgent(ctx, api, v.MachineID, agentapi.RouteRemoveVolume, nil, v.PersistentVolume)
}

// These are the reasons of the Events that tell a claim's owner where its data is.
const (
	reasonLost = "VolumeLost"
	reasonKept = "VolumeKept"
)

// markUnavailable reports once why a claim has no data, or clears the mark if why is empty. It leaves
// the claim to its owner, because a new, empty directory would hide the loss.
func (s *syncer) markUnavailable(ctx context.Context, pv *corev1.PersistentVolume, reason, why string) error {
	if pv.Annotations[lostAnnotation] == why || pv.Spec.ClaimRef == nil {
		return nil
	}
	delete(pv.Annotations, lostAnnotation)
	if why != "" {
		if err := warnClaim(ctx, s.api, pv.Spec.ClaimRef, reason, why); err != nil {
			return err
		}
		pv.Annotations[lostAnnotation] = why
	}
	return s.api.Update(ctx, pv)
}
