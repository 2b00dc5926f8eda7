//go:build linux

package pod

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/wetdock/wetdock/internal/installation"
	"github.com/wetdock/wetdock/internal/plane/pod/member"
)

const (
	rosterFormat = 1
	rosterSecret = "roster"
	rosterKey    = "roster.json"
)

// roster says what each member of a plane is to be. It is saved before any member hears of it.
type roster struct {
	Format int    `json:"format"`
	Seats  []seat `json:"seats"`
	Mode   mode   `json:"mode,omitempty"`
	// Staged is the member that holds the data of a restore. Once that is Spent, it waits to be deleted.
	Staged *int `json:"staged,omitempty"`
	Spent  bool `json:"spent,omitempty"`
}

type seat struct {
	Role member.Role `json:"role"`
	// Cluster is member.Order's.
	Cluster []int `json:"cluster,omitempty"`
}

// mode says how much of a plane runs.
type mode string

const (
	running mode = ""
	// parked has pods that run no programs, so that their data can be worked on.
	parked  mode = "parked"
	stopped mode = "stopped"
)

func (s seat) holdsData() bool { return s.Role == member.Serve || s.Role == member.Found }

// with returns the roster with another seat for one member.
func (r roster) with(m int, s seat) roster {
	r.Seats = slices.Clone(r.Seats)
	r.Seats[m] = s
	return r
}

// grown has a seat for each wanted member. Only the first of a plane that has never served may start empty.
func (r roster) grown(replicas int, founded bool) roster {
	if len(r.Seats) == 0 {
		r.Seats = []seat{{Role: member.Found}}
	}
	if founded && r.Seats[0].Role == member.Found {
		r = r.with(0, seat{Role: member.Serve})
	}
	for len(r.Seats) < replicas {
		r.Seats = append(slices.Clip(r.Seats), seat{Role: member.Idle})
	}
	return r
}

// stored is what a plane's Secrets hold.
type stored struct {
	roster  roster
	version string // of the roster's Secret; empty if there is none
	orders  map[int]member.Order
}

func (s *site) load(ctx context.Context) error {
	var secrets corev1.SecretList
	if err := s.Client.List(ctx, &secrets, client.InNamespace(s.namespace), client.HasLabels{installation.PlaneLabel}); err != nil {
		return err
	}
	found := stored{orders: map[int]member.Order{}}
	for i := range secrets.Items {
		secret := &secrets.Items[i]
		var order member.Order
		if secret.Name == rosterSecret {
			if found.version = secret.ResourceVersion; json.Unmarshal(secret.Data[rosterKey], &found.roster) != nil || found.roster.Format != rosterFormat {
				return fmt.Errorf("the Secret %s/%s is damaged, or from a newer wetdock; put back a copy, or run that wetdock", s.namespace, rosterSecret)
			}
		} else if json.Unmarshal(secret.Data[member.OrderKey], &order) == nil { // A damaged order is written anew.
			found.orders[order.Member] = order
		}
	}
	if found.version == "" {
		found.roster = s.roster // It is the best there is if someone has deleted the Secret.
	}
	s.stored = found
	return nil
}

// save writes the roster, unless someone else has since it was read.
func (s *site) save(ctx context.Context, r roster) error {
	r.Format = rosterFormat
	text, err := json.Marshal(r)
	if was, _ := json.Marshal(s.roster); err != nil || s.version != "" && string(text) == string(was) {
		return err
	}
	secret := &corev1.Secret{ObjectMeta: s.blueprint().meta(rosterSecret, "Which members hold the cluster's data."), Data: map[string][]byte{rosterKey: text}}
	if secret.ResourceVersion = s.version; s.version == "" {
		err = s.Client.Create(ctx, secret)
	} else {
		err = s.Client.Update(ctx, secret)
	}
	if err != nil {
		s.forget() // The write may have happened.
		return err
	}
	s.placed = s.placed && r.Mode == s.roster.Mode && len(r.Seats) == len(s.roster.Seats)
	s.roster, s.version = r, secret.ResourceVersion
	return nil
}
