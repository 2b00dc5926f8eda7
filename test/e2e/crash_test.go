//go:build e2e && linux

package e2e

import (
	"crypto/sha256"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	_ "github.com/wetdock/wetdock/internal/service" // It links in every package that declares a step.
	"github.com/wetdock/wetdock/internal/step"
)

var (
	whole = flag.Bool("whole", false, "crash at every step and kill for longer, not only for a sample")
	seed  = flag.String("seed", "wetdock", "any text; it picks the sample and the order of the kills")
)

func seeded(t *testing.T) *rand.Rand {
	t.Logf("the seed is %q", *seed)
	return rand.New(rand.NewChaCha8(sha256.Sum256([]byte(*seed))))
}

// crash is a moment at which to kill the service.
type crash struct {
	point  step.Point
	spare  int // how often the point is let by first
	misses int // journeys on which the service did not come there
}

func (c crash) String() string { return fmt.Sprintf("%s#%d", c.point, c.spare+1) }

// crashesOn has each point of a trail once. A sandbox's steps are for another sandbox each time, so all of those count.
func crashesOn(trail []step.Point) (all []crash) {
	seen := map[step.Point]int{}
	for _, p := range trail {
		if seen[p] == 0 || strings.HasPrefix(string(p), "sandbox.") {
			all = append(all, crash{point: p, spare: seen[p]})
		}
		seen[p]++
	}
	return all
}

// schedule hands out the crashes that are still to come, by phase.
type schedule struct {
	mu     sync.Mutex
	left   map[string][]crash
	sprung map[step.Point]int
}

// next takes one crash for each phase that has any left.
func (s *schedule) next() map[string]crash {
	s.mu.Lock()
	defer s.mu.Unlock()
	plan := map[string]crash{}
	for phase, left := range s.left {
		if len(left) > 0 {
			plan[phase], s.left[phase] = left[0], left[1:]
		}
	}
	return plan
}

// note gives a crash further chances if it was missed: in which phase a step falls can be a matter of timing.
func (s *schedule) note(t *testing.T, phase string, c crash, sprung bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if sprung {
		s.sprung[c.point]++
		t.Logf("%s: killed at %v", phase, c)
		return
	}
	t.Logf("%s: did not come to %v", phase, c)
	if c.misses++; c.misses < 3 {
		s.left[phase] = append(s.left[phase], c)
	}
}

func TestCrashAtEveryStep(t *testing.T) {
	t.Parallel()
	random, s := seeded(t), &schedule{left: map[string][]crash{}, sprung: map[step.Point]int{}}
	hosts := []*crashHost{newCrashHost(t)}

	// A journey with no crash shows which steps each phase takes.
	trails := hosts[0].journey(t, nil, nil)
	var passed []step.Point
	for _, phase := range phases {
		crashes := crashesOn(trails[phase.name])
		random.Shuffle(len(crashes), func(i, j int) { crashes[i], crashes[j] = crashes[j], crashes[i] })
		if !*whole {
			crashes = crashes[:min(2, len(crashes))]
		}
		s.left[phase.name], passed = crashes, append(passed, trails[phase.name]...)
	}
	for _, declared := range step.All() {
		if !slices.Contains(passed, declared.After()) {
			t.Errorf("no phase takes the step %v; add one that does", declared)
		}
	}

	if *whole {
		hosts = append(hosts, newCrashHost(t), newCrashHost(t))
	}
	var workers sync.WaitGroup
	for _, h := range hosts {
		workers.Go(func() {
			for plan := s.next(); len(plan) > 0 && !t.Failed(); plan = s.next() {
				t.Run("journey", func(t *testing.T) { h.journey(t, plan, s) })
			}
		})
	}
	workers.Wait()

	crashes := 0
	for _, declared := range step.All() {
		for _, point := range []step.Point{declared.Before(), declared.After()} {
			if crashes += s.sprung[point]; *whole && s.sprung[point] == 0 && !t.Failed() {
				defer t.Errorf("the service was never killed at %s", point)
			}
		}
	}
	if t.Logf("%d crashes, at %d of the %d points", crashes, len(s.sprung), 2*len(step.All())); crashes == 0 {
		t.Error("no trap has sprung")
	}
}
