// Package loss describes the consequences of giving up volumes, so that the status, the CLI and the console use the same words.
package loss

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	v1 "github.com/wetdock/wetdock/api/v1"
)

// maxListed keeps a message within a condition's size limit.
const maxListed = 8

// Volume is a volume that is in use on a machine.
type Volume struct {
	Name, Claim, Node string
	// Policy is empty if it is not known yet.
	Policy corev1.PersistentVolumeReclaimPolicy
}

// Volumes are the volumes that a change removes.
type Volumes []Volume

// InUse returns the volumes that a cluster still uses.
func InUse(objects []v1.Volume) (all Volumes) {
	for i := range objects {
		if o := &objects[i]; o.DeletionTimestamp == nil && o.Status.Phase != v1.VolumeOrphaned && o.Status.Phase != v1.VolumeKept {
			all = append(all, Volume{o.Spec.PersistentVolume, o.Status.Claim, o.Spec.NodeName, o.Status.ReclaimPolicy})
		}
	}
	return all
}

// WithoutConsent returns the volumes that the cluster has not given up.
func (all Volumes) WithoutConsent(c *v1.Cluster) Volumes {
	givenUp := c.GivenUpVolumes()
	return slices.DeleteFunc(slices.Clone(all), func(v Volume) bool { return slices.Contains(givenUp, v.Name) })
}

// Names returns the volumes' names, as the Cluster's annotation expects them.
func (all Volumes) Names() (names []string) {
	for _, v := range all {
		names = append(names, v.Name)
	}
	return names
}

// String describes what happens to the volumes, as a phrase that follows "this". It is empty if there are no volumes.
func (all Volumes) String() string {
	var parts []string
	for _, outcome := range []struct {
		policy corev1.PersistentVolumeReclaimPolicy
		text   string
	}{
		{corev1.PersistentVolumeReclaimDelete, "deletes the volumes of the nodes that go: "},
		{"", "deletes volumes unless their reclaim policy is Retain: "},
		{corev1.PersistentVolumeReclaimRetain, "takes volumes with the policy Retain out of the cluster, but keeps their data: "},
	} {
		var labels []string
		for _, v := range all {
			if v.Policy == outcome.policy {
				labels = append(labels, cmp.Or(v.Claim, v.Name)+" on "+v.Node)
			}
		}
		if len(labels) > 0 {
			parts = append(parts, outcome.text+enumerate(labels))
		}
	}
	return strings.Join(parts, "; and it ")
}

// AppendTo appends String to another consequence of the same change.
func (all Volumes) AppendTo(consequence string) string {
	if len(all) == 0 {
		return consequence
	}
	return consequence + "; it " + all.String()
}

func enumerate(labels []string) string {
	slices.Sort(labels)
	if len(labels) > maxListed {
		labels = append(labels[:maxListed], fmt.Sprint(len(labels)-maxListed, " more"))
	}
	return strings.Join(labels, ", ")
}

// WaitingMessage returns the status message of a cluster or machine that waits for consent to give up
// the volumes. The list must not be empty.
func (all Volumes) WaitingMessage(c *v1.Cluster) string {
	names := append(c.GivenUpVolumes(), all.Names()...)
	if len(names) > maxListed {
		names = []string{"NAME", "NAME", "... (wetdock volume list " + c.Name + " has the names)"}
	}
	var nodes []string
	for _, v := range all {
		nodes = append(nodes, v.Node)
	}
	slices.Sort(nodes)
	nodes = slices.Compact(nodes)
	return fmt.Sprintf("removing %s waits for consent, since it %s. To consent, run wetdock node remove %s NODE for each, "+
		"or on the management API: kubectl annotate --overwrite -n %s cluster/%[3]s %[5]s=%s",
		enumerate(nodes), all, c.Name, c.Namespace, v1.GiveUpVolumesAnnotation, strings.Join(names, ","))
}

// ConsentPatch returns the merge patch that gives up these volumes in the cluster's next change. The
// patch is tied to the cluster's UID.
func ConsentPatch(c *v1.Cluster, names []string) []byte {
	all := slices.Sorted(slices.Values(append(c.GivenUpVolumes(), names...)))
	patch, _ := json.Marshal(map[string]any{"metadata": map[string]any{ // Marshaling plain data cannot fail.
		"uid": c.UID, "annotations": map[string]string{v1.GiveUpVolumesAnnotation: strings.Join(slices.Compact(all), ",")},
	}})
	return patch
}
