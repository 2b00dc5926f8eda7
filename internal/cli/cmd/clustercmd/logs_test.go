package clustercmd

import (
	"strings"
	"testing"
)

func TestLogsLoseControlCharactersOnATerminal(t *testing.T) {
	var out strings.Builder
	long := strings.Repeat("x", 100<<10)
	if _, err := copyPrintable(&out, strings.NewReader("a\x1b[2J\tb\r\n\u009b\u202e"+long)); err != nil || out.String() != "a[2J\tb\n"+long {
		t.Errorf("got %.40q, %v", out.String(), err)
	}
}
