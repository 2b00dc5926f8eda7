// Package purge decides what the removal of a whole service may destroy only if the command names it explicitly.
package purge

import (
	"encoding/json"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/wire/userapi"
)

// SettingsSecret is the Secret in the system namespace that holds the backup stores and the backup key.
const SettingsSecret = "backups"

// Losses are the things whose destruction --yes alone does not confirm.
type Losses struct {
	// Clusters are protected from deletion. A cluster outside the default project is named PROJECT/NAME.
	Clusters []string `json:"clusters,omitempty"`
	// Stores hold backups that outlast the service, and whose key nobody has copied.
	Stores []string `json:"stores,omitempty"`
}

// Find works out the losses. settings is the SettingsSecret, or empty if there is none.
func Find(clusters []v1.Cluster, backups []v1.Backup, settings *corev1.Secret) (l Losses) {
	for i := range clusters {
		if c := &clusters[i]; c.Spec.DeletionProtection {
			l.Clusters = append(l.Clusters, canonicalName(c.Namespace+"/"+c.Name))
		}
	}
	var s struct {
		Stores   []userapi.BackupStore `json:"stores"`
		KeyTaken bool                  `json:"keyTaken"`
	}
	_ = json.Unmarshal(settings.Data["settings.json"], &s) // A service without settings has taken no backup.
	for _, store := range s.Stores {
		holds := func(b v1.Backup) bool { return b.Status.Store == store.ID() }
		if !s.KeyTaken && store.Location != "" && slices.ContainsFunc(backups, holds) {
			l.Stores = append(l.Stores, canonicalName(store.Location))
		}
	}
	slices.Sort(l.Clusters)
	return l
}

func canonicalName(name string) string {
	return strings.TrimPrefix(strings.TrimRight(name, "/"), v1.DefaultProject+"/")
}

// Names lists what --including must name.
func (l Losses) Names() []string { return slices.Concat(l.Clusters, l.Stores) }

// Without returns the losses that the names do not confirm. A cluster's project may be left out if no
// other protected cluster has the same name.
func (l Losses) Without(names []string) Losses {
	left := Losses{slices.Clone(l.Clusters), slices.Clone(l.Stores)}
	for _, given := range names {
		name := canonicalName(given)
		matches := slices.DeleteFunc(slices.Clone(l.Clusters), func(c string) bool {
			return c != given && !strings.HasSuffix(c, "/"+given)
		})
		if len(matches) == 1 {
			name = matches[0]
		}
		is := func(other string) bool { return other == name }
		left.Clusters, left.Stores = slices.DeleteFunc(left.Clusters, is), slices.DeleteFunc(left.Stores, is)
	}
	return left
}
