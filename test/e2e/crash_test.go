//go:build e2e && linux

package e2e

import (
	"crypto/sha256"
	"flag"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"github.com/wetdock/wetdock/internal/base/crashpoint"
	_ "github.com/wetdock/wetdock/internal/service" // It links in every package that declares a step.
)

var (
	whole = flag.Bool("whole", false, "crash at every step and kill for longer, not only for a sample")
	burst = flag.Int("burst", 10, "crashes in each phase of a journey; 1 tells which of them is at fault")
	seed  = flag.String("seed", "wetdock", "any text; it picks the sample and the order of the kills")
)

// sampledPhases is how many phases have crashes without -whole.
const sampledPhases = 4

func seeded(t *testing.T) *rand.Rand {
	t.Logf("the seed is %q", *seed)
	return rand.New(rand.NewChaCha8(sha256.Sum256([]byte(*seed))))
}

// plan holds the points at which to kill the service, by phase.
type plan map[string][]crashpoint.Point

// schedule hands out the crashes that are still to come.
type schedule struct {
	mu     sync.Mutex
	left   plan
	misses map[string]int
	sprung map[crashpoint.Point]int
}

func (s *schedule) next() plan {
	s.mu.Lock()
	defer s.mu.Unlock()
	next := plan{}
	for phase, left := range s.left {
		if n := min(*burst, len(left)); n > 0 {
			next[phase], s.left[phase] = left[:n:n], left[n:]
		}
	}
	return next
}

// note gives missed points further chances. After one crash, the next may have no step left to interrupt,
// and in which phase a step falls can be a matter of timing.
func (s *schedule) note(t *testing.T, phase string, sprung, missed []crashpoint.Point) {
	s.mu.Lock()
	defer s.mu.Unlock()
	t.Logf("%s: killed at %v; did not come to %v", phase, sprung, missed)
	for _, p := range sprung {
		s.sprung[p]++
	}
	for _, p := range missed {
		key := phase + string(p)
		if s.misses[key]++; *whole && (s.misses[key] < 2 || s.misses[key] < 5 && s.sprung[p] == 0) {
			s.left[phase] = append(s.left[phase], p)
		}
	}
}

func TestCrashAtEveryStep(t *testing.T) {
	t.Parallel()
	random, s := seeded(t), &schedule{left: plan{}, misses: map[string]int{}, sprung: map[crashpoint.Point]int{}}
	hosts := []*crashHost{newCrashHost(t)}

	// A journey with no crash shows which steps each phase takes.
	trails := hosts[0].journey(t, nil, nil)
	var passed []crashpoint.Point
	order := random.Perm(len(phases))
	for i, phase := range phases {
		crashes := slices.Compact(slices.Sorted(slices.Values(trails[phase.name])))
		random.Shuffle(len(crashes), func(i, j int) { crashes[i], crashes[j] = crashes[j], crashes[i] })
		if !*whole {
			if crashes = crashes[:min(*burst/2+1, len(crashes))]; order[i] >= sampledPhases {
				crashes = nil
			}
		}
		s.left[phase.name], passed = crashes, append(passed, trails[phase.name]...)
	}
	for _, declared := range crashpoint.All() {
		if !slices.Contains(passed, declared.After()) {
			t.Errorf("no phase takes the step %v; add one that does", declared)
		}
	}

	if *whole {
		hosts = append(hosts, newCrashHost(t))
	}
	var workers sync.WaitGroup
	for _, h := range hosts {
		workers.Go(func() {
			for next := s.next(); len(next) > 0 && !t.Failed(); next = s.next() {
				t.Run("journey", func(t *testing.T) { h.journey(t, next, s) })
			}
		})
	}
	workers.Wait()

	crashes := 0
	var spared []crashpoint.Point
	for _, declared := range crashpoint.All() {
		for _, point := range []crashpoint.Point{declared.Before(), declared.After()} {
			if crashes += s.sprung[point]; s.sprung[point] == 0 {
				spared = append(spared, point)
			}
		}
	}
	if *whole && spared != nil {
		t.Errorf("the service was never killed at %v", spared)
	}
	if t.Logf("%d crashes, at %d of the %d points", crashes, len(s.sprung), 2*len(crashpoint.All())); crashes == 0 {
		t.Error("no trap has sprung")
	}
}
