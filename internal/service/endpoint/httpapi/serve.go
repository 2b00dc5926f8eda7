package httpapi

import (
	"context"
	"crypto/tls"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/wetdock/wetdock/internal/network/frontdoor"
)

// ServeTLS serves h until ctx is canceled. It limits the number of connections on which h has not called MarkAuthenticated.
func ServeTLS(ctx context.Context, l net.Listener, config *tls.Config, h http.Handler) error {
	pending := &pendingConns{limiter: frontdoor.NewPendingConns(1024, 256)}
	server := &http.Server{
		Handler: h, TLSConfig: config, ReadHeaderTimeout: 20 * time.Second, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 32 << 10,
		ConnContext: pending.add, ConnState: pending.onStateChange,
		BaseContext: func(net.Listener) context.Context { return ctx },
		// Anyone can cause a failed handshake, so those are logged only at the debug level.
		ErrorLog: slog.NewLogLogger(slog.Default().Handler(), slog.LevelDebug),
		HTTP2:    &http.HTTP2Config{SendPingTimeout: 30 * time.Second, MaxConcurrentStreams: 32, MaxReadFrameSize: 64 << 10},
	}
	stop := context.AfterFunc(ctx, func() { server.Close() })
	defer stop()
	if err := server.ServeTLS(l, "", ""); ctx.Err() == nil {
		return err
	}
	return nil
}
