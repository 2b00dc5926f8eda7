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
	burst = flag.Int("burst", 10, "crashes in each phase of a journey; 1 shows which of them causes a failure")
	seed  = flag.String("seed", "wetdock", "any text; it picks the sample and the order of the kills")
)

// sampledPhases is how many phases have crashes without -whole.
const sampledPhases = 4

func seededRand(t *testing.T) *rand.Rand {
	t.Logf("the seed is %q", *seed)
	return rand.New(rand.NewChaCha8(sha256.Sum256([]byte(*seed))))
}

// crashPlan holds the points at which to kill the service, by phase.
type crashPlan map[string][]crashpoint.Point

// crashSchedule hands out the remaining crashes.
type crashSchedule struct {
	mu        sync.Mutex
	left      crashPlan
	misses    map[string]int
	triggered map[crashpoint.Point]int
}

func (s *crashSchedule) next() crashPlan {
	s.mu.Lock()
	defer s.mu.Unlock()
	next := crashPlan{}
	for phase, left := range s.left {
		if n := min(*burst, len(left)); n > 0 {
			next[phase] = left[:n:n]
			s.left[phase] = left[n:]
		}
	}
	return next
}

// recordResults counts the triggered points, and schedules the missed ones again. After one crash, the next may have no
// step left to interrupt, and timing can decide in which phase a step runs.
func (s *crashSchedule) recordResults(t *testing.T, phase string, hit, missed []crashpoint.Point) {
	s.mu.Lock()
	defer s.mu.Unlock()
	t.Logf("%s: killed at %v; did not reach %v", phase, hit, missed)
	for _, p := range hit {
		s.triggered[p]++
	}
	for _, p := range missed {
		key := phase + string(p)
		s.misses[key]++
		if *whole && (s.misses[key] < 2 || s.misses[key] < 5 && s.triggered[p] == 0) {
			s.left[phase] = append(s.left[phase], p)
		}
	}
}

func TestCrashAtEveryStep(t *testing.T) {
	t.Parallel()
	random, s := seededRand(t), &crashSchedule{left: crashPlan{}, misses: map[string]int{}, triggered: map[crashpoint.Point]int{}}
	hosts := []*crashHost{newCrashHost(t)}

	// A journey with no crash shows which steps each phase takes.
	trails := hosts[0].journey(t, nil, nil)
	var passed []crashpoint.Point
	order := random.Perm(len(phases))
	for i, phase := range phases {
		crashes := slices.Compact(slices.Sorted(slices.Values(trails[phase.name])))
		random.Shuffle(len(crashes), func(i, j int) { crashes[i], crashes[j] = crashes[j], crashes[i] })
		if !*whole {
			crashes = crashes[:min(*burst/2+1, len(crashes))]
			if order[i] >= sampledPhases {
				crashes = nil
			}
		}
		s.left[phase.name] = crashes
		passed = append(passed, trails[phase.name]...)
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
	var neverTriggered []crashpoint.Point
	for _, declared := range crashpoint.All() {
		for _, point := range []crashpoint.Point{declared.Before(), declared.After()} {
			crashes += s.triggered[point]
			if s.triggered[point] == 0 {
				neverTriggered = append(neverTriggered, point)
			}
		}
	}
	if *whole && neverTriggered != nil {
		t.Errorf("the service was never killed at %v", neverTriggered)
	}
	t.Logf("%d crashes, at %d of the %d points", crashes, len(s.triggered), 2*len(crashpoint.All()))
	if crashes == 0 {
		t.Error("no crash point was triggered")
	}
}
