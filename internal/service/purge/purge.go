// Package purge decides what the removal of a whole service may not destroy unless the order names it.
package purge

import (
	"encoding/json"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/wire/userapi"
)

// SettingsSecret is the Secret of the system namespace that holds the backups' stores and key.
const SettingsSecret = "backups"

// Losses are what --yes alone does not confirm.
type Losses struct {
	// Clusters are protected from deletion. One outside the project default is named PROJECT/NAME.
	Clusters []string `json:"clusters,omitempty"`
	// Stores hold backups that outlast the service, and of whose key nobody has taken a copy.
	Stores []string `json:"stores,omitempty"`
}

// Find works out the losses. settings is the SettingsSecret, or empty if there is none.
func Find(clusters []v1.Cluster, backups []v1.Backup, settings *corev1.Secret) (l Losses) {
	for i := range clusters {
		if c := &clusters[i]; c.Spec.DeletionProtection {
			l.Clusters = append(l.Clusters, spelled(c.Namespace+"/"+c.Name))
		}
	}
	var s struct {
		Stores   []userapi.BackupStore `json:"stores"`
		KeyTaken bool                  `json:"keyTaken"`
	}
	_ = json.Unmarshal(settings.Data["settings.json"], &s) // A service that has none has made no backup.
	for _, store := range s.Stores {
		holds := func(b v1.Backup) bool { return b.Status.Store == store.ID() }
		if !s.KeyTaken && store.Location != "" && slices.ContainsFunc(backups, holds) {
			l.Stores = append(l.Stores, spelled(store.Location))
		}
	}
	slices.Sort(l.Clusters)
	return l
}

func spelled(name string) string {
	return strings.TrimPrefix(strings.TrimRight(name, "/"), v1.DefaultProject+"/")
}

// Names lists what --including must name.
func (l Losses) Names() []string { return slices.Concat(l.Clusters, l.Stores) }

// Without returns the losses that the names do not confirm. A cluster's project may be left out if no other protected one has its name.
func (l Losses) Without(names []string) Losses {
	left := Losses{slices.Clone(l.Clusters), slices.Clone(l.Stores)}
	for _, given := range names {
		name := spelled(given)
		namesakes := slices.DeleteFunc(slices.Clone(l.Clusters), func(c string) bool { return c != given && !strings.HasSuffix(c, "/"+given) })
		if len(namesakes) == 1 {
			name = namesakes[0]
		}
		is := func(other string) bool { return other == name }
		left.Clusters, left.Stores = slices.DeleteFunc(left.Clusters, is), slices.DeleteFunc(left.Stores, is)
	}
	return left
}
