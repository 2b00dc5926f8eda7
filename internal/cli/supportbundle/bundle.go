// Package supportbundle writes logs and status into one archive, with secrets removed.
package supportbundle

import (
	"archive/tar"
	"compress/gzip"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"path"
	"sync"
	"time"
)

const (
	// Format is the version of a bundle's layout.
	Format = 1
	// MaxFile bounds what is read for one file.
	MaxFile = 4 << 20
	rootDir = "wetdock-bundle"
)

// Summary is a bundle's last file, bundle.json.
type Summary struct {
	Format int       `json:"format"`
	Made   time.Time `json:"made"`
	Files  int       `json:"files"`
	// Missing maps each file that could not be collected to the reason.
	Missing map[string]string `json:"missing,omitempty"`
}

// Writer passes every byte through its Redactor, which must be complete before the first Add. Add may be called concurrently.
type Writer struct {
	Redactor

	mu      sync.Mutex
	zip     *gzip.Writer
	archive *tar.Writer
	summary Summary
	err     error
}

// NewWriter starts a gzipped tar archive.
func NewWriter(to io.Writer) *Writer {
	zip := gzip.NewWriter(to)
	return &Writer{
		zip: zip, archive: tar.NewWriter(zip), summary: Summary{Format: Format, Made: time.Now().UTC(), Missing: map[string]string{}},
	}
}

// Add stores a file. If failure is set, Add stores any partial content and records the error.
func (w *Writer) Add(name string, text []byte, failure error) {
	text = w.Redact(text)
	w.mu.Lock()
	defer w.mu.Unlock()
	if failure != nil {
		w.summary.Missing[name] = string(w.Redact([]byte(failure.Error())))
	}
	if w.err != nil || failure != nil && len(text) == 0 {
		return
	}
	// Cleaning keeps a name that came from a service inside the bundle's directory.
	header := &tar.Header{Name: rootDir + path.Clean("/"+name), Mode: 0o600, Size: int64(len(text)), ModTime: w.summary.Made}
	w.err = w.archive.WriteHeader(header)
	if w.err == nil {
		_, w.err = w.archive.Write(text)
	}
	w.summary.Files++
}

// AddStream is like Add, but reads and closes body unless failure is set.
func (w *Writer) AddStream(name string, body io.ReadCloser, failure error) {
	var text []byte
	if failure == nil {
		text, failure = io.ReadAll(io.LimitReader(body, MaxFile))
		body.Close()
	}
	w.Add(name, text, failure)
}

// AddJSON stores value as JSON. It omits annotations and managed fields, which may hold copies of anything.
func (w *Writer) AddJSON(name string, value any, failure error) {
	var text []byte
	if failure == nil {
		text, failure = plainJSON(value)
	}
	w.Add(name, text, failure)
}

func plainJSON(value any) ([]byte, error) {
	text, err := json.Marshal(value)
	var tree any
	if err = errors.Join(err, json.Unmarshal(text, &tree)); err != nil {
		return nil, err
	}
	prune(tree)
	return json.MarshalIndent(tree, "", "  ")
}

func prune(tree any) {
	switch node := tree.(type) {
	case []any:
		for _, item := range node {
			prune(item)
		}
	case map[string]any:
		maps.DeleteFunc(node, func(key string, _ any) bool { return key == "annotations" || key == "managedFields" })
		for _, value := range node {
			prune(value)
		}
	}
}

// Close writes the summary and finishes the archive.
func (w *Writer) Close() (Summary, error) {
	w.AddJSON("bundle.json", w.summary, nil)
	return w.summary, errors.Join(w.err, w.archive.Close(), w.zip.Close())
}
