package signin

import (
	"fmt"
	"testing"
	"time"
)

func TestFailuresBlockOneAddressForAWhile(t *testing.T) {
	var l Limiter
	now := time.Now()
	for i := range failureBurst {
		if l.Blocked("192.0.2.1:1", now) {
			t.Fatalf("blocked after %d failures", i)
		}
		l.Fail(fmt.Sprint("192.0.2.1:", 1000+i), now)
		l.Fail(fmt.Sprintf("[2001:db8::%d]:1", i), now)
	}
	for address, want := range map[string]bool{
		"192.0.2.1:9": true, "[::ffff:192.0.2.1]:9": true, "[2001:db8::ff]:9": true, "192.0.2.2:9": false, "[2001:db8:1::1]:9": false,
	} {
		if l.Blocked(address, now) != want || l.Blocked(address, now.Add(FailurePeriod+time.Second)) {
			t.Errorf("%s: want blocked %t, and only for a while", address, want)
		}
	}
}

func TestWhichNamesAProviderCanGive(t *testing.T) {
	for _, c := range []struct {
		claim          string
		name, verified any
		good           bool
	}{
		{"email", "ada@example.com", true, true},
		{"email", "ada@example.com", "true", true},
		{"email", "ada@example.com", false, false},
		{"email", "ada@example.com", nil, false},
		{"sub", "1234", nil, true},
		{"sub", 1234, nil, false},
		{"sub", "system:apiserver", nil, false},
		{"sub", "wetdock:token:shop:ci", nil, false},
		{"sub", "ada\nroot", nil, false},
		{"sub", "..", nil, false},
	} {
		if name, err := userName(map[string]any{c.claim: c.name, "email_verified": c.verified}, c.claim); (err == nil) != c.good {
			t.Errorf("%+v gives %q, %v", c, name, err)
		}
	}
}
