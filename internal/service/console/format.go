//go:build linux

package console

import (
	"fmt"
	"regexp"
	"strings"
	"time"
	"unicode"

	"github.com/dustin/go-humanize"
	"k8s.io/apimachinery/pkg/util/duration"
)

func ago(t time.Time) string {
	switch d := time.Since(t); {
	case d.Abs() < time.Minute:
		return "just now"
	case d < 0:
		return "in " + duration.ShortHumanDuration(-d+time.Second)
	default:
		return duration.ShortHumanDuration(d) + " ago"
	}
}

func took(from, to time.Time) string { return duration.HumanDuration(max(to.Sub(from), 0)) }

func stamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }

func size(bytes int64) string { return humanize.IBytes(uint64(max(bytes, 0))) }

func latency(d time.Duration) string {
	if d < 10*time.Millisecond {
		return fmt.Sprintf("%.1f ms", d.Seconds()*1000)
	}
	return fmt.Sprint(d.Milliseconds(), " ms")
}

// count formats a number of any integer type with its noun.
func count(n any, noun string) string {
	if fmt.Sprint(n) != "1" {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}

// advice is a remedy, with its trailing command set apart.
type advice struct{ Text, Command string }

func adviceOf(remedy string) advice {
	found := regexp.MustCompile(`^(|.*: )((?:kubectl|wetdock|helm) .*[^.])$`).FindStringSubmatch(remedy)
	if found == nil {
		return advice{Text: remedy}
	}
	return advice{found[1], found[2]}
}

// sentence capitalizes a message, unless its first word may be a name or a command.
func sentence(text string) string {
	first, _, _ := strings.Cut(text, " ")
	plain := first != "" && !strings.ContainsFunc(first, func(r rune) bool { return r > unicode.MaxASCII || !unicode.IsLower(r) })
	if !plain || first == "kubectl" || first == "wetdock" || first == "etcd" || first == "helm" {
		return text
	}
	return strings.ToUpper(text[:1]) + text[1:]
}
