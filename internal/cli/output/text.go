package output

import (
	"fmt"
	"regexp"
	"strings"
	"time"
	"unicode"

	"k8s.io/apimachinery/pkg/util/duration"
)

// Printable drops the characters that could control a terminal. Messages quote machines and pods, which are untrusted.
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

// OneLine makes text printable, and collapses its white space.
func OneLine(text string) string { return strings.Join(strings.Fields(Printable(text)), " ") }

// Count formats a number with its noun, such as "1 node" or "2 nodes".
func Count[N int | int32](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

// YesOrNo formats a boolean for a table.
func YesOrNo(yes bool) string {
	if yes {
		return "yes"
	}
	return "no"
}

// ShellQuote quotes a word for a POSIX shell, if it needs quotes.
func ShellQuote(word string) string {
	if regexp.MustCompile(`^[\w@%+=:,./-]+$`).MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}

// MinuteFormat is the layout of a time that is shown to the minute.
const MinuteFormat = "2006-01-02 15:04 MST"

// Age formats the time between since and now as kubectl does.
func Age(since, now time.Time) string { return duration.HumanDuration(max(now.Sub(since), 0)) }

// LocalTime formats t in the time zone of now. It includes the date unless that is today.
func LocalTime(t, now time.Time) string {
	t = t.In(now.Location())
	if t.Format(time.DateOnly) == now.Format(time.DateOnly) {
		return t.Format(time.TimeOnly)
	}
	return t.Format(time.DateTime)
}

// ShortDuration formats a duration without trailing zero units, such as 10m instead of 10m0s.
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
