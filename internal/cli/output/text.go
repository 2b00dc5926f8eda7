package output

import (
	"fmt"
	"regexp"
	"strings"
	"time"
	"unicode"

	"k8s.io/apimachinery/pkg/util/duration"
)

// Printable drops what could steer a terminal. Messages quote machines and pods, which nobody vouches for.
func Printable(text string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case r == '\n' || r == '\t':
			return r
		case unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r):
			return -1
		}
		return r
	}, text)
}

func OneLine(text string) string { return strings.Join(strings.Fields(Printable(text)), " ") }

func Count[N int | int32](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

func YesOrNo(yes bool) string {
	if yes {
		return "yes"
	}
	return "no"
}

func ShellQuote(word string) string {
	if regexp.MustCompile(`^[\w@%+=:,./-]+$`).MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}

// MinuteFormat is the layout of a time that is shown to the minute.
const MinuteFormat = "2006-01-02 15:04 MST"

func Age(since, now time.Time) string { return duration.HumanDuration(max(now.Sub(since), 0)) }

// Clock writes a moment in now's zone, with its date unless that is today's.
func Clock(t, now time.Time) string {
	if t = t.In(now.Location()); t.Format(time.DateOnly) == now.Format(time.DateOnly) {
		return t.Format(time.TimeOnly)
	}
	return t.Format(time.DateTime)
}

// ShortDuration writes 10m where Duration.String writes 10m0s.
func ShortDuration(d time.Duration) string {
	text := d.String()
	if strings.HasSuffix(text, "m0s") {
		text = strings.TrimSuffix(text, "0s")
	}
	if strings.HasSuffix(text, "h0m") {
		text = strings.TrimSuffix(text, "0m")
	}
	return text
}
