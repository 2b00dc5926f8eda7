package endpoint

import (
	"errors"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/people"
)

// try refuses what the management API would if the caller changed old, which may be nil, into next. It changes nothing.
// Whatever the service does with a caller's spec comes after it: the API's rules and walls see only what is sent there.
func (s *Server) try(r *http.Request, old, next *v1.Cluster) error {
	who, err := s.person(r)
	if err != nil || who.IsOperator() {
		return err
	}
	ctx, config := people.With(r.Context(), who), s.Proxy
	if config == nil {
		config = rest.CopyConfig(s.Management)
		config.Impersonate = rest.ImpersonationConfig{UserName: who.Name, Groups: who.Groups}
	}
	api, err := client.New(config, client.Options{Scheme: s.Records.Scheme(), Mapper: s.Records.RESTMapper(), DryRun: new(true)})
	if err != nil {
		return err
	}
	if old == nil {
		err = api.Create(ctx, next.DeepCopy())
	} else {
		err = api.Patch(ctx, next.DeepCopy(), client.MergeFrom(old))
	}
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok {
		return refuse(int(status.ErrStatus.Code), "%v", err)
	}
	return err
}
