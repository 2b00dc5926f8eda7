package pki

import (
	"crypto/tls"
	"sync"
	"time"
)

// Renewing returns a source of a certificate that lives in memory and renews itself.
// The CA follows it in the chain, where a machine that has only a token's pin finds it.
func (a Authority) Renewing(leaf Leaf) func() (*tls.Certificate, error) {
	var (
		mu      sync.Mutex
		pem     string
		current tls.Certificate
	)
	return func() (*tls.Certificate, error) {
		mu.Lock()
		defer mu.Unlock()
		if Due(pem, time.Now()) {
			pair, err := a.Issue(leaf, time.Now())
			if err != nil {
				return nil, err
			}
			pair.Cert += a[0].Cert
			if current, err = pair.TLS(); err != nil {
				return nil, err
			}
			pem = pair.Cert
		}
		return new(current), nil
	}
}
