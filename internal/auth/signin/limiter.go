package signin

import (
	"net/netip"
	"sync"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/utils/lru"
)

// An address may fail failureBurst times at once, and then once in each FailurePeriod.
const (
	failureBurst  = 10
	FailurePeriod = 6 * time.Second
	maxAddresses  = 10000
)

// Limiter counts failed sign-ins by address. Its zero value is ready for use.
type Limiter struct {
	mu      sync.Mutex
	buckets *lru.Cache
}

// Blocked reports whether an address, given as host:port, has failed too often.
func (l *Limiter) Blocked(address string, now time.Time) bool {
	return l.bucket(address).TokensAt(now) < 1
}

// Fail counts one failure.
func (l *Limiter) Fail(address string, now time.Time) { l.bucket(address).AllowN(now, 1) }

func (l *Limiter) bucket(address string) *rate.Limiter {
	from, _ := netip.ParseAddrPort(address) // All unparsable addresses share one bucket.
	key := netip.PrefixFrom(from.Addr().Unmap(), 32)
	if key.Addr().Is6() {
		key, _ = from.Addr().Prefix(64) // One customer has at least a /64.
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.buckets == nil {
		l.buckets = lru.New(maxAddresses)
	}
	bucket, ok := l.buckets.Get(key)
	if !ok {
		bucket = rate.NewLimiter(rate.Every(FailurePeriod), failureBurst)
		l.buckets.Add(key, bucket)
	}
	return bucket.(*rate.Limiter)
}
