package service

import (
	"net/http"

	"github.com/wetdock/wetdock/internal/atomicfile"
	"github.com/wetdock/wetdock/internal/metrics"
	"github.com/wetdock/wetdock/internal/plane"
	"github.com/wetdock/wetdock/internal/records"
)

func (s *service) metrics(recs *records.Records) http.Handler {
	source := &metrics.Source{Records: recs, Runner: s.runner, ServiceID: s.ID, OwnKeys: func() (string, plane.Keys, error) {
		var k keyring // From the file, since those in memory are another goroutine's.
		err := atomicfile.ReadJSON(s.home.Keys(), &k)
		return k.ServiceCA.Bundle(), k.Management, err
	}}
	return source.Handler()
}
