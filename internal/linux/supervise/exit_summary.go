package supervise

import (
	"regexp"
	"slices"
	"strings"
	"unicode"
)

const summaryLimit = 400 // characters

var (
	colours = regexp.MustCompile(`\x1b\[[0-9;]*[A-Za-z]`)
	// How the Go runtime, cobra, klog, zap and logrus announce an exit.
	fatalLine = regexp.MustCompile(`^(panic: |fatal error: |Error: |F\d{4} )|"command failed"|level"?[=:]"?(fatal|panic)`)
	errorLine = regexp.MustCompile(`^E\d{4} |(?i)\b(error|failed|cannot)\b`)
)

// exitSummary picks the lines of a program's output that best explain its exit.
func exitSummary(output []byte) string {
	var lines []string
	for line := range strings.Lines(string(output)) {
		if line = sanitize(line); line != "" {
			lines = append(lines, line)
		}
	}
	for _, line := range slices.Backward(lines) {
		if fatalLine.MatchString(line) {
			return shorten(line)
		}
	}
	last := lastOf(lines, 5)
	if errs := slices.DeleteFunc(slices.Clone(last), func(l string) bool { return !errorLine.MatchString(l) }); len(errs) > 0 {
		last = errs
	}
	last = lastOf(last, 3)
	for len(last) > 1 && len(strings.Join(last, " | ")) > summaryLimit {
		last = last[1:]
	}
	return shorten(strings.Join(last, " | "))
}

func lastOf(lines []string, n int) []string { return lines[max(0, len(lines)-n):] }

// sanitize makes a line safe to show on a terminal.
func sanitize(line string) string {
	words := strings.FieldsFunc(strings.ToValidUTF8(colours.ReplaceAllString(line, ""), "?"), func(r rune) bool {
		return r == ' ' || !unicode.IsPrint(r)
	})
	return strings.Join(words, " ")
}

// shorten cuts out the middle, because a wrapped error ends with its cause.
func shorten(line string) string {
	runes := []rune(line)
	if len(runes) <= summaryLimit {
		return line
	}
	const half = (summaryLimit - len("...")) / 2
	return string(runes[:half]) + "..." + string(runes[len(runes)-half:])
}
