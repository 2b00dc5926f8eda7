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
	membershipFormat = 1
	membershipSecret = "roster"
	membershipKey    = "roster.json"
)

// membership holds the role of each member of a plane. It is saved before any member learns of a change.
type membership struct {
	Format  int          `json:"format"`
	Members []assignment `json:"seats"`
	Mode    mode         `json:"mode,omitempty"`
	// Staged is the member that holds the data of a restore. If DiscardPending is set, that data waits to be deleted.
	Staged         *int `json:"staged,omitempty"`
	DiscardPending bool `json:"spent,omitempty"`
}

type assignment struct {
	Role member.Role `json:"role"`
	// Cluster is copied to member.DesiredState.
	Cluster []int `json:"cluster,omitempty"`
}

// mode says how much of a plane runs.
type mode string

const (
	running mode = ""
	// parked has pods that run no programs, so that their data can be changed.
	parked  mode = "parked"
	stopped mode = "stopped"
)

func (s assignment) holdsData() bool { return s.Role == member.Serve || s.Role == member.Bootstrap }

// with returns the membership with another assignment for one member.
func (r membership) with(m int, s assignment) membership {
	r.Members = slices.Clone(r.Members)
	r.Members[m] = s
	return r
}

// grown returns the membership with an assignment for each wanted member. Only the first
// member of a plane that has never served may start empty.
func (r membership) grown(replicas int, initialized bool) membership {
	if len(r.Members) == 0 {
		r.Members = []assignment{{Role: member.Bootstrap}}
	}
	if initialized && r.Members[0].Role == member.Bootstrap {
		r = r.with(0, assignment{Role: member.Serve})
	}
	for len(r.Members) < replicas {
		r.Members = append(slices.Clip(r.Members), assignment{Role: member.Idle})
	}
	return r
}

// stored is what a plane's Secrets hold.
type stored struct {
	membership membership
	version    string // resource version of the membership's Secret; empty if there is none
	desired    map[int]member.DesiredState
}

func (s *planeState) load(ctx context.Context) error {
	var secrets corev1.SecretList
	if err := s.Client.List(ctx, &secrets, client.InNamespace(s.namespace), client.HasLabels{installation.PlaneLabel}); err != nil {
		return err
	}
	found := stored{desired: map[int]member.DesiredState{}}
	for i := range secrets.Items {
		secret := &secrets.Items[i]
		var desired member.DesiredState
		if secret.Name == membershipSecret {
			found.version = secret.ResourceVersion
			if json.Unmarshal(secret.Data[membershipKey], &found.membership) != nil || found.membership.Format != membershipFormat {
				return fmt.Errorf("the Secret %s/%s is damaged, or from a newer wetdock; put back a copy, or run that wetdock",
					s.namespace, membershipSecret)
			}
		} else if json.Unmarshal(secret.Data[member.SecretKey], &desired) == nil { // A damaged desired state is written again.
			found.desired[desired.Member] = desired
		}
	}
	if found.version == "" {
		found.membership = s.membership // The copy in memory is the best there is if someone has deleted the Secret.
	}
	s.stored = found
	return nil
}

// saveMembership writes the membership. It fails if someone else has written it since it was read.
func (s *planeState) saveMembership(ctx context.Context, r membership) error {
	r.Format = membershipFormat
	text, err := json.Marshal(r)
	if was, _ := json.Marshal(s.membership); err != nil || s.version != "" && string(text) == string(was) {
		return err
	}
	secret := &corev1.Secret{
		ObjectMeta: s.manifests().meta(membershipSecret, "Which members hold the cluster's data."),
		Data:       map[string][]byte{membershipKey: text}}
	secret.ResourceVersion = s.version
	if s.version == "" {
		err = s.Client.Create(ctx, secret)
	} else {
		err = s.Client.Update(ctx, secret)
	}
	if err != nil {
		s.invalidate() // The write may have happened.
		return err
	}
	s.workloadsSynced = s.workloadsSynced && r.Mode == s.membership.Mode && len(r.Members) == len(s.membership.Members)
	s.membership, s.version = r, secret.ResourceVersion
	return nil
}
