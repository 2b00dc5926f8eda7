package userapi

// Routes for monitoring and debugging a service.
const (
	// RouteHealth needs no credentials, and answers "ok" for as long as the service runs.
	RouteHealth = "GET /healthz"
	// RouteReady needs no credentials. It answers "ok", or 503 while the service cannot do its work.
	RouteReady = "GET /readyz"
	// RouteServiceLogs answers the operator with the last lines of a log. Its query takes component and lines.
	RouteServiceLogs = "GET /v1/service/logs"
	// RouteServiceProfile answers the operator with one of Go's runtime profiles, such as heap or goroutine.
	RouteServiceProfile = "GET /debug/pprof/{profile}"
)

// ServiceLog is the log component of the service itself. The other components are the management API's programs.
const ServiceLog = "service"

// DiskFull is RouteReady's error message while the disk that holds the service's home is full.
const DiskFull = "the disk is full"
