package manifest

import (
	"bytes"
	"encoding/json"
	"regexp"
)

// document is one of a file's documents. line counts the lines before it.
type document struct {
	text []byte
	line int
}

var (
	separator = regexp.MustCompile(`^(---|\.\.\.)(\s|$)`)
	// helmOutput matches the lines that begin Helm's own output, before or after the manifests.
	helmOutput = regexp.MustCompile(`^(NAME: |LAST DEPLOYED: |NAMESPACE: |STATUS: |NOTES:|HOOKS:\s*$|MANIFEST:\s*$|REVISION: |` +
		`Release "|Pulled: |Digest: |WARNING: |level=|` +
		`[a-z_]+\.go:\d+: |Getting updates|Hang tight|Saving \d+ charts|USER-SUPPLIED VALUES:|COMPUTED VALUES:)`)
)

// split cuts a file into documents, and drops what Helm prints around them.
func split(data []byte) (documents []document) {
	if values, ok := splitJSON(data); ok {
		return values
	}
	data = bytes.ReplaceAll(bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n")), []byte("\r"), []byte("\n"))
	var current document
	// notes is true within the NOTES that Helm prints after a manifest.
	var begun, prose, notes bool
	number := 0
	for line := range bytes.Lines(data) {
		switch {
		case separator.Match(line):
			documents = append(documents, current)
			current = document{text: bytes.Clone(bytes.TrimLeft(line[3:], " ")), line: number}
			prose = notes
		case prose && (bytes.HasPrefix(line, []byte("# Source: ")) || !notes && bytes.HasPrefix(line, []byte("apiVersion:"))):
			// Notes may hold rules and examples of their own, so only another chart's template ends them.
			documents = append(documents, current)
			current = document{text: bytes.Clone(line), line: number}
			prose = false
			notes = false
		case prose || helmOutput.Match(line):
			prose = true
			notes = notes || begun && bytes.HasPrefix(line, []byte("NOTES:"))
		case line[0] == '%' && len(bytes.TrimSpace(current.text)) == 0: // A directive, of no use without its separator.
		default:
			current.text = append(current.text, line...)
		}
		begun = begun || !prose && bytes.HasPrefix(line, []byte("kind:"))
		number++
	}
	return append(documents, current)
}

// splitJSON takes JSON values that follow each other, as jq prints them.
func splitJSON(data []byte) (documents []document, ok bool) {
	line := 0
	for values := json.NewDecoder(bytes.NewReader(data)); values.More(); {
		start := values.InputOffset()
		if values.Decode(new(json.RawMessage)) != nil {
			return nil, false
		}
		raw := data[start:values.InputOffset()]
		documents = append(documents, document{raw, line})
		line += bytes.Count(raw, []byte("\n"))
	}
	return documents, len(documents) > 1
}
