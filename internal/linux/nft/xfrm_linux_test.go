package nft

import (
	"errors"
	"testing"

	"github.com/wetdock/wetdock/internal/linux/nstest"
)

func TestMain(m *testing.M) { nstest.Main(m) }

func TestNoTableCountsAsLoadedWithoutItsFailsafe(t *testing.T) {
	failsafe := Failsafe{Bit: ForwardingBit, Forward: []Selector{{}}}
	if err := nstest.WithoutXFRM(t, func() error { return failsafe.Arm("test") }); !errors.Is(err, errNoXFRM) {
		t.Errorf("arming without xfrm_user: %v", err)
	}
	if err := nstest.WithoutXFRM(t, func() error { return Failsafe{}.Arm("test") }); err != nil {
		t.Errorf("such a machine must still be able to leave: %v", err)
	}
	if err := errors.Join(CanArm(), failsafe.Arm("test")); err != nil {
		t.Errorf("with xfrm_user: %v", err)
	}
}
