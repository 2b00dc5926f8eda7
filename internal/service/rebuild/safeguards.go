//go:build linux

package rebuild

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/base/atomicfile"
	"github.com/wetdock/wetdock/internal/management"
	"github.com/wetdock/wetdock/internal/plane/etcd"
	"github.com/wetdock/wetdock/internal/service/purge"
)

const safeguardsFormat = 1

// safeguards are the part of the management data that must survive its loss. The service keeps a copy in its home.
type safeguards struct {
	Format int `json:"format"`
	// Revision is etcd's revision when the copy was made. Any later backup contains everything in the copy.
	Revision int64        `json:"revision"`
	Losses   purge.Losses `json:"losses"`
	// Access holds the objects that grant or deny access, and the system namespace. Secrets stay encrypted.
	Access objects `json:"access"`
	// Objects holds the namespaces, projects, clusters, pools and load balancers. Their conditions may be out of date.
	Objects objects `json:"records"`
}

// versionedSpec is the part of an object that changes only with its generation.
type versionedSpec struct {
	Metadata struct {
		UID        string `json:"uid"`
		Generation int64  `json:"generation"`
	} `json:"metadata"`
	Spec map[string]any `json:"spec"`
}

func (h Host) safeguardsFile() string { return filepath.Join(h.Home.Host(), "safeguards.json") }

// grantsAccess reports whether a key holds a role, firewall rule, token, sign-in or one of the operator's settings.
func grantsAccess(key string) bool {
	return hasPrefix(key, roleBindings, firewallRules, systemSecrets) && !hasPrefix(key, systemSecrets+management.KeysName(""))
}

// SaveSafeguards brings the copy up to date.
func (h Host) SaveSafeguards(ctx context.Context, management etcd.Client) error {
	all, err := read(ctx, management, namespaces, roleBindings, firewallRules,
		systemSecrets, clusters, projects, pools, loadBalancers, backups)
	if err != nil {
		return err
	}
	status, err := management.Status(ctx)
	if err != nil {
		return err
	}
	return h.saveSafeguards(all, status.Header.Revision)
}

func (h Host) saveSafeguards(all objects, revision int64) error {
	losses, err := h.lossesIn(all)
	if err != nil {
		return err
	}
	access := maps.Clone(all)
	maps.DeleteFunc(access, func(key string, _ []byte) bool { return !grantsAccess(key) && key != namespaces+v1.SystemNamespace })
	kept := maps.Clone(all)
	maps.DeleteFunc(kept, func(key string, _ []byte) bool {
		return !hasPrefix(key, namespaces, projects, clusters, pools, loadBalancers)
	})
	return atomicfile.WriteJSON(h.safeguardsFile(), safeguards{safeguardsFormat, revision, losses, access, kept})
}

func (h Host) readSafeguards() (s safeguards, err error) {
	err = atomicfile.ReadJSON(h.safeguardsFile(), &s)
	if err == nil && s.Format > safeguardsFormat {
		err = fmt.Errorf("%s is from a newer wetdock", h.safeguardsFile())
	}
	return s, err
}

// replaceAccess replaces the access objects with those of the copy. It skips the objects of projects that o lacks.
func (o objects) replaceAccess(access objects) {
	maps.DeleteFunc(o, func(key string, _ []byte) bool { return grantsAccess(key) })
	for key, value := range access {
		parts := strings.Split(key, "/")
		if grantsAccess(key) && o[namespaces+parts[len(parts)-2]] != nil {
			o[key] = value
		}
	}
}

// updateSpecs gives each cluster its later spec, if there is one.
func (o objects) updateSpecs(copied objects) (err error) {
	for key, value := range copied {
		var later versionedSpec
		if !hasPrefix(key, clusters) || json.Unmarshal(value, &later) != nil {
			continue
		}
		var item unstructured.Unstructured
		if item.UnmarshalJSON(o[key]) != nil || string(item.GetUID()) != later.Metadata.UID ||
			item.GetGeneration() >= later.Metadata.Generation {
			continue
		}
		item.Object["spec"] = later.Spec
		item.SetGeneration(later.Metadata.Generation)
		o[key], err = item.MarshalJSON()
		if err != nil {
			return err
		}
	}
	return nil
}

// Losses returns what a purge of the home would destroy. It works without a running service: it reads the management API's etcd,
// or that etcd's file, or else the safeguards. If none of them can be read, it reports no losses.
func (h Host) Losses(ctx context.Context, management etcd.Client) (purge.Losses, error) {
	prefixes := []string{clusters, backups, systemSecrets}
	values, _, err := etcd.ReadDir(h.etcdDir(h.ServiceID), prefixes...)
	all := objects(values)
	running := errors.Is(err, etcd.ErrRunning)
	if running {
		readCtx, cancel := context.WithTimeout(ctx, 10*time.Second)
		defer cancel()
		all, err = read(readCtx, management, prefixes...)
	}
	var losses purge.Losses
	if err == nil {
		losses, err = h.lossesIn(all)
	}
	// The settings hold the backup key. An etcd that started empty lacks them.
	if _, errSettings := all.decode(systemSecrets+purge.SettingsSecret, h.Encryption, nil); err == nil && errSettings == nil {
		return losses, nil
	}
	if s, err := h.readSafeguards(); err == nil {
		s.Losses.Clusters = slices.Compact(slices.Sorted(slices.Values(append(s.Losses.Clusters, losses.Clusters...))))
		return s.Losses, nil
	}
	if running && err != nil {
		return losses, fmt.Errorf("cannot tell whether a cluster is protected (%w); run wetdock down first", err)
	}
	return losses, nil
}

func (h Host) lossesIn(all objects) (purge.Losses, error) {
	allClusters, errClusters := list[v1.Cluster](all, clusters)
	allBackups, errBackups := list[v1.Backup](all, backups)
	var settings corev1.Secret
	_, _ = all.decode(systemSecrets+purge.SettingsSecret, h.Encryption, &settings) // There is none before the first backup.
	return purge.Find(allClusters, allBackups, &settings), errors.Join(errClusters, errBackups)
}
