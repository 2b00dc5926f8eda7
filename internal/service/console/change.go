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

func (v *visit) createPage() error {
	spare, err := v.spareNodes()
	if err != nil {
		return err
	}
	v.Form.suggest("nodes", min(2, spare))
	return v.showCreate(http.StatusOK)
}

func (v *visit) showCreate(status int) error {
	offer, _ := v.offer() // Without it, the default version can still be had.
	return v.show(status, "create", "Create a cluster", offer)
}

// wanted reads the cluster that a form describes.
func wanted(f *form) *v1.Cluster {
	c := &v1.Cluster{Spec: v1.ClusterSpec{Nodes: f.number("nodes", nodesInput.label, maxNodes), DeletionProtection: f.Has("protect")}}
	if c.Name = f.Get("name"); !isLabel(c.Name) || len(c.Name) > maxName {
		f.wrong("name", "Name must be 1 to 40 lower-case letters, digits and dashes, with no dash at either end.")
	}
	if release := v1.Channel(f.Get("release")); slices.Contains([]v1.Channel{v1.ChannelRapid, v1.ChannelRegular, v1.ChannelStable}, release) {
		c.Spec.Channel = release
	} else {
		c.Spec.Version = string(release)
	}
	c.Spec.Backups.Schedule = f.Get("schedule")
	c.Spec.Network.APISourceRanges = strings.FieldsFunc(f.Get("sources"), func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
	return c
}

// create writes nothing unless both the API and the service accept all of it.
func (v *visit) create() (err error) {
	c := wanted(&v.Form)
	c.Namespace = v.Project
	if !v.Form.Failed() {
		tried := c.DeepCopy()
		if err = v.console.API.Create(v.ctx, tried, client.DryRunAll); err == nil {
			_, err = v.check(tried)
		}
		if err == nil {
			err = v.console.API.Create(v.ctx, c)
		}
		if err == nil {
			return v.redirect(v.At("clusters", c.Name))
		}
	}
	if apierrors.IsAlreadyExists(err) {
		v.Form.wrong("name", "Name is taken: this project already has a cluster "+c.Name+".")
	}
	status := v.blame(err, nodesInput, input{"spec.version", "release", "Kubernetes version"}, input{"spec.channel", "release", "Kubernetes version"},
		input{"spec.backups.schedule", "schedule", "Backup schedule"}, input{"spec.network.apiSourceRanges", "sources", "API source ranges"})
	return v.showCreate(status)
}

// change sets fields of this very cluster's spec, never those of a later one with its name.
func (v *visit) change(spec map[string]any, options ...client.PatchOption) (*v1.Cluster, error) {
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

func (v *visit) scale() error {
	spec := map[string]any{"nodes": v.Form.number("nodes", nodesInput.label, maxNodes)}
	if v.Form.Failed() {
		return v.showNodes(http.StatusUnprocessableEntity, nodesPage{})
	}
	var verdict userapi.CheckEvent
	tried, err := v.change(spec, client.DryRunAll)
	if err == nil {
		verdict, err = v.check(tried)
	}
	// A yes holds only for the loss that was shown.
	if err == nil && verdict.Loss != "" && v.Form.Get("accept") != verdict.Loss {
		return v.showNodes(http.StatusOK, nodesPage{Loss: verdict.Loss})
	}
	if err == nil {
		err = v.giveUp(v.Cluster.UID, verdict.Volumes)
	}
	if err == nil {
		_, err = v.change(spec)
	}
	if err != nil {
		return v.showNodes(v.blame(err, nodesInput), nodesPage{})
	}
	return v.redirect(v.Here())
}

// giveUp consents to the loss of these volumes in the next change of the cluster with this UID.
func (v *visit) giveUp(uid types.UID, names []string) error {
	if len(names) == 0 {
		return nil
	}
	c := v.Cluster.DeepCopy()
	c.UID = uid
	return v.console.API.Patch(v.ctx, c, client.RawPatch(types.MergePatchType, loss.ConsentPatch(c, names)))
}

func (v *visit) protect() error {
	if _, err := v.change(map[string]any{"deletionProtection": v.Form.Get("protect") != "off"}); err != nil {
		return err
	}
	return v.redirect(v.Here())
}

func (v *visit) deletePage() error {
	return v.show(http.StatusOK, "delete", "Delete "+v.Cluster.Name, nil)
}

func (v *visit) deleteCluster() (err error) {
	if v.Form.confirm(v.Cluster.Name); !v.Form.Failed() {
		// The page may be older than the cluster that now has the name.
		uid := types.UID(v.Form.Get("uid"))
		if uid == v.Cluster.UID && !v.Cluster.Spec.DeletionProtection {
			err = v.giveUpJoined(uid)
		}
		if err == nil {
			err = v.console.API.Delete(v.ctx, v.Cluster, client.Preconditions{UID: &uid})
		}
		if err == nil {
			return v.redirect(v.Here() + "?deleting")
		}
	}
	if apierrors.IsConflict(err) {
		v.Form.Problem = "Another cluster has this name now, so nothing was deleted. Confirm again to delete that one."
	}
	return v.show(v.blame(err), "delete", "Delete "+v.Cluster.Name, nil)
}

// giveUpJoined lets a deletion erase the volumes on joined machines too, as its page says.
func (v *visit) giveUpJoined(uid types.UID) error {
	all, err := v.volumes()
	if err != nil {
		return err
	}
	return v.giveUp(uid, loss.InUse(slices.DeleteFunc(all, func(o v1.Volume) bool { return o.Spec.MachineType != v1.MachineJoined })).Names())
}
