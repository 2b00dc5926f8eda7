// Package jointoken reads and writes the tokens with which machines join a cluster.
package jointoken

import (
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"hash/crc32"
	"strings"
	"time"
	"unicode"

	"github.com/wetdock/wetdock/internal/base/randomid"
)

const (
	family = "wetdock"
	prefix = family + "1."
	// maxLength is far above the length of any real token, whose only variable part is a host name.
	maxLength = 4096
)

// The errors of Parse.
var (
	ErrForeign  = errors.New("this is not a wetdock token; make one with: wetdock node token CLUSTER")
	ErrMistyped = errors.New("the token is mistyped or cut short; copy it again, whole")
	ErrNewer    = errors.New("the token comes from a newer wetdock; join with the same version as the service")
)

// Pin identifies a CA by its public key.
type Pin [sha256.Size]byte

// PinOf returns the pin of a certificate's public key.
func PinOf(cert *x509.Certificate) Pin { return sha256.Sum256(cert.RawSubjectPublicKeyInfo) }

// Token is everything that a machine needs to find, trust and join a service.
type Token struct {
	ID        string
	ServiceID string
	FrontDoor string // host:port
	CA        Pin
	Expires   time.Time // only for messages; the service enforces the expiry that it has stored
	secret    [20]byte
}

// header is the fixed-size start of a token's binary form. The front door's address and a checksum follow it.
type header struct {
	ID, ServiceID [10]byte
	CA            Pin
	Secret        [20]byte
	Expires       int64
}

// New creates a token with a fresh id and secret.
func New(serviceID, frontDoor string, ca Pin, expires time.Time) Token {
	t := Token{ID: randomid.New(), ServiceID: serviceID, FrontDoor: frontDoor, CA: ca, Expires: time.Unix(expires.Unix(), 0)}
	_, _ = rand.Read(t.secret[:]) // It never fails.
	return t
}

// Digest returns the hash of the secret, which is all that the service stores of it.
func (t Token) Digest() string {
	sum := sha256.Sum256(t.secret[:])
	return hex.EncodeToString(sum[:])
}

// String names the token without its secret, so that a log never holds it.
func (t Token) String() string { return "token " + t.ID }

// Reveal returns the full token, including the secret, to give to a machine.
func (t Token) Reveal() string {
	f := header{CA: t.CA, Secret: t.secret, Expires: t.Expires.Unix()}
	copy(f.ID[:], t.ID)
	copy(f.ServiceID[:], t.ServiceID)
	data, _ := binary.Append(nil, binary.BigEndian, f) // Its size is fixed.
	data = append(data, t.FrontDoor...)
	data = binary.BigEndian.AppendUint32(data, crc32.ChecksumIEEE(data))
	return prefix + base64.RawURLEncoding.EncodeToString(data)
}

// Parse reads a token as users paste it. It ignores spaces, line breaks and quotes.
func Parse(text string) (Token, error) {
	if len(text) > maxLength {
		return Token{}, ErrForeign
	}
	text = strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) || strings.ContainsRune("\"'\ufeff", r) {
			return -1
		}
		return r
	}, text)
	body, ok := strings.CutPrefix(text, prefix)
	if !ok {
		return Token{}, prefixError(text)
	}
	data, err := base64.RawURLEncoding.Strict().DecodeString(body)
	end := len(data) - crc32.Size
	if err != nil || end < 0 || crc32.ChecksumIEEE(data[:end]) != binary.BigEndian.Uint32(data[end:]) {
		return Token{}, ErrMistyped
	}
	var f header
	n, err := binary.Decode(data[:end], binary.BigEndian, &f)
	if err != nil || !randomid.Valid(string(f.ID[:])) || !randomid.Valid(string(f.ServiceID[:])) {
		return Token{}, ErrMistyped
	}
	return Token{
		ID: string(f.ID[:]), ServiceID: string(f.ServiceID[:]), FrontDoor: string(data[n:end]),
		CA: f.CA, Expires: time.Unix(f.Expires, 0), secret: f.Secret,
	}, nil
}

func prefixError(text string) error {
	head, _, _ := strings.Cut(text, ".")
	version, ours := strings.CutPrefix(head, family)
	switch {
	case ours && version != "" && version != "1" && strings.Trim(version, "0123456789") == "":
		return ErrNewer
	case strings.HasPrefix(strings.ToLower(text), family), head != "" && len(head) < len(text) && strings.HasSuffix(prefix, head+"."):
		return ErrMistyped
	}
	return ErrForeign
}
