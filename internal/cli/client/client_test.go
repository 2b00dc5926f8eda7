package client

import (
	"crypto/tls"
	"net"
	"net/url"
	"strings"
	"testing"
)

func TestOnlyAnAlertAboutACertificateBlamesTheCredentials(t *testing.T) {
	const badCertificate, expiredCertificate, unknownAuthority, unrecognizedName = 42, 45, 48, 112
	for alert, want := range map[tls.AlertError]string{
		badCertificate:     "does not accept this client's credentials",
		expiredCertificate: "does not accept this client's credentials",
		unknownAuthority:   "does not accept this client's credentials",
		unrecognizedName:   "does not answer",
	} {
		failure := &url.Error{Op: "Get", Err: &net.OpError{Op: "remote error", Err: alert}}
		if got := (&Client{}).explain(t.Context(), failure); !strings.Contains(got.Error(), want) {
			t.Errorf("%v: got %q, want %q", alert, got, want)
		}
	}
}
