package live

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/wetdock/wetdock/internal/diagnose"
)

const (
	connectTimeout  = 3 * time.Second
	questionTimeout = 5 * time.Second
	// staleAfter is how long an expired answer is still returned while it is refreshed.
	staleAfter = 15 * time.Second
	// maxRefreshFailures is how many refreshes must fail before an answer is dropped.
	maxRefreshFailures = 3

	// A single diagnosis opens at most maxConnections connections and reads at most maxLogs logs. It
	// starts no more of either after maxTimeouts timeouts.
	maxConnections = 256
	maxTimeouts    = 8
	maxLogs        = 100
)

var errBudgetExhausted = errors.New("one diagnosis opens only a limited number of connections; name the object, or its namespace")

// answer is the cached result of one question. The Source's mutex guards it.
type answer struct {
	result
	first, at, used time.Time
	asking          bool
	failures        int
}

type result struct {
	diagnose.Answer
	err     error
	secrets []string // values that must never be shown
}

// budget keeps a single diagnosis of a large cluster short.
type budget struct{ connections, timeouts, logs int }

// Ask returns the last answer, and refreshes it in the background when it may have changed.
func (s *Source) Ask(q diagnose.Question) (diagnose.Answer, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	a := s.answers[q]
	if a == nil {
		a = &answer{first: now, result: result{err: diagnose.ErrPending}}
		s.answers[q] = a
	}
	a.used = now
	ttl := a.ttl(q, now)
	if !a.asking && (a.at.IsZero() || !s.Once && ttl > 0 && now.Sub(a.at) > ttl) {
		if now.Sub(a.at) > ttl+staleAfter {
			a.result = result{err: diagnose.ErrPending}
		}
		a.asking = true
		s.wg.Go(func() { s.refresh(a, q) })
	}
	return a.Answer, a.err
}

// ttl returns how long an answer stays valid, or zero if it never expires.
func (a *answer) ttl(q diagnose.Question, now time.Time) time.Duration {
	switch {
	case errors.Is(a.err, diagnose.ErrForbidden):
		return 0
	case a.err != nil:
		return 10 * time.Second
	case a.Refused != "" && q.Topic == diagnose.Connect:
		// The interval grows, so that a starting program is noticed at once, and a port that stays closed costs little.
		return min(100*time.Millisecond+now.Sub(a.first)/200, 5*time.Second)
	case a.Refused != "", q.Topic == diagnose.Log && q.Version == "":
		return 3 * time.Second
	case (q.Topic == diagnose.Log || q.Topic == diagnose.PreviousLog) && len(a.Lines) == 0 && now.Sub(a.first) < 10*time.Second:
		return time.Second // The runtime may not have written it yet.
	}
	return 0
}

func (s *Source) refresh(a *answer, q diagnose.Question) {
	r := result{err: errBudgetExhausted}
	select {
	case s.slots <- struct{}{}:
		if s.spendBudget(q) {
			r = s.fetch(q)
		}
		<-s.slots
	case <-s.ctx.Done():
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if errors.Is(r.err, diagnose.ErrTimeout) {
		s.budget.timeouts++
	}
	a.at = time.Now()
	a.asking = false
	a.failures++
	if r.err == nil {
		a.failures = 0
	}
	// One slow response must not turn a port that is known to be closed into an unchecked one.
	if (r.err == nil || a.err != nil || a.failures >= maxRefreshFailures) && !reflect.DeepEqual(a.result, r) {
		a.result = r
		s.notify()
	}
}

func (s *Source) spendBudget(q diagnose.Question) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch b := &s.budget; {
	case !s.Once, q.Topic == diagnose.Keys, q.Topic == diagnose.Manifest, q.Topic == diagnose.Kubelet:
		return true
	case q.Topic == diagnose.Log, q.Topic == diagnose.PreviousLog:
		b.logs++
		return b.logs <= maxLogs && b.timeouts < maxTimeouts
	default:
		b.connections++
		return b.connections <= maxConnections && b.timeouts < maxTimeouts
	}
}

func (s *Source) fetch(q diagnose.Question) (r result) {
	timeout := questionTimeout
	if q.Topic == diagnose.Connect {
		timeout = connectTimeout
	}
	ctx, cancel := context.WithTimeout(s.ctx, timeout)
	defer cancel()
	switch q.Topic {
	case diagnose.Connect:
		r.Refused, r.err = s.connect(ctx, q)
	case diagnose.ConnectLoopback:
		r.Refused, r.err = s.connectLoopback(ctx, q)
	case diagnose.Kubelet:
		r.Refused, r.err = s.kubelet(ctx, q)
	case diagnose.Log, diagnose.PreviousLog:
		r.Lines, r.Written, r.err = s.log(ctx, q)
	case diagnose.Keys:
		r.Keys, r.secrets, r.err = s.keys(ctx, q.Object)
	case diagnose.Manifest:
		r.Objects, r.err = s.release(ctx, q.Object)
	}
	if r.err != nil && ctx.Err() != nil {
		r.err = fmt.Errorf("%w (%s)", diagnose.ErrTimeout, timeout)
	}
	return r
}

// Mask hides every value of the Secrets that were read.
func (s *Source) Mask(text string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	var found []string
	for _, a := range s.answers {
		for _, value := range a.secrets {
			if strings.Contains(text, value) {
				found = append(found, value)
			}
		}
	}
	// One value may be part of another.
	slices.SortFunc(found, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	for _, value := range found {
		text = strings.ReplaceAll(text, value, diagnose.Mask)
	}
	return text
}
