package cluster

import (
	"bytes"
	"net/netip"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/wetdock/wetdock/internal/plane/etcdobjects"
)

func TestOnlyTheLeakedAddressIsCleared(t *testing.T) {
	for name, c := range map[string]struct {
		network      string
		before, want []byte
		action       etcdobjects.Action
	}{
		"among its neighbours": {"10.96.0.0/16", []byte{0b111, 1}, []byte{0b101, 1}, etcdobjects.Update},
		"the highest bit":      {"10.96.0.0/16", []byte{0b10, 1}, []byte{1}, etcdobjects.Update},
		"not allocated":        {"10.96.0.0/16", []byte{0b101, 1}, []byte{0b101, 1}, etcdobjects.Keep},
		"another network":      {"10.97.0.0/16", []byte{0b111, 1}, []byte{0b111, 1}, etcdobjects.Keep},
		"node ports":           {"30000-32767", []byte{0b111, 1}, []byte{0b111, 1}, etcdobjects.Keep},
	} {
		r := &corev1.RangeAllocation{Range: c.network, Data: c.before}
		if got := clearAddress(r, netip.MustParseAddr("10.96.0.10")); got != c.action || !bytes.Equal(r.Data, c.want) {
			t.Errorf("%s: got action %d and %b", name, got, r.Data)
		}
	}
}
