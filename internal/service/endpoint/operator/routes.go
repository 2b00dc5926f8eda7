// Package operator serves the routes about the service itself: its version, health, metrics, logs and profiles,
// garbage collection, and the settings of backups.
package operator

import (
	"net/http"

	"github.com/wetdock/wetdock/internal/backup"
	"github.com/wetdock/wetdock/internal/management"
	"github.com/wetdock/wetdock/internal/service/endpoint/httpapi"
	"github.com/wetdock/wetdock/internal/service/gc"
	"github.com/wetdock/wetdock/internal/wire/userapi"
)

// Config holds the dependencies of the routes.
type Config struct {
	Guard      *httpapi.Guard
	Management *management.Client
	Platform   Platform
	Backups    *backup.Manager
	Collector  *gc.Collector
	Metrics    http.Handler
	Info       userapi.ServiceInfo
	// ManagementAPI returns the version of the management API. It is nil in an installation.
	ManagementAPI func() userapi.ManagementAPI
}

type handlers struct {
	Config
	readiness readinessCache
}

// New returns the routes, each with the check that its callers must pass.
func New(c Config) httpapi.Routes {
	h := &handlers{Config: c}
	g := c.Guard
	return httpapi.Routes{
		// Anyone may call these.
		userapi.RouteVersion: h.version,
		userapi.RouteHealth:  healthy,
		userapi.RouteReady:   h.ready,

		userapi.RouteServiceMetrics: g.OrServiceAccount(g.ForOperator("get", "metrics", h.serviceMetrics)),
		userapi.RouteServiceLogs:    g.ForOperator("get", "logs", h.serviceLogs),
		userapi.RouteServiceProfile: g.ForOperator("get", "logs", serviceProfile),
		userapi.RouteGC:             g.ForOperator("delete", "garbage", h.collectGarbage),

		userapi.RouteBackupSettings: g.ForOperator("get", "backupsettings", h.backupSettings),
		userapi.RouteChangeBackups:  g.ForOperator("update", "backupsettings", h.changeBackups),
		userapi.RouteImportBackups:  g.ForOperator("update", "backupsettings", h.importBackups),
		userapi.RouteBackupKeys:     g.ForOperator("get", "backupkeys", h.backupKeys),
	}
}
