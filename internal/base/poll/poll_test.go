package poll

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

func TestUntil(t *testing.T) {
	first, later := errors.New("first"), errors.New("later")
	for name, c := range map[string]struct {
		results   []error // The last one repeats.
		timeout   time.Duration
		cancelled bool
		want      error
		calls     int
	}{
		"a late success":      {[]error{first, later, nil}, NoTimeout, false, nil, 3},
		"a timeout":           {[]error{first, later}, 2500 * time.Millisecond, false, later, 3},
		"a final error":       {[]error{first, Final(later)}, NoTimeout, false, later, 2},
		"a final success":     {[]error{Final(nil)}, NoTimeout, false, nil, 1},
		"a cancelled context": {[]error{first}, NoTimeout, true, first, 1},
	} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			if c.cancelled {
				cancel()
			}
			calls := 0
			err := Until(ctx, time.Second, c.timeout, func() error {
				calls++
				return c.results[min(calls, len(c.results))-1]
			})
			if !errors.Is(err, c.want) || calls != c.calls {
				t.Errorf("%s: %v after %d calls, want %v after %d", name, err, calls, c.want, c.calls)
			}
		})
	}
}
