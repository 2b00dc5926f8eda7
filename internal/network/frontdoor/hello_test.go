//go:build linux

package frontdoor

import (
	"bytes"
	"crypto/tls"
	"io"
	"net"
	"slices"
	"testing"
	"testing/iotest"

	"pgregory.net/rapid"
)

type recorder struct {
	net.Conn
	sent []byte
}

func (r *recorder) Read([]byte) (int, error) { return 0, io.EOF }
func (r *recorder) Write(p []byte) (int, error) {
	r.sent = append(r.sent, p...)
	return len(p), nil
}

func clientHello(config *tls.Config) []byte {
	var r recorder
	_ = tls.Client(&r, config).Handshake()
	return r.sent
}

func TestNameIsFoundHoweverTheHelloIsSplit(t *testing.T) {
	message := clientHello(&tls.Config{ServerName: "api-abcdefghij.example"})[5:]
	rapid.Check(t, func(t *rapid.T) {
		var records []byte
		for part := range slices.Chunk(message, rapid.IntRange(1, len(message)).Draw(t, "record size")) {
			records = append(append(records, 22, 3, 1, byte(len(part)>>8), byte(len(part))), part...)
		}
		name, read, err := readName(iotest.OneByteReader(bytes.NewReader(records)))
		if name != "api-abcdefghij.example" || !bytes.Equal(read, records) {
			t.Fatalf("found %q in %d of %d bytes: %v", name, len(read), len(records), err)
		}
	})
}

func FuzzReadName(f *testing.F) {
	f.Add(clientHello(&tls.Config{ServerName: "tunnel-abcdefghij.example"}))
	f.Add(clientHello(&tls.Config{ServerName: "a", MaxVersion: tls.VersionTLS12}))
	f.Add([]byte("GET / HTTP/1.1\r\n\r\n"))
	f.Fuzz(func(t *testing.T, input []byte) {
		name, read, err := readName(bytes.NewReader(input))
		if len(read) > maxHello || !bytes.HasPrefix(input, read) {
			t.Fatalf("the %d bytes to replay are not the input's start", len(read))
		}
		if err == nil {
			if again, _, err := readName(bytes.NewReader(read)); again != name || err != nil {
				t.Fatalf("the replay gives %q and %v, not %q", again, err, name)
			}
		}
	})
}

type fakeConn struct {
	net.Conn
	source     byte
	errControl bool
}

func (v *fakeConn) RemoteAddr() net.Addr { return &net.TCPAddr{IP: net.IPv4(10, 0, 0, v.source)} }
func (v *fakeConn) Close() error {
	v.errControl = true
	return nil
}

func TestPendingConnsEvictsTheOldestOfTheHeaviestSource(t *testing.T) {
	const total, perSource = 6, 4
	rapid.Check(t, func(t *rapid.T) {
		pending := NewPendingConns(total, perSource)
		var inside []*fakeConn
		releases := map[*fakeConn]func(){}
		t.Repeat(map[string]func(*rapid.T){
			"enter": func(t *rapid.T) {
				v := &fakeConn{source: byte(rapid.IntRange(1, 8).Draw(t, "source"))}
				inside, releases[v] = append(inside, v), pending.Track(v)
				counts, most := map[byte]int{}, 0
				for _, v := range inside {
					counts[v.source]++
					most = max(most, counts[v.source])
				}
				want := -1
				if len(inside) > total || most > perSource {
					want = slices.IndexFunc(inside, func(v *fakeConn) bool { return counts[v.source] == most })
				}
				if got := slices.IndexFunc(inside, func(v *fakeConn) bool { return v.errControl }); got != want {
					t.Fatalf("evicted number %d, want %d", got, want)
				}
				if want >= 0 {
					releases[inside[want]]()
					inside = slices.Delete(inside, want, want+1)
				}
			},
			"leave": func(t *rapid.T) {
				if len(inside) > 0 {
					i := rapid.IntRange(0, len(inside)-1).Draw(t, "who")
					releases[inside[i]]()
					inside = slices.Delete(inside, i, i+1)
				}
			},
		})
	})
}
