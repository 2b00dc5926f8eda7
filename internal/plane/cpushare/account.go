// Package cpushare lowers the priority of a control plane that uses more than its share of the host's CPUs.
package cpushare

import "time"

const (
	// burst lets a control plane start, or serve a deployment, at full priority.
	burst = 5 * time.Second
	// forgiven bounds a debt by the time that it takes to pay, and so how long a busy host can starve a plane.
	forgiven = 500 * time.Millisecond
)

// Account is one control plane's use of the processors. Its zero value has spent nothing.
type Account struct{ spent time.Duration }

// Charge books what the plane has used in a span of time, and tells whether it should now give way to everyone else.
// Its share is a quarter of the host's processors.
func (a *Account) Charge(used, span time.Duration, processors int) (overdrawn bool) {
	share := func(d time.Duration) time.Duration { return d * time.Duration(processors) / 4 }
	a.spent = min(max(a.spent+used-share(span), 0), burst+share(forgiven))
	return a.spent > burst
}
