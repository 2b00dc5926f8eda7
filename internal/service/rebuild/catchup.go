//go:build linux

package rebuild

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/linux/sandbox"
	"github.com/wetdock/wetdock/internal/linux/supervise"
	"github.com/wetdock/wetdock/internal/management"
	"github.com/wetdock/wetdock/internal/plane"
	"github.com/wetdock/wetdock/internal/plane/etcd"
	"github.com/wetdock/wetdock/internal/plane/gateway"
	"github.com/wetdock/wetdock/internal/upgrade"
	"github.com/wetdock/wetdock/internal/volume/ondisk"
)

// catchUp updates a Cluster from the backup to match its control plane's own files: keys, version, machines and source ranges.
func (h Host) catchUp(all objects, c *v1.Cluster, taken, now time.Time, r *Result) error {
	id := c.Status.ID
	if c.Status.Accepted == nil || c.DeletionTimestamp != nil {
		return nil
	}
	dir := filepath.Join(h.Home.Planes(), id, "files")
	hasData := h.hasData(id)
	known := all.clusterKeys(id, h.Encryption)
	run, err := plane.ReadLastRun(os.DirFS(dir), id, known, now)
	switch {
	case err != nil && hasData:
		return fmt.Errorf("cluster %s has its data on this host, but it is unknown which keys that data needs, since the files in %s cannot be read (%w); "+
			"put them back, or move %s away to have the cluster restored from its backup", c.Name, dir, err, h.etcdDir(id))
	case err != nil:
		setNodes(c, max(c.Spec.Nodes, h.localMachinesOf(id)))
		return all.set(clusters, c)
	}
	r.CurrentKeys = append(r.CurrentKeys, id)
	if !plane.SameKeys(run.Keys, known) {
		r.notef("Cluster %s keeps its keys, which are not the backup's.", c.Name)
		if len(run.Keys.Encryption) > 1 {
			r.notef("Its rotation was cut short, so the old keys still work; run wetdock cluster rotate %s.", c.Name)
		}
		endOperation(c, v1.OperationRotate, now)
		secret, err := management.KeysSecret(id, run.Keys)
		if err != nil {
			return err
		}
		initMeta(&secret.ObjectMeta, now)
		if err := all.setSecret(secret, h.Encryption[0]); err != nil {
			return err
		}
	}
	version := c.Status.Version
	if hasData {
		version = cmp.Or(run.Version, h.loggedVersion(id))
		if !exactVersion.MatchString(version) {
			return fmt.Errorf("cluster %s has its data on this host, but it is unknown which Kubernetes version wrote it; write that, like %s, into %s",
				c.Name, c.Status.Version, filepath.Join(dir, plane.VersionFile))
		}
		endOperation(c, v1.OperationRestore, now) // Resuming the restore would replace newer data.
	}
	// The data always needs its keys and version. The admitted machines and sources come from the files
	// only if those are newer than the backup.
	if info, err := os.Stat(dir); err == nil && info.ModTime().After(taken) {
		if err := h.catchUpMachines(all, c, run.Gateway.Machines, version != c.Status.Version, now, r); err != nil {
			return err
		}
		if !r.CurrentSettings {
			c.Spec.Network.APISourceRanges = apiSources(run.Gateway)
		}
	}
	c.Status.Accepted.Network.APISourceRanges = c.Spec.Network.APISourceRanges
	if version != c.Status.Version {
		r.notef("Cluster %s stays at Kubernetes %s.", c.Name, version)
		setVersion(c, version, now)
	}
	return all.set(clusters, c)
}

var (
	exactVersion = regexp.MustCompile(`^1\.\d+\.\d+$`)
	versionLine  = regexp.MustCompile(`(?m)^I\d{4} [^\]]*\] Version: v(1\.\d+\.\d+)`)
)

// loggedVersion returns the version of the last API server that started, for a control plane whose files have no version.
func (h Host) loggedVersion(id string) (version string) {
	var log strings.Builder
	box := sandbox.Sandbox{Dir: filepath.Join(h.Home.Planes(), id)}
	_ = supervise.Tail(context.Background(), &log, box.LogDir(), plane.APIServer, 0, false) // Without a log, the version is unknown.
	for _, match := range versionLine.FindAllStringSubmatch(log.String(), -1) {
		version = match[1]
	}
	return version
}

// editSpec does not change the generation, since the cluster already runs with the edited spec.
func editSpec(c *v1.Cluster, edit func(*v1.ClusterSpec)) {
	edit(&c.Spec)
	edit(c.Status.Accepted)
}

func setNodes(c *v1.Cluster, count int32) {
	editSpec(c, func(s *v1.ClusterSpec) { s.Nodes = count })
}

func setVersion(c *v1.Cluster, version string, now time.Time) {
	endOperation(c, v1.OperationUpgrade, now)
	c.Status.Version = version
	c.Status.ComingUpgrade = nil
	editSpec(c, func(s *v1.ClusterSpec) {
		if !upgrade.Satisfies(version, s.Version) {
			s.Version = version
		}
	})
}

func apiSources(g gateway.Config) (sources []string) {
	for _, source := range g.APISources {
		sources = append(sources, source.String())
	}
	return sources
}

// endOperation closes an operation that was running when the backup was taken, and that the host has since moved past.
func endOperation(c *v1.Cluster, kind v1.OperationType, now time.Time) {
	if op := c.Status.Operation(); op != nil && op.Type == kind {
		op.Outcome = v1.OutcomeFailed
		op.Finished = &metav1.Time{Time: now}
		op.Passed = nil
		op.Message = "its end is not known, since the management data was rebuilt from a backup; the cluster stays as it last ran"
	}
}

// initMeta sets the metadata that an API server would give a new object.
func initMeta(o *metav1.ObjectMeta, now time.Time) {
	o.UID, o.CreationTimestamp = uuid.NewUUID(), metav1.NewTime(now)
}

// catchUpMachines makes the Machines match those that the gateway last admitted. Newer machines are
// added, and removed ones are dropped.
func (h Host) catchUpMachines(
	all objects, c *v1.Cluster, admittedMachines []gateway.Machine, upgraded bool, now time.Time, r *Result,
) error {
	existing, err := list[v1.Machine](all, machines+c.Namespace+"/"+v1.MachineName(c.Name, ""))
	if err != nil {
		return err
	}
	local := c.Spec.Nodes
	for i := range existing {
		m := &existing[i]
		if !slices.ContainsFunc(admittedMachines, func(admitted gateway.Machine) bool { return admitted.ID == m.Spec.ID }) {
			delete(all, keyOf(machines, m))
			if m.Spec.Type == v1.MachineLocal && m.DeletionTimestamp == nil {
				local--
			}
		} else if upgraded {
			m.Status.Version, m.Status.Upgrade = "", nil // The machine takes the cluster's version.
			if err := all.set(machines, m); err != nil {
				return err
			}
		}
	}
	for _, admitted := range admittedMachines {
		if admitted.Router || slices.ContainsFunc(existing, func(m v1.Machine) bool { return m.Spec.ID == admitted.ID }) {
			continue
		}
		m := h.machineOf(c, admitted, now)
		if m.Spec.Architecture == "" {
			r.notef("Node %s of cluster %s is newer than the backup, and must join again.", admitted.Name, c.Name)
			continue
		}
		r.notef("Cluster %s keeps its node %s, which is newer than the backup.", c.Name, admitted.Name)
		if err := all.set(machines, m); err != nil {
			return err
		}
	}
	current, err := list[v1.Machine](all, machines+c.Namespace+"/"+v1.MachineName(c.Name, ""))
	current = slices.DeleteFunc(current, func(m v1.Machine) bool { return m.Spec.Type != v1.MachineLocal || m.DeletionTimestamp != nil })
	setNodes(c, max(local, int32(len(current)), h.localMachinesOf(c.Status.ID)))
	return err
}

// machineOf leaves the architecture empty for a joined machine whose Node cannot be read.
func (h Host) machineOf(c *v1.Cluster, admitted gateway.Machine, now time.Time) *v1.Machine {
	m := &v1.Machine{
		ObjectMeta: management.ChildMeta(c, v1.MachineName(c.Name, admitted.Name)),
		Spec: v1.MachineSpec{
			ID: admitted.ID, Cluster: c.Name, ClusterID: c.Status.ID, NodeName: admitted.Name, Type: v1.MachineLocal,
			Address: admitted.Address.String(), PodRange: admitted.PodRange.String(), Architecture: runtime.GOARCH,
		},
		Status: v1.MachineStatus{AdmittedAt: &metav1.Time{Time: now}},
	}
	m.SetGroupVersionKind(v1.GroupVersion.WithKind("Machine"))
	m.Finalizers = []string{v1.Finalizer}
	m.Generation = 1
	initMeta(&m.ObjectMeta, now)
	if !ondisk.Machines(h.Home.Machines()).Exists(admitted.ID) {
		var node corev1.Node
		values, _, _ := etcd.ReadDir(h.etcdDir(c.Status.ID), nodes+admitted.Name)
		_, _ = objects(values).decode(nodes+admitted.Name, nil, &node)
		m.Spec.Type = v1.MachineJoined
		m.Spec.Architecture = node.Labels[corev1.LabelArchStable]
	}
	return m
}

// localMachinesOf counts a cluster's machines on this host.
func (h Host) localMachinesOf(clusterID string) (count int32) {
	onHost := ondisk.Machines(h.Home.Machines())
	for _, id := range onHost.IDs() {
		if onHost.Owner(id).ClusterID == clusterID && !onHost.OnlyVolumes(id) {
			count++
		}
	}
	return count
}
