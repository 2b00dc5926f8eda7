//go:build linux

package daemon

import (
	"fmt"
	"strings"
	"testing"

	"github.com/wetdock/wetdock/internal/linux/nstest"
)

func TestAnEdgeDoesNotStartWithoutXFRM(t *testing.T) {
	t.Setenv("NODE_NAME", "a")
	err := nstest.WithoutXFRM(t, func() error { return Main(t.Context(), nil) })
	if !strings.Contains(fmt.Sprint(err), "install the running kernel's modules (xfrm_user)") {
		t.Errorf("got %v", err)
	}
}
