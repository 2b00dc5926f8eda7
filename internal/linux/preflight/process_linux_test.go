package preflight

import (
	"strings"
	"testing"

	"github.com/wetdock/wetdock/internal/linux/netns"
	"github.com/wetdock/wetdock/internal/linux/nstest"
)

func TestPrepareProcessBringsLoopbackUp(t *testing.T) {
	host := nstest.NewHost(t)
	host.Run("ip link set lo down")
	if err := netns.Do(host.Path(), PrepareProcess); err != nil {
		t.Fatal(err)
	}
	if state := host.Run("ip link show lo"); !strings.Contains(state, ",UP") {
		t.Errorf("loopback is %s", state)
	}
}
