package endpoint

import (
	"encoding/json"
	"net/http"

	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/volume/loss"
	"github.com/wetdock/wetdock/internal/wire/rpc"
	"github.com/wetdock/wetdock/internal/wire/userapi"
)

// check lets a client learn, before it records a spec, what the controller would say to it.
func (s *Server) check(w http.ResponseWriter, r *http.Request) error {
	if err := s.authorize(r, "create", "", ""); err != nil {
		return err
	}
	var wanted, c v1.Cluster
	if err := read(w, r, &wanted); err != nil {
		return err
	}
	key := client.ObjectKey{Namespace: r.PathValue("project"), Name: wanted.Name}
	if err := client.IgnoreNotFound(s.Records.Fresh.Get(r.Context(), key, &c)); err != nil {
		return err
	}
	var old *v1.Cluster
	if c.UID != "" {
		old = c.DeepCopy()
	}
	c.Namespace, c.Name, c.Spec = key.Namespace, key.Name, wanted.Spec
	if err := s.try(r, old, &c); err != nil {
		return err
	}
	noteOf(r).Verb = "" // It changes nothing.

	events := json.NewEncoder(rpc.Flushing{ResponseWriter: w})
	send := func(e userapi.CheckEvent) { _ = events.Encode(e) } // A caller that is gone ends the request's context.
	verdict, err := s.Clusters.Check(r.Context(), &c, func(line string) { send(userapi.CheckEvent{Progress: line}) })
	if verdict.Notice != "" {
		verdict.Warnings = append(verdict.Warnings, verdict.Notice)
	}
	for _, warning := range verdict.Warnings {
		send(userapi.CheckEvent{Warning: warning})
	}
	var lost loss.Volumes
	if err == nil {
		lost, err = s.Clusters.Loss(r.Context(), &c)
	}
	if err != nil {
		return events.Encode(userapi.CheckEvent{Error: err.Error()})
	}
	return events.Encode(userapi.CheckEvent{Version: verdict.Version, Loss: lost.String(), Volumes: lost.Names()})
}
