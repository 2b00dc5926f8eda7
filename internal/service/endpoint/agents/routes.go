// Package agents serves the routes that machines call: joining, configuration, reports, certificates, downloads and removal.
package agents

import (
	"time"

	"github.com/wetdock/wetdock/internal/artifacts"
	"github.com/wetdock/wetdock/internal/backup/loadedimages"
	"github.com/wetdock/wetdock/internal/base/pki"
	"github.com/wetdock/wetdock/internal/management"
	"github.com/wetdock/wetdock/internal/service/endpoint/httpapi"
	"github.com/wetdock/wetdock/internal/wire/agentapi"
)

// Config holds the dependencies of the routes.
type Config struct {
	Management      *management.Client
	NodeRanges      *management.NodeRanges
	Artifacts       *artifacts.Manager
	Images          *loadedimages.Archives
	Changes         *Changes
	ServiceCA       pki.Authority
	CertificateLife time.Duration
}

type handlers struct{ Config }

// New returns the routes, each with the check that its callers must pass.
func New(c Config) httpapi.Routes {
	h := &handlers{Config: c}
	return httpapi.Routes{
		// These handlers authenticate the caller themselves.
		agentapi.RouteOffer:  h.offer,  // a join token
		agentapi.RouteJoin:   h.join,   // a join token
		agentapi.RouteBinary: h.binary, // a join token or a machine's certificate
		agentapi.RouteRenew:  h.renew,  // a machine's certificate, which may have expired, and a signature by its key

		agentapi.RouteConfig:       h.forMachine(h.config),
		agentapi.RouteReport:       h.forMachine(h.report),
		agentapi.RouteReadiness:    h.forMachine(readiness),
		agentapi.RouteCertificates: h.forMachine(h.certificates),
		agentapi.RouteImage:        h.forMachine(h.image),
		agentapi.RouteLeave:        h.forMachine(h.leave),
		agentapi.RouteWipeStarted:  h.forRemoval(h.wipeStarted),
		agentapi.RouteWipeDone:     h.forRemoval(h.wipeDone),
	}
}
