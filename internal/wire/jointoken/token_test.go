package jointoken

import (
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

// frozen is a token of the first format. One may be pasted a month after it was made.
const frozen = "wetdock1.Mmk2ajdnampuZnNlcnZpY2VhYWEBAgMAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAC4asBDTlxhREBq8E8PpA64Zw4YmAAAAAGlVuQBkb29yLmV4YW1wbGU6NzQ0M9HYeUk"

func TestFrozenTokenOpens(t *testing.T) {
	got, err := Parse(frozen)
	if err != nil {
		t.Fatal(err)
	}
	if got.ID != "2i6j7gjjnf" || got.ServiceID != "serviceaaa" || got.FrontDoor != "door.example:7443" ||
		got.CA != (Pin{1, 2, 3}) || !got.Expires.Equal(time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)) {
		t.Errorf("read %#v", got)
	}
	if got.Digest() != "d5be0e5af71f32c1a5f1f3efb82c5dc26d8dccc532afae83b0d04926813faf21" {
		t.Error("the digest has changed, so no recorded token would match")
	}
}

func TestRoundTripSurvivesPasting(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := New("serviceaaa", rapid.StringN(0, 64, 260).Draw(t, "door"), Pin{rapid.Byte().Draw(t, "pin")},
			time.Unix(rapid.Int64Range(0, 1<<40).Draw(t, "expires"), 999))
		text := want.Reveal()
		for _, noise := range rapid.SliceOfN(rapid.SampledFrom([]string{
			" ", "\t", "\n", "\r\n", "\u00a0", "\ufeff", `"`, "'",
		}), 0, 8).Draw(t, "noise") {
			runes := []rune(text)
			at := rapid.IntRange(0, len(runes)).Draw(t, "at")
			text = string(runes[:at]) + noise + string(runes[at:])
		}
		if got, err := Parse(text); err != nil || got != want {
			t.Fatalf("Parse(%q) = %#v, %v", text, got, err)
		}
	})
}

func TestEveryTypoIsReportedAsMistyped(t *testing.T) {
	for i := len(prefix); i < len(frozen); i++ {
		typos := []string{frozen[:i], frozen[:i] + frozen[i+1:], frozen[:i] + "x" + frozen[i:]}
		for _, c := range "Aa0-_+=." {
			typos = append(typos, frozen[:i]+string(c)+frozen[i+1:])
		}
		for _, text := range typos {
			if _, err := Parse(text); text != frozen && !errors.Is(err, ErrMistyped) {
				t.Fatalf("Parse(%q): %v", text, err)
			}
		}
	}
}

func TestParseSaysWhyNot(t *testing.T) {
	sealed := func(data string) string {
		return prefix + base64.RawURLEncoding.EncodeToString(binary.BigEndian.AppendUint32([]byte(data), crc32.ChecksumIEEE([]byte(data))))
	}
	for name, c := range map[string]struct {
		text string
		want error
	}{
		"empty":             {" \r\n", ErrForeign},
		"kubeadm's":         {"abcdef.0123456789abcdef", ErrForeign},
		"a JWT":             {"eyJhbGciOiJub25lIn0.e30.", ErrForeign},
		"huge":              {frozen + strings.Repeat("A", maxLength), ErrForeign},
		"newer":             {"wetdock12.AAAA", ErrNewer},
		"start cut off":     {frozen[3:], ErrMistyped},
		"upper case":        {strings.ToUpper(frozen), ErrMistyped},
		"pasted twice":      {frozen + "\n" + frozen, ErrMistyped},
		"whole but short":   {sealed("short"), ErrMistyped},
		"a path for its id": {sealed("../../etc/serviceaaa" + strings.Repeat("\x00", 60) + "door:1"), ErrMistyped},
	} {
		if _, err := Parse(c.text); !errors.Is(err, c.want) {
			t.Errorf("%s: got %v, want %v", name, err, c.want)
		}
	}
}

func TestSecretIsFreshAndStaysOutOfLogs(t *testing.T) {
	a, b := New("serviceaaa", "door:1", Pin{}, time.Time{}), New("serviceaaa", "door:1", Pin{}, time.Time{})
	if a.ID == b.ID || a.Digest() == b.Digest() {
		t.Error("two tokens share an id or a secret")
	}
	if got := fmt.Sprintf("%v %+v", a, &a); got != "token "+a.ID+" token "+a.ID {
		t.Errorf("a log would show %q", got)
	}
}
