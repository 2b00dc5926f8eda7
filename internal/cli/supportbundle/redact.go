package supportbundle

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"regexp"
	"slices"
)

// Removed stands where a secret was.
const Removed = "[removed]"

// shortest keeps a Secret's value such as "true" from blanking every log.
const shortest = 6

const secretName = `[\w.-]*(?:password|passwd|passphrase|secret|token|credentials?|(?:api|access|private|secret|client)[_-]?key(?:-data)?)`

// shapes match what looks like a secret. What a first group matches is kept.
var shapes = []*regexp.Regexp{
	// A log may begin or end in the middle of a key.
	regexp.MustCompile(`()-----BEGIN [A-Z ]*PRIVATE KEY-----(?:[A-Za-z0-9+/=\s]|\\[nr])*(?:-----END [A-Z ]*PRIVATE KEY-----)?`),
	regexp.MustCompile(`()\A[A-Za-z0-9+/=\s]*-----END [A-Z ]*PRIVATE KEY-----`),
	regexp.MustCompile(`()LS0tLS1CRUdJTi[A-Za-z0-9+/=]+`), // PEM in base64, as in a kubeconfig
	regexp.MustCompile(`()eyJ[\w-]{8,}\.[\w-]+\.[\w-]*`),
	regexp.MustCompile(`()\bwetdock[a-z-]*\d+\.[\w-]{20,}`),
	regexp.MustCompile(`()\b(?:AGE-SECRET-KEY-\w+|(?:AKIA|ASIA)[A-Z0-9]{16})`),
	regexp.MustCompile(`(://[^/\s:@"]*:)[^\s"@/]+(@)`),
	regexp.MustCompile(`(?i)(\b(?:bearer|basic) )[\w.~+/=-]{12,}`),
	regexp.MustCompile(`(?i)(` + secretName + `\\"\s*:\s*\\")[^"\\]+`),
	regexp.MustCompile(`(?i)(` + secretName + `(?:"\s*:|=|:)\s*")(?:[^"\\\n]|\\.)+`),
	regexp.MustCompile(`(?i)(` + secretName + `=|password: *)[^\s"\\&]+`),
	regexp.MustCompile(`(?i)(` + secretName + `: *)[\w.+/=-]*\d[\w.+/=-]{5,}`),
}

// Redactor takes secrets out of text: those that it was told of, and whatever looks like one.
type Redactor struct{ known [][]byte }

// Hide adds a value, as it is and in base64.
func (r *Redactor) Hide(value []byte) {
	if trimmed := bytes.TrimSpace(value); len(trimmed) >= shortest {
		r.known = append(r.known, trimmed, base64.StdEncoding.AppendEncode(nil, value))
		// One value may hold another.
		slices.SortFunc(r.known, func(a, b []byte) int { return cmp.Compare(len(b), len(a)) })
	}
}

// Redact returns text without its secrets.
func (r *Redactor) Redact(text []byte) []byte {
	for _, value := range r.known {
		text = bytes.ReplaceAll(text, value, []byte(Removed))
	}
	for _, shape := range shapes {
		text = shape.ReplaceAll(text, []byte("${1}"+Removed+"${2}"))
	}
	return text
}
