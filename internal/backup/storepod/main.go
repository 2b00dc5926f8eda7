package storepod

import (
	"context"
	"crypto/tls"
	"errors"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/wetdock/wetdock/internal/installation"
)

// These are the mount paths of the pod's volume and Secret.
const (
	DataDir   = "/var/lib/wetdock"
	SecretDir = "/etc/wetdock/store"
)

// pings detect a peer whose node has failed.
var pings = http.HTTP2Config{SendPingTimeout: 5 * time.Second, PingTimeout: 10 * time.Second}

// Main is the entry point of the store's pod.
func Main(ctx context.Context, args []string) error {
	flags := flag.NewFlagSet(installation.Store, flag.ContinueOnError)
	dir := flags.String("dir", DataDir, "the volume")
	secretDir := flags.String("secret-dir", SecretDir, "where the Secret "+Secret+" is mounted")
	if err := flags.Parse(args); err != nil {
		return err
	}
	probe, err := os.CreateTemp(*dir, ".trial")
	if errors.Is(err, os.ErrPermission) || errors.Is(err, os.ErrNotExist) {
		return fmt.Errorf("the store's volume: %w; mount one there that user %d may write", err, installation.User)
	} else if err == nil { // A full volume must still be served, so that files can be deleted.
		probe.Close()
		os.Remove(probe.Name())
	}
	control, err := net.Listen("tcp", ":"+strconv.Itoa(installation.ControlPort))
	if err != nil {
		return err
	}
	// The pod is ready without its Secret, because only an installed service can create that Secret.
	health := &http.Server{
		Addr:              ":" + strconv.Itoa(installation.HealthPort),
		ReadHeaderTimeout: 10 * time.Second,
		Handler:           http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") }),
	}
	slog.Info("serving", "volume", *dir)
	g, running := errgroup.WithContext(ctx)
	defer context.AfterFunc(running, func() { health.Close() })()
	g.Go(health.ListenAndServe)
	g.Go(func() error { return Serve(running, control, *dir, *secretDir) })
	if err := g.Wait(); ctx.Err() == nil {
		return err
	}
	return nil
}

// Serve accepts requests from the service only, until ctx is canceled.
func Serve(ctx context.Context, l net.Listener, dir, secretDir string) error {
	s := newServer(dir)
	defer s.audit.Close()
	server := &http.Server{
		Handler: s.handler(), ReadHeaderTimeout: 10 * time.Second, HTTP2: &pings,
		ErrorLog: slog.NewLogLogger(slog.Default().Handler(), slog.LevelWarn),
		// Each handshake reads the Secret, so a change takes effect as soon as the kubelet delivers it.
		TLSConfig: &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) { return serverTLS(secretDir) }},
	}
	defer context.AfterFunc(ctx, func() { server.Close() })()
	if err := server.ServeTLS(l, "", ""); ctx.Err() == nil {
		return err
	}
	return nil
}
