package hedge

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestFirst(t *testing.T) {
	try := func(ctx context.Context, candidate string, next func()) (string, error) {
		switch candidate {
		case "fails":
			return "", errors.New(candidate)
		case "skips":
			next()
			fallthrough
		case "hangs":
			<-ctx.Done()
			return "late", nil
		}
		return candidate, nil
	}
	for _, c := range []struct {
		candidates, want    string
		took                time.Duration
		failures, discarded int
	}{
		{"works other", "works", 0, 0, 0},
		{"fails works", "works", 0, 0, 0},
		{"hangs hangs works", "works", 2 * time.Second, 0, 2},
		{"skips works", "works", 0, 0, 1},
		{"fails fails", "", 0, 2, 0},
	} {
		synctest.Test(t, func(t *testing.T) {
			began, discarded := time.Now(), make(chan string, 3)
			got, failures := First(t.Context(), strings.Fields(c.candidates), time.Second, try, func(s string) { discarded <- s })
			if got != c.want || time.Since(began) != c.took || len(failures) != c.failures || len(discarded) != c.discarded {
				t.Errorf("%s: %q after %v, with %v, and %d discarded", c.candidates, got, time.Since(began), failures, len(discarded))
			}
		})
	}
}
