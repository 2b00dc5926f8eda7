//go:build linux

package console

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"unicode"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/volume/loss"
	"github.com/wetdock/wetdock/internal/wire/userapi"
)

const (
	maxName  = 40
	maxNodes = 64
)

var nodesInput = input{"spec.nodes", "nodes", "Local nodes"}

func (v *pageView) createPage() error {
	spare, err := v.spareNodes()
	if err != nil {
		return err
	}
	v.Form.setDefault("nodes", min(2, spare))
	return v.showCreate(http.StatusOK)
}

func (v *pageView) showCreate(status int) error {
	choices, _ := v.versionChoices() // If this fails, the default version is still available.
	return v.show(status, "create", "Create a cluster", choices)
}

// clusterFromForm returns the cluster that a form describes.
func clusterFromForm(f *form) *v1.Cluster {
	c := &v1.Cluster{Spec: v1.ClusterSpec{Nodes: f.number("nodes", nodesInput.label, maxNodes), DeletionProtection: f.Has("protect")}}
	c.Name = f.Get("name")
	if !isLabel(c.Name) || len(c.Name) > maxName {
		f.setError("name", "Name must be 1 to 40 lower-case letters, digits and dashes, with no dash at either end.")
	}
	release := v1.Channel(f.Get("release"))
	if slices.Contains([]v1.Channel{v1.ChannelRapid, v1.ChannelRegular, v1.ChannelStable}, release) {
		c.Spec.Channel = release
	} else {
		c.Spec.Version = string(release)
	}
	c.Spec.Backups.Schedule = f.Get("schedule")
	c.Spec.Network.APISourceRanges = strings.FieldsFunc(f.Get("sources"), func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
	return c
}

// create writes nothing unless both the API and the service accept all of it.
func (v *pageView) create() (err error) {
	c := clusterFromForm(&v.Form)
	c.Namespace = v.Project
	if !v.Form.Failed() {
		dryRun := c.DeepCopy()
		err = v.console.API.Create(v.ctx, dryRun, client.DryRunAll)
		if err == nil {
			_, err = v.check(dryRun)
		}
		if err == nil {
			err = v.console.API.Create(v.ctx, c)
		}
		if err == nil {
			return v.redirect(v.ProjectPath("clusters", c.Name))
		}
	}
	if apierrors.IsAlreadyExists(err) {
		v.Form.setError("name", "Name is taken: this project already has a cluster "+c.Name+".")
	}
	status := v.addFormError(err, nodesInput,
		input{"spec.version", "release", "Kubernetes version"},
		input{"spec.channel", "release", "Kubernetes version"},
		input{"spec.backups.schedule", "schedule", "Backup schedule"},
		input{"spec.network.apiSourceRanges", "sources", "API source ranges"})
	return v.showCreate(status)
}

// patchSpec sets fields of this cluster's spec, never those of a later cluster with the same name.
func (v *pageView) patchSpec(spec map[string]any, options ...client.PatchOption) (*v1.Cluster, error) {
	if v.Cluster.DeletionTimestamp != nil {
		return nil, refuse(http.StatusConflict, "This cluster is being deleted.")
	}
	patch, err := json.Marshal(map[string]any{"metadata": map[string]any{"uid": v.Cluster.UID}, "spec": spec})
	if err != nil {
		return nil, err
	}
	changed := v.Cluster.DeepCopy()
	return changed, v.console.API.Patch(v.ctx, changed, client.RawPatch(types.MergePatchType, patch), options...)
}

func (v *pageView) scale() error {
	spec := map[string]any{"nodes": v.Form.number("nodes", nodesInput.label, maxNodes)}
	if v.Form.Failed() {
		return v.showNodes(http.StatusUnprocessableEntity, nodesPage{})
	}
	var result userapi.CheckEvent
	dryRun, err := v.patchSpec(spec, client.DryRunAll)
	if err == nil {
		result, err = v.check(dryRun)
	}
	// A confirmation applies only to the loss that was shown.
	if err == nil && result.Loss != "" && v.Form.Get("accept") != result.Loss {
		return v.showNodes(http.StatusOK, nodesPage{Loss: result.Loss})
	}
	if err == nil {
		err = v.giveUp(v.Cluster.UID, result.Volumes)
	}
	if err == nil {
		_, err = v.patchSpec(spec)
	}
	if err != nil {
		return v.showNodes(v.addFormError(err, nodesInput), nodesPage{})
	}
	return v.redirect(v.ClusterPath())
}

// giveUp consents to the loss of these volumes in the next change of the cluster with this UID.
func (v *pageView) giveUp(uid types.UID, names []string) error {
	if len(names) == 0 {
		return nil
	}
	c := v.Cluster.DeepCopy()
	c.UID = uid
	return v.console.API.Patch(v.ctx, c, client.RawPatch(types.MergePatchType, loss.ConsentPatch(c, names)))
}

func (v *pageView) protect() error {
	if _, err := v.patchSpec(map[string]any{"deletionProtection": v.Form.Get("protect") != "off"}); err != nil {
		return err
	}
	return v.redirect(v.ClusterPath())
}

func (v *pageView) deletePage() error {
	return v.show(http.StatusOK, "delete", "Delete "+v.Cluster.Name, nil)
}

func (v *pageView) deleteCluster() (err error) {
	v.Form.confirm(v.Cluster.Name)
	if !v.Form.Failed() {
		// The page may be older than the cluster that now has the name.
		uid := types.UID(v.Form.Get("uid"))
		if uid == v.Cluster.UID && !v.Cluster.Spec.DeletionProtection {
			err = v.giveUpJoined(uid)
		}
		if err == nil {
			err = v.console.API.Delete(v.ctx, v.Cluster, client.Preconditions{UID: &uid})
		}
		if err == nil {
			return v.redirect(v.ClusterPath() + "?deleting")
		}
	}
	if apierrors.IsConflict(err) {
		v.Form.Problem = "Another cluster has this name now, so nothing was deleted. Confirm again to delete that one."
	}
	return v.show(v.addFormError(err), "delete", "Delete "+v.Cluster.Name, nil)
}

// giveUpJoined lets a deletion erase the volumes on joined machines too, as its page says.
func (v *pageView) giveUpJoined(uid types.UID) error {
	all, err := v.volumes()
	if err != nil {
		return err
	}
	return v.giveUp(uid,
		loss.InUse(slices.DeleteFunc(all, func(o v1.Volume) bool { return o.Spec.MachineType != v1.MachineJoined })).Names())
}
