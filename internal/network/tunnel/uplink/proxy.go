//go:build linux

package uplink

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"syscall"

	"golang.org/x/net/http/httpproxy"
	"golang.org/x/sys/unix"
)

// safeSegment fits an MTU of 1280, the least that links offer in practice.
const safeSegment = 1280 - 60

// clampedDialer asks for small segments, in both directions. A narrow link whose ICMP is filtered would otherwise let
// the handshake begin and then swallow every full packet. With offloads this costs about 1% in headers.
var clampedDialer = net.Dialer{Control: func(_, address string, c syscall.RawConn) error {
	if to, err := netip.ParseAddrPort(address); err == nil && to.Addr().IsLoopback() {
		return nil
	}
	return c.Control(func(fd uintptr) { _ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_MAXSEG, safeSegment) })
}}

// DialFrontDoor connects to hostPort, through the proxy that HTTPS_PROXY and NO_PROXY choose, if any.
// The client must speak first, as in TLS. No error holds the proxy's password.
func DialFrontDoor(ctx context.Context, hostPort string) (net.Conn, error) {
	proxy, err := chooseProxy(httpproxy.FromEnvironment(), hostPort)
	if err != nil {
		return nil, err
	}
	if proxy == nil {
		c, err := clampedDialer.DialContext(ctx, "tcp", hostPort)
		if err != nil {
			return nil, fmt.Errorf("reach the front door: %w", err)
		}
		return c, nil
	}
	c, err := dialProxy(ctx, proxy)
	if err != nil {
		return nil, fmt.Errorf("reach the proxy %s that HTTPS_PROXY names: %w", proxy.Host, err)
	}
	stop := context.AfterFunc(ctx, func() { c.Close() })
	err = sendConnect(c, proxy.User, hostPort)
	if !stop() {
		err = ctx.Err()
	}
	if err != nil {
		c.Close()
		return nil, fmt.Errorf("connect to %s through the proxy %s: %w", hostPort, proxy.Host, err)
	}
	return c, nil
}

func chooseProxy(env *httpproxy.Config, hostPort string) (*url.URL, error) {
	if _, _, err := net.SplitHostPort(hostPort); err != nil || strings.ContainsFunc(hostPort, func(r rune) bool { return r <= ' ' }) {
		return nil, fmt.Errorf("the front door's address %q is not host:port", hostPort)
	}
	setting := strings.TrimSpace(env.HTTPSProxy)
	if setting == "" {
		return nil, nil
	}
	// The library decides only whether NO_PROXY applies: it would silently ignore a setting that it cannot parse.
	applies := httpproxy.Config{HTTPSProxy: "proxy", NoProxy: env.NoProxy}
	if u, err := applies.ProxyFunc()(&url.URL{Scheme: "https", Host: hostPort}); u == nil {
		return nil, err
	}
	if !strings.Contains(setting, "://") {
		setting = "http://" + setting
	}
	proxy, err := url.Parse(setting)
	if err != nil || proxy.Hostname() == "" || strings.Contains(proxy.Path+proxy.RawQuery+proxy.Fragment, "@") {
		return nil, errors.New("HTTPS_PROXY is not of the form http://[USER:PASSWORD@]HOST[:PORT]; percent-encode special characters in the password")
	}
	if proxy.Scheme != "http" && proxy.Scheme != "https" {
		return nil, fmt.Errorf("HTTPS_PROXY names a %s proxy; only http and https ones work", proxy.Scheme)
	}
	return proxy, nil
}

func dialProxy(ctx context.Context, proxy *url.URL) (net.Conn, error) {
	if proxy.Scheme == "https" {
		return (&tls.Dialer{NetDialer: &clampedDialer}).DialContext(ctx, "tcp",
			net.JoinHostPort(proxy.Hostname(), cmp.Or(proxy.Port(), "443")))
	}
	return clampedDialer.DialContext(ctx, "tcp", net.JoinHostPort(proxy.Hostname(), cmp.Or(proxy.Port(), "80")))
}

func sendConnect(c net.Conn, user *url.Userinfo, hostPort string) error {
	req := &http.Request{
		Method: http.MethodConnect, URL: &url.URL{Opaque: hostPort}, Host: hostPort, Header: http.Header{"User-Agent": {"wetdock"}},
	}
	if user != nil {
		password, _ := user.Password()
		req.Header.Set("Proxy-Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(user.Username()+":"+password)))
	}
	if err := req.Write(c); err != nil {
		return err
	}
	resp, err := http.ReadResponse(bufio.NewReader(io.LimitReader(c, 16<<10)), req) //nolint:bodyclose // The body is the connection.
	switch {
	case err != nil:
		return fmt.Errorf("its answer is not HTTP: %w", err)
	case resp.StatusCode == http.StatusProxyAuthRequired && user == nil:
		return errors.New("it wants a password; set HTTPS_PROXY to http://USER:PASSWORD@HOST:PORT")
	case resp.StatusCode == http.StatusProxyAuthRequired:
		return errors.New("it refused the user and password in HTTPS_PROXY")
	case resp.StatusCode/100 != 2:
		return fmt.Errorf("it answered %.100q; let it connect to that port, or add the host to NO_PROXY", resp.Status)
	}
	return nil
}
