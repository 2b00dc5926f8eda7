package httpapi

import (
	"net"
	"net/http"
	"time"

	"github.com/wetdock/wetdock/internal/wire/jointoken"
	"github.com/wetdock/wetdock/internal/wire/userapi"
)

// CheckLifetimes refuses a lifetime of a token or sign-in that is out of range.
func CheckLifetimes(lifetimes ...time.Duration) error {
	for _, life := range lifetimes {
		if life < time.Second || life > userapi.MaxSignInTTL {
			return Errorf(http.StatusBadRequest, "--ttl and --lasts must be from a second to %d days", userapi.MaxSignInTTL/(24*time.Hour))
		}
	}
	return nil
}

// DescribeToken is the reply to a user who has created a token. It reveals the token's secret.
func DescribeToken(t jointoken.Token) userapi.TokenInfo {
	return userapi.TokenInfo{ID: t.ID, Expires: t.Expires, Token: t.Reveal(), Warnings: loopbackWarnings(t)}
}

// loopbackWarnings warns about a token that works only on the service's host.
func loopbackWarnings(t jointoken.Token) []string {
	if host, _, _ := net.SplitHostPort(t.FrontDoor); host != "localhost" && !net.ParseIP(host).IsLoopback() {
		return nil
	}
	return []string{"this token points to " + t.FrontDoor + ", which no other machine can reach; " +
		"open the front door with: sudo wetdock up --listen 0.0.0.0:7443 --advertise HOST:7443"}
}
