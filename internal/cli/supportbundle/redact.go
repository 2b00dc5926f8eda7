package supportbundle

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"regexp"
	"slices"
)

// Removed replaces each secret in the output.
const Removed = "[removed]"

// minSecretLength keeps a short Secret value, such as "true", from being redacted throughout every log.
const minSecretLength = 6

const secretName = `[\w.-]*(?:password|passwd|passphrase|secret|token|credentials?|(?:api|access|private|secret|client)[_-]?key(?:-data)?)`

// secretPatterns match text that looks like a secret. The text of their capture groups is kept.
var secretPatterns = []*regexp.Regexp{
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

// Redactor removes secrets from text: the values that were passed to Hide, and anything that looks like a secret.
type Redactor struct{ known [][]byte }

// Hide registers a secret value, both as it is and in base64.
func (r *Redactor) Hide(value []byte) {
	if trimmed := bytes.TrimSpace(value); len(trimmed) >= minSecretLength {
		r.known = append(r.known, trimmed, base64.StdEncoding.AppendEncode(nil, value))
		// Longer values come first, because one value may contain another.
		slices.SortFunc(r.known, func(a, b []byte) int { return cmp.Compare(len(b), len(a)) })
	}
}

// Redact returns text without its secrets.
func (r *Redactor) Redact(text []byte) []byte {
	for _, value := range r.known {
		text = bytes.ReplaceAll(text, value, []byte(Removed))
	}
	for _, shape := range secretPatterns {
		text = shape.ReplaceAll(text, []byte("${1}"+Removed+"${2}"))
	}
	return text
}
