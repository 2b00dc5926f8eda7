package endpoint

import (
	"net/http"
	"regexp"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/wetdock/wetdock/internal/gc"
	"github.com/wetdock/wetdock/internal/wire"
)

// forOperator admits people who have the right in every project.
func (s *Server) forOperator(verb, subresource string, next handler) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		if err := s.authorize(r, verb, subresource, ""); err != nil {
			return err
		}
		return next(w, r)
	}
}

func (s *Server) collect(w http.ResponseWriter, r *http.Request) error {
	query := r.URL.Query()
	orphans, err := s.Collector.Collect(r.Context(), gc.Options{DryRun: query.Has("dry-run"), Doubtful: query.Has("all")})
	if err != nil {
		return err
	}
	return reply(w, wire.Garbage{Items: orphans})
}

var ownMetrics = sync.OnceValue(func() http.Handler {
	registry := prometheus.NewRegistry()
	liveHeap := collectors.GoRuntimeMetricsRule{Matcher: regexp.MustCompile(`^/gc/heap/live:bytes$`)}
	registry.MustRegister(collectors.NewGoCollector(collectors.WithGoCollectorRuntimeMetrics(liveHeap)), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
})

func serviceMetrics(w http.ResponseWriter, r *http.Request) error {
	ownMetrics().ServeHTTP(w, r)
	return nil
}
