package addons

import (
	"errors"
	"slices"
	"strings"
	"unicode"

	v1 "github.com/wetdock/wetdock/api/v1"
)

// corefile puts the user's directives first. For a plugin that may appear only once, the user's directive replaces wetdock's.
func corefile(dns v1.DNSAddon) string {
	extra := clean(dns.ExtraConfig)
	var b strings.Builder
	b.WriteString(".:53 {\n" + extra)
	for _, directive := range []string{
		"errors", "health {\n        lameduck 3s\n    }", "ready",
		"kubernetes cluster.local in-addr.arpa ip6.arpa {\n        pods insecure\n        fallthrough in-addr.arpa ip6.arpa\n        ttl 30\n    }",
		"prometheus :9153", "forward . /etc/resolv.conf",
		"cache 30 {\n        disable success cluster.local\n        disable denial cluster.local\n    }", "loadbalance",
	} {
		if !replaces(extra, strings.Fields(directive)) {
			b.WriteString("    " + directive + "\n")
		}
	}
	return b.String() + "}\n" + clean(dns.ExtraServers)
}

func replaces(extra string, ours []string) bool {
	same := ours[:1]
	if ours[0] == "forward" {
		same = ours[:2] // Other zones may be forwarded beside ours.
	}
	depth := 0
	for line := range strings.Lines(extra) {
		words := words(line)
		if depth == 0 && len(words) >= len(same) && slices.Equal(words[:len(same)], same) {
			return true
		}
		depth += nesting(words)
	}
	return false
}

// CheckCorefile rejects unbalanced braces, which would swallow wetdock's own directives. CoreDNS validates the rest.
func CheckCorefile(text string) error {
	depth := 0
	for line := range strings.Lines(clean(text)) {
		for _, word := range words(line) {
			depth += nesting([]string{word})
			if depth < 0 {
				return errors.New(`has a "}" that closes nothing; remove it`)
			}
		}
	}
	if depth > 0 {
		return errors.New(`has a "{" that is never closed; add the "}"`)
	}
	return nil
}

func words(line string) []string {
	line, _, _ = strings.Cut(line, "#")
	return strings.Fields(line)
}

func nesting(words []string) (change int) {
	for _, word := range words {
		switch word {
		case "{":
			change++
		case "}":
			change--
		}
	}
	return change
}

func clean(text string) string {
	text = strings.TrimSpace(strings.Map(func(r rune) rune {
		if r == '\n' || r == '\t' || unicode.IsGraphic(r) {
			return r
		}
		return -1 // Carriage returns, byte order marks and the like.
	}, text))
	if text == "" {
		return ""
	}
	return text + "\n"
}
