package lbcmd

import (
	"testing"
)

func TestByteSize(t *testing.T) {
	for n, want := range map[int64]string{0: "0B", 999: "999B", 1000: "1.0kB", 2_500_000: "2.5MB", 3e15: "3000.0TB"} {
		if got := byteSize(n); got != want {
			t.Errorf("%d: got %s, want %s", n, got, want)
		}
	}
}
