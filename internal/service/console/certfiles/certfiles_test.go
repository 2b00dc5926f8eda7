package certfiles

import (
	"crypto/tls"
	"crypto/x509"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/wetdock/wetdock/internal/base/pki"
)

func TestSourceFollowsARenewal(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	now, dir := time.Now(), t.TempDir()
	files := Files{Cert: filepath.Join(dir, "cert"), Key: filepath.Join(dir, "key")}
	first, err := pki.NewAuthority("first", now)
	must(err)
	second, err := pki.NewAuthority("second", now)
	must(err)
	source := &Source{Files: files, Fallback: func() (*tls.Certificate, error) { return &tls.Certificate{Leaf: &x509.Certificate{}}, nil }}
	for _, step := range []struct{ file, text, want string }{
		{files.Cert, "\ufeff" + strings.ReplaceAll(first[0].Cert, "\n", "\r\n"), ""},
		{files.Key, first[0].Key, "first"},
		{files.Cert, second[0].Cert, "first"},
		{files.Key, second[0].Key, "second"},
		{files.Key, "", "second"},
	} {
		must(os.WriteFile(step.file, []byte(step.text), 0o600))
		now = now.Add(rereadAfter)
		cert, err := source.At(now)
		must(err)
		if got := cert.Leaf.Subject.CommonName; got != step.want {
			t.Errorf("after a write to %s: got %q, want %q", step.file, got, step.want)
		}
	}
}
