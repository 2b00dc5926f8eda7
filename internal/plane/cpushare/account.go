// Package cpushare lowers the priority of a control plane that uses more than its share of the host's CPUs.
package cpushare

import "time"

const (
	// burst lets a control plane start, or serve a deployment, at full priority.
	burst = 5 * time.Second
	// maxDebt bounds how long a plane keeps the lowest priority after its load has dropped, and so how long a busy host can starve it.
	maxDebt = 500 * time.Millisecond
)

// Account is one control plane's use of the CPUs. Its zero value has spent nothing.
type Account struct{ spent time.Duration }

// Charge adds what the plane has used in a span of time, and reports whether it should now get the lowest priority.
// Its share is a quarter of the host's CPUs.
func (a *Account) Charge(used, span time.Duration, cpus int) (overdrawn bool) {
	share := func(d time.Duration) time.Duration { return d * time.Duration(cpus) / 4 }
	a.spent = min(max(a.spent+used-share(span), 0), burst+share(maxDebt))
	return a.spent > burst
}
