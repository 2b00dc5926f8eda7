// Package yamltext normalizes users' YAML and JSON files for the YAML parser, and explains the parser's errors.
package yamltext

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
	"sort"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Normalize returns the data as UTF-8 without byte order marks. Line numbers stay the same.
func Normalize(data []byte) ([]byte, error) {
	data, _, err := transform.Bytes(unicode.BOMOverride(encoding.Nop.NewDecoder()), data)
	// Files that were joined with cat have a byte order mark in the middle.
	data = bytes.ReplaceAll(data, []byte("\n\ufeff"), []byte("\n"))
	if json.Valid(data) {
		data = requote(data)
	}
	return data, err
}

// requote rewrites JSON's strings without the escapes that the YAML parser lacks: \/ and surrogate pairs.
func requote(data []byte) []byte {
	return regexp.MustCompile(`"(?:[^"\\]|\\.)*"`).ReplaceAllFunc(data, func(quoted []byte) []byte {
		var text string
		_ = json.Unmarshal(quoted, &text) // The caller has validated the document.
		return strconv.AppendQuote(nil, text)
	})
}

// SyntaxError returns an error that names the file and the likely cause.
func SyntaxError(name string, data []byte, err error) error {
	hint := ""
	switch {
	case bytes.Contains(data, []byte("```")):
		hint = "; remove the ``` lines that came with it from a page"
	case regexp.MustCompile(`(?m)^\s*//`).Match(data):
		hint = "; start comments with #, not //"
	case bytes.Contains(data, []byte("\n\t")):
		hint = "; indent with spaces, not tabs"
	case bytes.Contains(data, []byte("\u00a0")):
		hint = "; replace its non-breaking spaces with plain ones"
	case strings.Contains(err.Error(), "UTF-8"), strings.Contains(err.Error(), "control characters"):
		hint = "; save it as UTF-8 text"
	}
	return fmt.Errorf("%s is not valid YAML or JSON: %s%s", name, locate(data, err), hint)
}

var (
	preamble = regexp.MustCompile(`^yaml: (line \d+: )?`)
	// The parser reads a password that begins with a star as an alias, and would quote it in the error.
	anchorName = regexp.MustCompile(`anchor '.*' `)
)

// locate finds the first line at which the parser fails with err. The parser's own line number is often that of the
// enclosing block, or is missing.
func locate(data []byte, err error) string {
	var ends []int
	end := 0
	for line := range bytes.Lines(data) {
		end += len(line)
		ends = append(ends, end)
	}
	i := sort.Search(len(ends), func(i int) bool {
		again := yaml.Unmarshal(data[:ends[i]], new(yaml.Node))
		return again != nil && again.Error() == err.Error()
	})
	text := anchorName.ReplaceAllString(err.Error(), "anchor ")
	if i == len(ends) {
		return strings.TrimPrefix(text, "yaml: ")
	}
	return fmt.Sprintf("line %d: %s", i+1, preamble.ReplaceAllString(text, ""))
}
