// Package endpoint is the service's own HTTPS endpoint, for what is no object: logs, images, joining,
// and what agents ask and tell.
package endpoint

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"

	"github.com/wetdock/wetdock/internal/artifacts"
	"github.com/wetdock/wetdock/internal/auth/audit"
	"github.com/wetdock/wetdock/internal/auth/project"
	"github.com/wetdock/wetdock/internal/auth/signin"
	"github.com/wetdock/wetdock/internal/backup"
	"github.com/wetdock/wetdock/internal/backup/loadedimages"
	"github.com/wetdock/wetdock/internal/base/pki"
	"github.com/wetdock/wetdock/internal/cluster"
	"github.com/wetdock/wetdock/internal/clusterclient"
	"github.com/wetdock/wetdock/internal/loadbalancer"
	"github.com/wetdock/wetdock/internal/management"
	"github.com/wetdock/wetdock/internal/network/frontdoor"
	"github.com/wetdock/wetdock/internal/plane"
	"github.com/wetdock/wetdock/internal/service/gc"
	"github.com/wetdock/wetdock/internal/wire/agentapi"
	"github.com/wetdock/wetdock/internal/wire/jointoken"
	"github.com/wetdock/wetdock/internal/wire/rpc"
	"github.com/wetdock/wetdock/internal/wire/userapi"
)

// maxBody bounds every request but an image's. A Cluster with all its CAs stays below it.
const maxBody = 4 << 20

// Server answers wire's routes.
type Server struct {
	Info      userapi.ServiceInfo
	Base      Base
	Images    *loadedimages.Archives
	Records   *management.Records
	Clusters  *cluster.Reconciler
	Runner    plane.Runner
	Host      Host
	Guests    *clusterclient.Pool
	Supply    *artifacts.Supply
	Changes   *Changes
	Collector *gc.Collector
	Metrics   http.Handler

	Balancers *loadbalancer.Reconciler
	Backups   *backup.Keeper
	Projects  *project.Reconciler
	Logins    *signin.Logins
	OIDC      *signin.OIDC
	Audit     audit.Keeper
	// Management leads to the management API, as the service.
	Management *rest.Config
	// ManagementAPI reports its version. It is nil in an installation.
	ManagementAPI func() userapi.ManagementAPI
	// Proxy leads there as the person in a call's context. It is set in an installation, whose service can impersonate nobody.
	Proxy *rest.Config

	Console Console

	ServiceCA       pki.Authority
	CertificateLife time.Duration
	// PeopleCA is the management API's bundle, which people's certificates chain to.
	PeopleCA string
	// Certificate returns the endpoint's own, followed by its CA's, which tokens pin.
	Certificate func() (*tls.Certificate, error)
	// NewToken makes a token for machines elsewhere.
	NewToken func(expires time.Time) jointoken.Token

	failures signin.Limiter

	verdict verdict
}

// handler leaves it to the caller to answer an error.
type handler func(http.ResponseWriter, *http.Request) error

func (s *Server) routes() map[string]handler {
	return map[string]handler{
		userapi.RouteVersion:     s.version,
		userapi.RouteConsoleLink: s.consoleLink,
		userapi.RouteCheck:       s.check,
		userapi.RouteLogs:        s.forCluster("get", "logs", s.logs),
		userapi.RouteMetrics:     s.forCluster("get", "metrics", s.metrics),
		userapi.RouteLoadImage:   s.forCluster("create", "images", s.loadImage),
		userapi.RouteCreateToken: s.forCluster("create", "tokens", s.createToken),
		userapi.RouteListTokens:  s.forCluster("list", "tokens", s.listTokens),
		userapi.RouteRevokeToken: s.forCluster("delete", "tokens", s.revokeToken),
		userapi.RouteBalancers:   s.balancers,
		userapi.RouteVersions:    s.versions,
		userapi.RouteOperate:     s.forCluster("create", "operations", s.operate),

		userapi.RouteProjects: s.projects,
		userapi.RouteMembers:  s.forProject("list", "members", s.members),
		userapi.RouteGrant:    s.forProject("update", "members", s.grant),
		userapi.RouteRevoke:   s.forProject("delete", "members", s.revoke),
		userapi.RoutePools:    s.forProject("list", "pools", s.pools),
		userapi.RouteDropNode: s.forCluster("delete", "nodes", s.dropNode),

		userapi.RouteApplySecret: s.forProject("update", "secrets", s.applySecret),

		userapi.RouteVerifyBackup:   s.verifyBackup,
		userapi.RouteBackupSettings: s.forOperator("get", "backupsettings", s.backupSettings),
		userapi.RouteChangeBackups:  s.forOperator("update", "backupsettings", s.changeBackups),
		userapi.RouteImportBackups:  s.forOperator("update", "backupsettings", s.importBackups),
		userapi.RouteBackupKeys:     s.forOperator("get", "backupkeys", s.backupKeys),

		userapi.RouteSignIn:         s.forStranger(s.signIn),
		userapi.RouteBeginOIDC:      s.forStranger(s.beginOIDC),
		userapi.RouteFinishOIDC:     s.forStranger(s.finishOIDC),
		userapi.RouteSignOut:        s.signOut,
		userapi.RoutePass:           s.managementPass,
		userapi.RouteClusterPass:    s.forCluster("get", "contents", s.clusterPass),
		userapi.RouteKubeconfig:     s.forCluster("get", "contents", s.kubeconfig),
		userapi.RouteCreateRobot:    s.forProject("create", "tokens", s.createRobot),
		userapi.RouteInvite:         s.forPeople("create", "invitations", s.invite),
		userapi.RouteSignOutUser:    s.forPeople("delete", "signins", s.signOutUser),
		userapi.RouteSetProvider:    s.forPeople("update", "providers", s.setProvider),
		userapi.RouteProvider:       s.forPeople("get", "providers", s.provider),
		userapi.RouteRemoveProvider: s.forPeople("delete", "providers", s.removeProvider),
		userapi.RouteAudit:          s.forProject("get", "audit", s.projectAudit),
		userapi.RouteClusterAudit:   s.forCluster("get", "audit", s.clusterAudit),
		userapi.RouteWholeAudit:     s.forOperator("get", "audit", s.wholeAudit),

		userapi.RouteGC:             s.forOperator("delete", "garbage", s.collect),
		userapi.RouteServiceMetrics: s.forScraper(s.forOperator("get", "metrics", s.serviceMetrics)),
		userapi.RouteServiceLogs:    s.forOperator("get", "logs", s.serviceLogs),
		userapi.RouteServiceProfile: s.forOperator("get", "logs", serviceProfile),
		userapi.RouteHealth:         healthy,
		userapi.RouteReady:          s.ready,

		agentapi.RouteOffer:   s.offer,
		agentapi.RouteJoin:    s.join,
		agentapi.RouteProgram: s.program,
		agentapi.RouteRenew:   s.renew,

		agentapi.RouteConfig:       s.forMachine(s.config),
		agentapi.RouteReport:       s.forMachine(s.report),
		agentapi.RouteReadiness:    s.forMachine(readiness),
		agentapi.RouteCertificates: s.forMachine(s.certificates),
		agentapi.RouteImage:        s.forMachine(s.image),
		agentapi.RouteLeave:        s.forMachine(s.leave),
		agentapi.RouteWipeStarted:  s.forRemoval(s.wipeStarted),
		agentapi.RouteWipeDone:     s.forRemoval(s.wipeDone),
	}
}

func (s *Server) version(w http.ResponseWriter, _ *http.Request) error {
	info := s.Info
	if s.ManagementAPI != nil {
		info.ManagementAPI = s.ManagementAPI()
	}
	return reply(w, info)
}

// Handler answers wire's routes. Called in this process, it takes the caller from people.From.
func (s *Server) Handler() *http.ServeMux {
	mux := http.NewServeMux()
	for route, h := range s.routes() {
		mux.HandleFunc(route, func(w http.ResponseWriter, r *http.Request) {
			if r.TLS != nil && len(r.TLS.VerifiedChains) > 0 {
				recognise(r)
			}
			if err := s.audited(h)(w, r); err != nil && r.Context().Err() == nil {
				fail(w, r, err)
			}
		})
	}
	return mux
}

// Serve answers until ctx ends.
func (s *Server) Serve(ctx context.Context, l net.Listener) error {
	return ServeTLS(ctx, l, &tls.Config{
		MinVersion: tls.VersionTLS13, ClientAuth: tls.VerifyClientCertIfGiven, ClientCAs: pki.Pool(s.ServiceCA.Bundle() + s.PeopleCA),
		GetCertificate:     func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return s.Certificate() },
		GetConfigForClient: s.Console.forBrowsers(),
	}, s.Console.beside(s.Handler()))
}

// ServeTLS answers with h until ctx ends. It bounds the connections on which h has not called Recognise.
func ServeTLS(ctx context.Context, l net.Listener, config *tls.Config, h http.Handler) error {
	strangers := &strangers{lobby: frontdoor.NewLobby(1024, 256)}
	server := &http.Server{
		Handler: h, TLSConfig: config, ReadHeaderTimeout: 20 * time.Second, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 32 << 10,
		ConnContext: strangers.enter, ConnState: strangers.follow,
		BaseContext: func(net.Listener) context.Context { return ctx },
		// Anyone can cause a failed handshake, so none is worth a line.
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

func refuse(status int, format string, args ...any) error {
	return &rpc.Error{Status: status, Message: fmt.Sprintf(format, args...)}
}

func fail(w http.ResponseWriter, r *http.Request, err error) {
	refusal, ok := errors.AsType[*rpc.Error](err)
	if !ok {
		refusal = &rpc.Error{Status: http.StatusInternalServerError, Message: err.Error()}
		if apierrors.IsInvalid(err) {
			refusal.Status = http.StatusUnprocessableEntity
		} else {
			slog.Warn("a request failed", "route", r.Pattern, "error", err)
		}
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(refusal.Status)
	_ = json.NewEncoder(w).Encode(refusal) // The caller may be gone.
}

func reply(w http.ResponseWriter, v any) error {
	w.Header().Set("Content-Type", "application/json")
	return json.NewEncoder(w).Encode(v)
}

func read(w http.ResponseWriter, r *http.Request, v any) error {
	control := http.NewResponseController(w)
	_ = control.SetReadDeadline(time.Now().Add(time.Minute)) // Both of the server's protocols support it.
	defer func() { _ = control.SetReadDeadline(time.Time{}) }()
	err := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxBody)).Decode(v)
	if tooLarge, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return refuse(http.StatusRequestEntityTooLarge, "the request is larger than its limit of %d KiB", tooLarge.Limit>>10)
	} else if err != nil {
		return refuse(http.StatusBadRequest, "the request is not JSON: %v", err)
	}
	return nil
}

// verified returns the caller's certificate if it chains to the bundle.
func verified(r *http.Request, bundle string) *x509.Certificate {
	if r.TLS == nil {
		return nil
	}
	for _, chain := range r.TLS.VerifiedChains {
		if pki.InBundle(chain[len(chain)-1], bundle) {
			return chain[0]
		}
	}
	return nil
}
