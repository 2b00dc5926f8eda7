// Package certfiles serves a TLS certificate from files that someone else renews.
package certfiles

import (
	"crypto/tls"
	"fmt"
	"io"
	"log/slog"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/wetdock/wetdock/internal/base/pki"
)

const (
	maxFileSize = 1 << 20
	// rereadAfter limits how often a flood of handshakes reads the files.
	rereadAfter = time.Second
)

// Files are a certificate chain and its key, in PEM.
type Files struct {
	Cert string `json:"cert"`
	Key  string `json:"key"`
}

// Load reads the certificate and its key.
func (f Files) Load() (*tls.Certificate, error) {
	cert, err := read(f.Cert)
	if err != nil {
		return nil, err
	}
	key, err := read(f.Key)
	if err != nil {
		return nil, err
	}
	pair, err := pki.Pair{Cert: cert, Key: key}.TLS()
	if err != nil {
		return nil, fmt.Errorf("%s and %s are not a PEM certificate and its unencrypted key: %s",
			f.Cert, f.Key, strings.TrimPrefix(err.Error(), "tls: "))
	}
	return &pair, nil
}

func read(path string) (string, error) {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return "", fmt.Errorf("%s is not a regular file", path)
	}
	f, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer f.Close()
	text, err := io.ReadAll(io.LimitReader(f, maxFileSize))
	return pki.Clean(string(text)), err
}

// Source reloads the files as they change. While they do not hold a valid pair, as between two writes, it keeps the last valid pair.
type Source struct {
	Files Files
	// Fallback is used until the files have held a valid pair.
	Fallback func() (*tls.Certificate, error)

	mu        sync.Mutex
	current   *tls.Certificate
	readAt    time.Time
	lastError string // the last error that was logged
}

// At returns the certificate to serve now.
func (s *Source) At(now time.Time) (*tls.Certificate, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if now.Sub(s.readAt) >= rereadAfter {
		s.readAt = now
		if pair, err := s.Files.Load(); err == nil {
			s.current = pair
			s.lastError = ""
		} else if err.Error() != s.lastError {
			s.lastError = err.Error()
			slog.Warn("the console cannot use its certificate files, and keeps the certificate that it has", "error", err)
		}
	}
	if s.current == nil {
		return s.Fallback()
	}
	return s.current, nil
}
