package client

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/wire/userapi"
)

// commandManager is the field manager for fields that commands set. userapi.FileManager is the one for fields that a file sets.
const commandManager = "wetdock-cli"

// formerCommandFields are the fields that a command of the first release could set, so they may never have been in a file.
var formerCommandFields = fieldSet(
	"spec.nodes", "spec.joinedNodes", "spec.replicas", "spec.version", "spec.channel", "spec.upgrades", "spec.backups", "spec.restoreFrom",
	"spec.stopped", "spec.deletionProtection", "spec.network.apiSourceRanges",
	"spec.network.cni", "spec.network.podRange", "spec.network.serviceRange")

func fieldPath(dotted string) (path fieldpath.Path) {
	for name := range strings.SplitSeq(dotted, ".") {
		path = append(path, fieldpath.FieldNameElement(name))
	}
	return path
}

func fieldSet(dotted ...string) *fieldpath.Set {
	set := fieldpath.NewSet()
	for _, path := range dotted {
		set.Insert(fieldPath(path))
	}
	return set
}

// withParents adds the objects that contain the fields.
// A parent that stayed owned would be left behind empty when its fields are removed.
func withParents(fields *fieldpath.Set) *fieldpath.Set {
	all := fieldpath.NewSet()
	for path := range fields.All() {
		for i := range path {
			all.Insert(path[:i+1].Copy())
		}
	}
	return all
}

// claimForFile prepares a Cluster's managed fields for a server-side apply. An apply resets a field that was removed from
// the file only if the file is the field's sole owner. So the file takes over the extra fields, and the fields that only a
// file can have set under the first release. The file also stops sharing its fields with managers that do not apply, such
// as a command that had set the same value. claimForFile returns the new entries, or nil if they are unchanged, and the
// fields that the file owns.
func claimForFile(
	entries []metav1.ManagedFieldsEntry, extra *fieldpath.Set,
) (claimed []metav1.ManagedFieldsEntry, owned *fieldpath.Set, err error) {
	isFile := func(e metav1.ManagedFieldsEntry) bool {
		return e.Manager == userapi.FileManager && e.Operation == metav1.ManagedFieldsOperationApply
	}
	sets, owned := make([]*fieldpath.Set, len(entries)), fieldpath.NewSet()
	for i, e := range entries {
		sets[i] = fieldpath.NewSet()
		if e.FieldsV1 != nil {
			if err := sets[i].FromJSON(bytes.NewReader(e.FieldsV1.GetRawBytes())); err != nil {
				return nil, nil, fmt.Errorf("read the fields that %s manages: %w", e.Manager, err)
			}
		}
		switch {
		case isFile(e):
			owned = owned.Union(sets[i])
		case e.Manager == userapi.FormerManager && e.Subresource == "":
			spec := sets[i].Difference(sets[i].RecursiveDifference(fieldSet("spec")))
			owned = owned.Union(spec.RecursiveDifference(formerCommandFields).Difference(withParents(formerCommandFields)))
		}
		owned = owned.Union(sets[i].Intersection(extra))
	}
	if !slices.ContainsFunc(entries, isFile) {
		entries = append(slices.Clone(entries), metav1.ManagedFieldsEntry{
			Manager: userapi.FileManager, Operation: metav1.ManagedFieldsOperationApply,
			APIVersion: v1.GroupVersion.String(), FieldsType: "FieldsV1",
		})
		sets = append(sets, fieldpath.NewSet())
	}
	changed := false
	for i, e := range entries {
		fields := sets[i].Difference(extra)
		if isFile(e) {
			fields = owned
		} else if e.Operation == metav1.ManagedFieldsOperationUpdate {
			fields = sets[i].Difference(withParents(owned))
		}
		changed = changed || !fields.Equals(sets[i])
		if fields.Empty() {
			continue
		}
		text, err := fields.ToJSON()
		if err != nil {
			return nil, nil, err
		}
		e.FieldsV1 = metav1.NewFieldsV1(string(text))
		claimed = append(claimed, e)
	}
	if !changed {
		return nil, owned, nil
	}
	return claimed, owned, nil
}
