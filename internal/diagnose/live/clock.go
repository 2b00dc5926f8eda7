package live

import (
	"net/http"
	"strings"
	"sync/atomic"
	"time"
)

// clock follows the API server's time, by which the ages of objects must be judged.
type clock struct{ ahead atomic.Pointer[time.Duration] }

func (c *clock) heard() bool { return c.ahead.Load() != nil }

// skew is zero unless it is more than the Date header's whole seconds and a slow answer can explain.
func (c *clock) skew() time.Duration {
	if ahead := c.ahead.Load(); ahead != nil && ahead.Abs() > 2*time.Second {
		return *ahead
	}
	return 0
}

func (c *clock) listen(next http.RoundTripper) http.RoundTripper { return listener{c, next} }

type listener struct {
	clock *clock
	next  http.RoundTripper
}

func (l listener) WrappedRoundTripper() http.RoundTripper { return l.next }

func (l listener) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := l.next.RoundTrip(req)
	if err != nil || strings.Contains(req.URL.Path, "/proxy/") { // That would be a pod's clock.
		return resp, err
	}
	var ahead time.Duration
	if date, err := http.ParseTime(resp.Header.Get("Date")); err == nil {
		ahead = time.Until(date)
	}
	// Every delay makes the server seem behind, so the highest reading is the best.
	if known := l.clock.ahead.Load(); known == nil || ahead > *known {
		l.clock.ahead.Store(&ahead)
	}
	return resp, nil
}
