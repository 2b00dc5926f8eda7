package validate

import (
	"fmt"
	"strings"
	"testing"
)

func TestSourceRanges(t *testing.T) {
	var many []string
	for i := range maxSourceRanges + 1 {
		many = append(many, fmt.Sprint("192.0.2.", i))
	}
	for flag, want := range map[string]string{
		"192.0.2.0/24, 198.51.100.7,192.0.2.0/24": "[192.0.2.0/24 198.51.100.7/32] <nil>",
		"2001:DB8::/32,::ffff:192.0.2.1":          "[2001:db8::/32 192.0.2.1/32] <nil>",
		"192.0.2.5/24":                            "write 192.0.2.0/24 for the range, or 192.0.2.5 for the address",
		"office":                                  `"office" is not a range`,
		"192.0.2.0/24,":                           `"" is not a range`,
		strings.Join(many, ","):                   "at most 64",
	} {
		if got := fmt.Sprintln(SourceRanges("from", strings.Split(flag, ","))); !strings.Contains(got, want) {
			t.Errorf("%s gives %s, want %s", flag, got, want)
		}
	}
}
