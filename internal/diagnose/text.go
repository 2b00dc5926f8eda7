package diagnose

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// Limits on text, in characters.
const (
	maxLine    = 300
	maxMessage = 500
	maxRemedy  = 1000
)

var (
	escapeSequence = regexp.MustCompile(`\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b]*(\x07|\x1b\\)`)
	urlPassword    = regexp.MustCompile(`(://[^/:@\s]*:)[^/@\s]+@`)
	namedPassword  = regexp.MustCompile(`(?i)((?:password|passwd|secret|token|api_?key)=|bearer )[^\s&;,]+`)
)

// sanitize turns text from logs, Events and annotations into one line that is safe for a terminal.
func sanitize(text string, limit int) string {
	if strings.Contains(text, "\x1b") {
		text = escapeSequence.ReplaceAllString(text, "")
	}
	text = strings.Map(func(r rune) rune {
		if !unicode.IsSpace(r) && (unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)) {
			return -1
		}
		return r
	}, text)
	text = strings.Join(strings.Fields(text), " ")
	if runes := []rune(text); len(runes) > limit {
		// Chains of errors have the cause at their end.
		return string(runes[:limit/2]) + "…" + string(runes[len(runes)-limit/2+1:])
	}
	return text
}

// Mask replaces a secret in text.
const Mask = "***"

// maskPasswords hides what looks like a password, for the Secrets that cannot be read.
func maskPasswords(text string) string {
	return namedPassword.ReplaceAllString(urlPassword.ReplaceAllString(text, "${1}"+Mask+"@"), "${1}"+Mask)
}

func count[N int | int32](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

func atMost(n int, lines []string) []string {
	if len(lines) <= n {
		return lines
	}
	return append(slices.Clip(lines[:n-1]), fmt.Sprintf("and %d more", len(lines)-n+1))
}

// joinFirstFew joins the first few items, and counts the others.
func joinFirstFew(items []string) string {
	if len(items) == 0 {
		return "none"
	}
	return strings.Join(atMost(5, items), ", ")
}

func distinct(items []string) []string { return slices.Compact(slices.Sorted(slices.Values(items))) }

func each[T any](items []T, text func(T) string) []string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = text(item)
	}
	return texts
}

func filter[T any](items []T, keep func(T) bool) (kept []T) {
	for _, item := range items {
		if keep(item) {
			kept = append(kept, item)
		}
	}
	return kept
}

func find[T any](items []T, match func(T) bool) (found T, ok bool) {
	if i := slices.IndexFunc(items, match); i >= 0 {
		return items[i], true
	}
	return found, false
}

func containsAny(text string, parts ...string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(text, part) })
}

// sentence joins the parts that are not empty with colons.
func sentence(parts ...string) string {
	return strings.Join(filter(parts, func(part string) bool { return part != "" }), ": ")
}

var plainWord = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

// ShellWord quotes text where a shell would not take it as one word.
func ShellWord(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

// command returns a kubectl command line for a namespace, which may be empty.
func (d *diagnosis) command(namespace, format string, args ...any) string {
	text := d.kubectl
	if namespace != "" {
		text += " -n " + namespace
	}
	return text + " " + fmt.Sprintf(format, args...)
}
