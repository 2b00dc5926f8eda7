//go:build linux

package pod

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/wetdock/wetdock/internal/linux/supervise"
	"github.com/wetdock/wetdock/internal/plane"
	"github.com/wetdock/wetdock/internal/plane/pod/member"
)

// pushTimeout is how long a member may take to receive the binaries that its image lacks.
const pushTimeout = 3 * time.Minute

func samePrograms(a, b plane.Description) bool {
	return slices.EqualFunc(a.Programs, b.Programs, supervise.Program.Equal)
}

func sameEtcd(a, b plane.Description) bool {
	return len(a.Programs) > 0 && a.Programs[0].Equal(b.Programs[0])
}

func (s observation) replacing() bool {
	servers := slices.DeleteFunc(slices.Clone(s.Running), func(p supervise.Program) bool { return p.Name != plane.APIServer })
	return plane.Replacing(s.Programs) || len(servers) > 1
}

// descriptionsFor returns the description that each member is to have now. Only one serving member at a time restarts programs.
func descriptionsFor(want plane.Description, observed []observation, desired map[int]member.DesiredState) []plane.Description {
	busy := func(m int) bool {
		s := observed[m]
		return s.holdsData() && s.reached && (s.Serial != desired[m].Serial || s.replacing() || !s.Ready && s.HasData)
	}
	all := make([]plane.Description, len(observed))
	restarting := false
	for m, s := range observed {
		all[m] = want
		if !s.stale || !s.serves() || s.replacing() {
			continue
		}
		wait := restarting
		for other := range observed {
			// An etcd that restarts while another is down would leave no majority.
			needed := observed[other].holdsData() && !observed[other].serves() && !sameEtcd(desired[m].Description, want)
			wait = wait || other != m && (busy(other) || needed)
		}
		restarting = true
		if wait {
			all[m] = desired[m].Description.WithGatewayOf(want)
		}
	}
	return all
}

// desiredState returns what member m is to run. Idle members are not among its peers, since they may hold data from before a restore.
func (r membership) desiredState(m int, d plane.Description, addresses map[int]string) member.DesiredState {
	o := member.DesiredState{
		Format: member.Format, Member: m, Role: r.Members[m].Role, Cluster: r.Members[m].Cluster,
		Description: d, Peers: map[int]string{},
	}
	if r.Mode == parked {
		o.Role = member.Idle
	}
	for other, s := range r.Members {
		if other != m && s.Role != member.Idle {
			o.Peers[other] = addresses[other]
		}
	}
	return o
}

// syncDesiredStates stores the desired states that have changed, sends them to the members that
// were reached, and updates the observations of those members.
func (s *planeState) syncDesiredStates(
	ctx context.Context, descriptions []plane.Description, observed []observation, pods map[int]*corev1.Pod,
) error {
	if err := s.ensureServices(ctx); err != nil {
		return err
	}
	for m, d := range descriptions {
		if err := s.storeDesiredState(ctx, s.membership.desiredState(m, d, s.peers), observed[m].Accepted); err != nil {
			return err
		}
		observed[m].assignment = s.membership.Members[m]
		if observed[m].reached {
			if err := s.sendDesiredState(ctx, s.memberClient(s.id, pods[m]), s.desired[m], &observed[m].Report); err != nil {
				observed[m].Error = err.Error()
			}
		}
	}
	return nil
}

// storeDesiredState writes o to the member's Secret if it has changed. The new serial exceeds accepted, the
// member's latest serial, which is ahead of the stored one if the Secret was lost.
func (s *planeState) storeDesiredState(ctx context.Context, o member.DesiredState, accepted int64) error {
	last := s.desired[o.Member]
	o.Serial = last.Serial
	was, errWas := json.Marshal(last)
	text, err := json.Marshal(o)
	if err := errors.Join(err, errWas); err != nil || string(text) == string(was) && accepted <= last.Serial {
		return err
	}
	o.Serial = max(last.Serial, accepted) + 1
	text, err = json.Marshal(o)
	if err != nil {
		return err
	}
	meta := s.manifests().meta(memberName(o.Member), "What a member runs, with the control plane's keys.")
	if err := s.apply(ctx, &corev1.Secret{ObjectMeta: meta, Data: map[string][]byte{member.SecretKey: text}}); err != nil {
		s.invalidate()
		return err
	}
	s.desired[o.Member] = o
	return nil
}

func (s *planeState) sendDesiredState(ctx context.Context, c member.Client, o member.DesiredState, report *member.Report) error {
	if report.Accepted < o.Serial {
		callCtx, cancel := context.WithTimeout(ctx, 2*reportTimeout)
		defer cancel()
		answer, err := c.Apply(callCtx, o)
		if err != nil {
			return fmt.Errorf("it does not accept its desired state: %w", err)
		}
		*report = answer
	}
	ctx, cancel := context.WithTimeout(ctx, pushTimeout)
	defer cancel()
	return c.Push(ctx, s.BinariesDir, report.Missing...)
}
