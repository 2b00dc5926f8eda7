package endpoint

import (
	"cmp"
	"context"
	"errors"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/wire/userapi"
	"github.com/wetdock/wetdock/internal/wire/users"
)

// try refuses what the management API would if the caller changed old, which may be nil, into next. It changes nothing.
// Whatever the service does with a caller's spec comes after it: the API's rules and walls see only what is sent there.
func (s *Server) try(r *http.Request, old, next *v1.Cluster) error {
	return asRefusal(s.dryRunAsCaller(r, func(ctx context.Context, api client.Client) error {
		if old == nil {
			return api.Create(ctx, next.DeepCopy())
		}
		return api.Patch(ctx, next.DeepCopy(), client.MergeFrom(old))
	}))
}

// dryRunAsCaller gives write a client that has the caller's rights and changes nothing. The operator may do anything.
func (s *Server) dryRunAsCaller(r *http.Request, write func(context.Context, client.Client) error) error {
	who, err := s.person(r)
	if err != nil || who.IsOperator() {
		return err
	}
	ctx, config := users.With(r.Context(), who), s.Proxy
	if config == nil {
		config = rest.CopyConfig(s.Management)
		config.Impersonate = rest.ImpersonationConfig{UserName: who.Name, Groups: who.Groups}
	}
	api, err := client.New(config, client.Options{Scheme: s.Records.Scheme(), Mapper: s.Records.RESTMapper(), DryRun: new(true)})
	if err != nil {
		return err
	}
	return write(ctx, api)
}

// asRefusal passes on an answer of the management API with its status, and leaves out which of its policies has refused.
func asRefusal(err error) error {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok {
		return err
	}
	why := userapi.PolicyReason(status.ErrStatus.Message)
	return refuse(int(status.ErrStatus.Code), "%s", cmp.Or(why, status.ErrStatus.Message))
}
