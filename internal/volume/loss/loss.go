// Package loss says what giving up volumes does, in the same words for the status, the command line and the console.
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

// mostNamed keeps a message within a condition's limit.
const mostNamed = 8

// Volume is one that is in use on a machine.
type Volume struct {
	Name, Claim, Node string
	// Policy is empty if it is not known yet.
	Policy corev1.PersistentVolumeReclaimPolicy
}

// Volumes are those that a change takes away.
type Volumes []Volume

// InUse picks the volumes that a cluster would miss.
func InUse(objects []v1.Volume) (all Volumes) {
	for i := range objects {
		if o := &objects[i]; o.DeletionTimestamp == nil && o.Status.Phase != v1.VolumeOrphaned && o.Status.Phase != v1.VolumeKept {
			all = append(all, Volume{o.Spec.PersistentVolume, o.Status.Claim, o.Spec.NodeName, o.Status.ReclaimPolicy})
		}
	}
	return all
}

// Withheld lists those that the cluster has not given up.
func (all Volumes) Withheld(c *v1.Cluster) Volumes {
	givenUp := c.GivenUpVolumes()
	return slices.DeleteFunc(slices.Clone(all), func(v Volume) bool { return slices.Contains(givenUp, v.Name) })
}

// Names lists them as the Cluster's annotation takes them.
func (all Volumes) Names() (names []string) {
	for _, v := range all {
		names = append(names, v.Name)
	}
	return names
}

// String says what becomes of them, in words that follow "this". It is empty if there are none.
func (all Volumes) String() string {
	var parts []string
	for _, fate := range []struct {
		policy corev1.PersistentVolumeReclaimPolicy
		words  string
	}{
		{corev1.PersistentVolumeReclaimDelete, "deletes the volumes of the nodes that go: "},
		{"", "deletes volumes unless their reclaim policy is Retain: "},
		{corev1.PersistentVolumeReclaimRetain, "takes volumes with the policy Retain out of the cluster, but keeps their data: "},
	} {
		var labels []string
		for _, v := range all {
			if v.Policy == fate.policy {
				labels = append(labels, cmp.Or(v.Claim, v.Name)+" on "+v.Node)
			}
		}
		if len(labels) > 0 {
			parts = append(parts, fate.words+enumerate(labels))
		}
	}
	return strings.Join(parts, "; and it ")
}

// After adds String to another consequence of the same change.
func (all Volumes) After(consequence string) string {
	if len(all) == 0 {
		return consequence
	}
	return consequence + "; it " + all.String()
}

func enumerate(labels []string) string {
	if slices.Sort(labels); len(labels) > mostNamed {
		labels = append(labels[:mostNamed], fmt.Sprint(len(labels)-mostNamed, " more"))
	}
	return strings.Join(labels, ", ")
}

// Waiting is the status of a cluster or machine that waits for consent to give them up. There must be some.
func (all Volumes) Waiting(c *v1.Cluster) string {
	names := append(c.GivenUpVolumes(), all.Names()...)
	if len(names) > mostNamed {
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

// ConsentPatch is the merge patch that gives up these volumes in this very cluster's next change.
func ConsentPatch(c *v1.Cluster, names []string) []byte {
	all := slices.Sorted(slices.Values(append(c.GivenUpVolumes(), names...)))
	patch, _ := json.Marshal(map[string]any{"metadata": map[string]any{ // Plain data, which cannot fail.
		"uid": c.UID, "annotations": map[string]string{v1.GiveUpVolumesAnnotation: strings.Join(slices.Compact(all), ",")},
	}})
	return patch
}
