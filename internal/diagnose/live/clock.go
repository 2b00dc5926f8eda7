package live

import (
	"net/http"
	"strings"
	"sync/atomic"
	"time"
)

// clock tracks the API server's time, against which the ages of objects must be measured.
type clock struct{ ahead atomic.Pointer[time.Duration] }

func (c *clock) hasReading() bool { return c.ahead.Load() != nil }

// skew returns how far the server is ahead. It is zero if the Date header's whole seconds and a slow response can explain that.
func (c *clock) skew() time.Duration {
	if ahead := c.ahead.Load(); ahead != nil && ahead.Abs() > 2*time.Second {
		return *ahead
	}
	return 0
}

func (c *clock) wrapTransport(next http.RoundTripper) http.RoundTripper {
	return clockTransport{c, next}
}

type clockTransport struct {
	clock *clock
	next  http.RoundTripper
}

func (l clockTransport) WrappedRoundTripper() http.RoundTripper { return l.next }

func (l clockTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := l.next.RoundTrip(req)
	if err != nil || strings.Contains(req.URL.Path, "/proxy/") { // The Date header would come from a pod.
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
