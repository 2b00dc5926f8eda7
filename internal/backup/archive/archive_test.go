package archive

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"io"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/google/go-cmp/cmp"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/plane"
)

// sampleKey is age's published example, and protects nothing.
const sampleKey = "AGE-SECRET-KEY-1GFPYYSJZGFPYYSJZGFPYYSJZGFPYYSJZGFPYYSJZGFPYYSJZGFPQ4EGAEX"

var sample = Manifest{
	File: "default/b.abcdefghij.backup", Taken: time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC), Reason: v1.BackupManual,
	Cluster: "dev", ID: "clusteraaa", Version: "1.34.3", Revision: 7, Size: 8,
	Spec:         &v1.ClusterSpec{Nodes: 2, Network: v1.Network{PodRange: "10.244.0.0/16"}},
	Keys:         &plane.Keys{Format: 1, Encryption: []plane.EncryptionKey{{Name: "keyaaaaaaa", Secret: []byte("secret")}}},
	ServiceState: []byte(`{"format":1}`), Keyring: []byte(`{"format":1}`),
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func snapshotOf(database []byte) []byte {
	sum := sha256.Sum256(database)
	return slices.Concat(database, sum[:])
}

func write(t *testing.T, snapshot []byte) []byte {
	t.Helper()
	var file bytes.Buffer
	if err := Write(&file, must(ParseKeys(sampleKey))[0], sample, bytes.NewReader(snapshot)); err != nil {
		t.Fatal(err)
	}
	return file.Bytes()
}

func read(file io.Reader, keys ...Key) (Manifest, []byte, error) {
	r, err := Open(io.NopCloser(file), append(keys, must(ParseKeys(sampleKey))...))
	if err != nil {
		return Manifest{}, nil, err
	}
	defer r.Close()
	snapshot, err := io.ReadAll(r)
	return r.Manifest, snapshot, err
}

// Every later wetdock must be able to read this file. Never regenerate it.
func TestFormat1IsStillRead(t *testing.T) {
	m, snapshot, err := read(bytes.NewReader(must(os.ReadFile("testdata/format-1.backup"))))
	if diff := cmp.Diff(sample, m); err != nil || diff != "" || !bytes.Equal(snapshot, snapshotOf([]byte("database"))) {
		t.Errorf("%v, %q, %s", err, snapshot, diff)
	}
}

func TestFormat2HoldsThePerimeter(t *testing.T) {
	want := sample
	want.Perimeter = &Perimeter{
		Rules:     map[string]v1.FirewallRuleSpec{"office": {Action: v1.Allow, Cluster: "dev", Sources: []string{"192.0.2.0/24"}}},
		Exposures: map[string]v1.Exposure{"shop/db": v1.Internal},
	}
	var file bytes.Buffer
	if err := Write(&file, must(ParseKeys(sampleKey))[0], want, bytes.NewReader(snapshotOf(nil))); err != nil ||
		!strings.HasPrefix(file.String(), "wetdock-backup 2 ") {
		t.Fatalf("%v: %.20q", err, file.String())
	}
	if got, _, err := read(&file); err != nil || cmp.Diff(want, got) != "" {
		t.Errorf("%v: %s", err, cmp.Diff(want, got))
	}
}

func TestWhatIsWrittenIsRead(t *testing.T) {
	for _, size := range []int{0, 1, 32, 64<<10 - 32, 64 << 10, 5<<20 + 1} {
		database := make([]byte, size)
		_, _ = rand.Read(database)
		want := snapshotOf(database)
		if _, got, err := read(iotest.HalfReader(bytes.NewReader(write(t, want))), must(NewKey())); err != nil || !bytes.Equal(got, want) {
			t.Errorf("%d bytes came back as %d: %v", len(want), len(got), err)
		}
	}
}

func TestNoDamageGoesUnseen(t *testing.T) {
	file := write(t, snapshotOf([]byte("database")))
	for i := range file {
		if _, _, err := read(bytes.NewReader(file[:i])); !errors.Is(err, ErrDamaged) {
			t.Errorf("cut at %d: %v", i, err)
		}
		altered := slices.Clone(file)
		altered[i] ^= 1
		if _, _, err := read(bytes.NewReader(altered)); err == nil {
			t.Errorf("a change to byte %d is not seen", i)
		}
	}
	if _, _, err := read(bytes.NewReader(append(file, 0))); !errors.Is(err, ErrDamaged) {
		t.Errorf("with a byte more: %v", err)
	}
}

func TestACutBetweenChunksIsSeen(t *testing.T) {
	database := make([]byte, 300<<10)
	_, _ = rand.Read(database)
	file := write(t, snapshotOf(database))
	mac := bytes.Index(file, []byte("\n--- ")) + 1
	const nonce, chunk = 16, 64<<10 + 16
	for end := mac + bytes.IndexByte(file[mac:], '\n') + 1 + nonce; end < len(file); end += chunk {
		if _, _, err := read(bytes.NewReader(file[:end])); !errors.Is(err, ErrDamaged) {
			t.Errorf("cut at %d: %v", end, err)
		}
	}
}

func TestEachFailureHasItsCause(t *testing.T) {
	file := write(t, snapshotOf([]byte("database")))
	if _, err := Open(io.NopCloser(bytes.NewReader(file)), []Key{must(NewKey())}); err == nil ||
		!strings.Contains(err.Error(), "wrong key") {
		t.Errorf("with another key: %v", err)
	}
	if _, _, err := read(strings.NewReader("wetdock-backup 3\n")); err == nil || !strings.Contains(err.Error(), "newer wetdock") {
		t.Errorf("a newer format: %v", err)
	}
	outage := errors.New("outage")
	if _, _, err := read(io.MultiReader(bytes.NewReader(file[:len(file)-9]), iotest.ErrReader(outage))); !errors.Is(err, outage) {
		t.Errorf("a store that breaks off: %v", err)
	}
	if err := Write(io.Discard, must(NewKey()), sample, bytes.NewReader(snapshotOf([]byte("database"))[1:])); !errors.Is(err, errChecksum) {
		t.Errorf("a snapshot that is not whole: %v", err)
	}
}

func TestKeysAreReadAsUsersSaveThem(t *testing.T) {
	keys := []Key{must(NewKey()), must(NewKey())}
	text := FormatKeys(keys)
	for _, saved := range []string{text, text + text, "\ufeff" + strings.ReplaceAll(text, "\n", " \r\n"), strings.ToLower(text)} {
		if got, err := ParseKeys(saved); err != nil || !slices.Equal(IDs(got), IDs(keys)) {
			t.Errorf("got %v, want %v: %v", IDs(got), IDs(keys), err)
		}
	}
	for _, bad := range []string{"", "# only this", sampleKey[:len(sampleKey)-1]} {
		if _, err := ParseKeys(bad); err == nil || strings.Contains(err.Error(), "GFPY") {
			t.Errorf("%q: %v", bad, err)
		}
	}
}
