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

// pushTime is how long a member may take to receive the programs that its image lacks.
const pushTime = 3 * time.Minute

func samePrograms(a, b plane.Description) bool {
	return slices.EqualFunc(a.Programs, b.Programs, supervise.Program.Equal)
}

func sameEtcd(a, b plane.Description) bool {
	return len(a.Programs) > 0 && a.Programs[0].Equal(b.Programs[0])
}

func (s sight) replacing() bool {
	return plane.Replacing(s.Programs) || len(slices.DeleteFunc(slices.Clone(s.Running), func(p supervise.Program) bool { return p.Name != plane.APIServer })) > 1
}

// describe says which description each member is to have now. Of those that serve, only one at a time restarts programs.
func describe(want plane.Description, seen []sight, orders map[int]member.Order) []plane.Description {
	busy := func(m int) bool {
		s := seen[m]
		return s.holdsData() && s.reached && (s.Serial != orders[m].Serial || s.replacing() || !s.Ready && s.HasData)
	}
	all, taken := make([]plane.Description, len(seen)), false
	for m, s := range seen {
		if all[m] = want; !s.stale || !s.serves() || s.replacing() {
			continue
		}
		wait := taken
		for other := range seen {
			// An etcd that restarts while another is down would leave no majority.
			needed := seen[other].holdsData() && !seen[other].serves() && !sameEtcd(orders[m].Description, want)
			wait = wait || other != m && (busy(other) || needed)
		}
		if taken = true; wait {
			all[m] = orders[m].Description.WithGatewayOf(want)
		}
	}
	return all
}

// order leaves out idle members as peers, since they may hold data from before a restore.
func (r roster) order(m int, d plane.Description, addresses map[int]string) member.Order {
	o := member.Order{Format: member.Format, Member: m, Role: r.Seats[m].Role, Cluster: r.Seats[m].Cluster, Description: d, Peers: map[int]string{}}
	if r.Mode == parked {
		o.Role = member.Idle
	}
	for other, s := range r.Seats {
		if other != m && s.Role != member.Idle {
			o.Peers[other] = addresses[other]
		}
	}
	return o
}

// instruct stores the orders that differ, and hands them to the members that were reached, whose sights it renews.
func (s *site) instruct(ctx context.Context, descriptions []plane.Description, seen []sight, pods map[int]*corev1.Pod) error {
	if err := s.address(ctx); err != nil {
		return err
	}
	for m, d := range descriptions {
		if err := s.store(ctx, s.roster.order(m, d, s.peers), seen[m].Ordered); err != nil {
			return err
		}
		if seen[m].seat = s.roster.Seats[m]; seen[m].reached {
			if err := s.deliver(ctx, s.member(s.id, pods[m]), s.orders[m], &seen[m].Report); err != nil {
				seen[m].Error = err.Error()
			}
		}
	}
	return nil
}

// store goes past heard, the serial of the member's latest order, which is ahead if the Secret was lost.
func (s *site) store(ctx context.Context, o member.Order, heard int64) error {
	last := s.orders[o.Member]
	o.Serial = last.Serial
	was, errWas := json.Marshal(last)
	text, err := json.Marshal(o)
	if err := errors.Join(err, errWas); err != nil || string(text) == string(was) && heard <= last.Serial {
		return err
	}
	o.Serial = max(last.Serial, heard) + 1
	if text, err = json.Marshal(o); err != nil {
		return err
	}
	meta := s.blueprint().meta(memberName(o.Member), "What a member runs, with the control plane's keys.")
	if err := s.apply(ctx, &corev1.Secret{ObjectMeta: meta, Data: map[string][]byte{member.OrderKey: text}}); err != nil {
		s.forget()
		return err
	}
	s.orders[o.Member] = o
	return nil
}

func (s *site) deliver(ctx context.Context, c member.Client, o member.Order, report *member.Report) error {
	if report.Ordered < o.Serial {
		soon, cancel := context.WithTimeout(ctx, 2*answerTime)
		defer cancel()
		answer, err := c.Order(soon, o)
		if err != nil {
			return fmt.Errorf("it does not take its order: %w", err)
		}
		*report = answer
	}
	ctx, cancel := context.WithTimeout(ctx, pushTime)
	defer cancel()
	return c.Push(ctx, s.Programs, report.Missing...)
}
