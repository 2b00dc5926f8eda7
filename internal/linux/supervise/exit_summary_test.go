package supervise

import (
	"strings"
	"testing"
)

func TestExitSummary(t *testing.T) {
	noise := strings.Repeat("I0101 all is well\n", 20)
	for name, c := range map[string]struct{ output, want string }{
		"nothing":             {"\n\r\n", ""},
		"the last lines":      {"a\nb\nc\nd", "b | c | d"},
		"above a stack trace": {"panic: oh no\n\ngoroutine 1:\n" + strings.Repeat("main.f()\n", 50), "panic: oh no"},
		"above a usage text":  {"Error: unknown flag: --x\n" + strings.Repeat("  --y  does y\n", 50), "Error: unknown flag: --x"},
		"etcd":                {`{"level":"fatal","msg":"disk"}` + "\n" + noise, `{"level":"fatal","msg":"disk"}`},
		"a late error":        {noise + "E0101 bind: in use\nI0101 bye\n", "E0101 bind: in use"},
		"not an old error":    {"E0101 long ago\n" + noise + "a\nb\nc\n", "a | b | c"},
		"control characters":  {"\x1b[31mred\x1b[0m\tand\x00\a\u202e \xff\r\n", "red and ?"},
		"a long line":         {"A" + strings.Repeat("é", 999) + "Z", "A" + strings.Repeat("é", 197) + "..." + strings.Repeat("é", 197) + "Z"},
	} {
		if got := exitSummary([]byte(c.output)); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
