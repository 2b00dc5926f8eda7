// Package yamltext prepares YAML and JSON as people save it for the YAML parser, and explains what that refuses.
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

// Normalize returns UTF-8 with no byte order marks, and with its lines where they were.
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
		_ = json.Unmarshal(quoted, &text) // The whole is valid.
		return strconv.AppendQuote(nil, text)
	})
}

// SyntaxError names the file, and what is likely wrong with its data.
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
	// A password that begins with a star is taken for an alias.
	anchorName = regexp.MustCompile(`anchor '.*' `)
)

// locate finds the line at which the parser begins to fail in this way. Its own number is often that of the enclosing block, or absent.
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
