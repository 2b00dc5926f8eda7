// Package client talks to a service: to its management API for objects, and to its endpoint for the rest.
package client

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	kube "sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/wire"
	"github.com/wetdock/wetdock/internal/wire/rpc"
	"github.com/wetdock/wetdock/internal/wire/userapi"
)

// callTimeout bounds a request that does not stream, so that a hung service cannot hang the command.
const callTimeout = time.Minute

// Client works in one project of one service.
type Client struct {
	Project string
	Service string // see Config.Service
	User    string // the signed-in user; empty for the operator

	server   string
	api      kube.WithWatch
	endpoint *http.Client
}

// New returns a client without sending any request. The client honours HTTPS_PROXY, except for loopback addresses.
func New(config *Config, project string) (*Client, error) {
	log.SetLogger(logr.Discard()) // The library prints a stack trace if no logger is set after 30 s.
	scheme := runtime.NewScheme()
	if err := errors.Join(v1.AddToScheme(scheme), corev1.AddToScheme(scheme)); err != nil {
		return nil, err
	}
	// The kinds are known in advance, so no command has to wait for discovery.
	mapper := meta.NewDefaultRESTMapper(nil)
	mapper.Add(v1.GroupVersion.WithKind("Cluster"), meta.RESTScopeNamespace)
	mapper.Add(v1.GroupVersion.WithKind("Machine"), meta.RESTScopeNamespace)
	mapper.Add(v1.GroupVersion.WithKind("Volume"), meta.RESTScopeNamespace)
	mapper.Add(v1.GroupVersion.WithKind("Removal"), meta.RESTScopeRoot)
	mapper.Add(corev1.SchemeGroupVersion.WithKind("Secret"), meta.RESTScopeNamespace)
	mapper.Add(corev1.SchemeGroupVersion.WithKind("Namespace"), meta.RESTScopeRoot)
	mapper.Add(v1.GroupVersion.WithKind("AddressPool"), meta.RESTScopeRoot)
	mapper.Add(v1.GroupVersion.WithKind("LoadBalancer"), meta.RESTScopeNamespace)
	mapper.Add(v1.GroupVersion.WithKind("FirewallRule"), meta.RESTScopeNamespace)
	mapper.Add(v1.GroupVersion.WithKind("Backup"), meta.RESTScopeNamespace)
	mapper.Add(v1.GroupVersion.WithKind("Project"), meta.RESTScopeRoot)

	cfg := rest.CopyConfig(config.rest)
	cfg.UserAgent = "wetdock"
	cfg.ContentType = runtime.ContentTypeJSON
	cfg.QPS = -1
	cfg.WarningHandlerWithContext = rest.NoWarnings{}
	c := &Client{Project: project, Service: config.Service(), server: strings.TrimSuffix(cfg.Host, "/")}
	endpoint := rest.CopyConfig(cfg)
	endpoint.ServerName = wire.ServiceName
	if login := config.Login; login != nil {
		c.User = login.User
		endpoint.BearerToken = login.Token
		cfg.Wrap(func(next http.RoundTripper) http.RoundTripper { return &accessTokenTransport{client: c, next: next} })
	}
	var errAPI, errEndpoint error
	c.api, errAPI = kube.NewWithWatch(cfg, kube.Options{Scheme: scheme, Mapper: mapper})
	c.endpoint, errEndpoint = rest.HTTPClientFor(endpoint)
	if err := cmp.Or(errAPI, errEndpoint); err != nil {
		return nil, fmt.Errorf("use %s: %w", config.Path, err)
	}
	return c, nil
}

// NoServiceError reports that there is no service to talk to. The remedy is to start one.
type NoServiceError struct{ cause string }

func (e *NoServiceError) Error() string { return e.cause }

// NotFoundError reports that no object, such as a cluster or a node, has the given name.
type NotFoundError struct{ message string }

func (e *NotFoundError) Error() string { return e.message }

func notFound(what string, others []string) error {
	const most = 10
	if len(others) > most {
		others = append(others[:most:most], "...")
	}
	if len(others) > 0 {
		what += "; it has " + strings.Join(others, ", ")
	}
	return &NotFoundError{what}
}

// call runs one request that does not stream.
func (c *Client) call(ctx context.Context, do func(context.Context) error) error {
	bounded, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	err := do(bounded)
	return cmp.Or(c.diskFullError(ctx, err), c.explain(ctx, err))
}

// explain turns the error of a request into one that a user can act on.
func (c *Client) explain(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	// The request for an access token fails inside the request that needed the token, so its error is wrapped.
	if refusal, ok := errors.AsType[*rpc.Error](err); ok {
		return refusal
	}
	if absent, ok := errors.AsType[*NoServiceError](err); ok {
		return absent
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return &NoServiceError{fmt.Sprintf("what answers at %s is not the service that this client was set up for (%v)",
			c.server, errors.Unwrap(err))}
	}
	// The endpoint rejects a revoked or expired certificate with a TLS alert.
	// The front door sends a different alert while it has no backend.
	if alert, ok := errors.AsType[*net.OpError](err); apierrors.IsUnauthorized(err) ||
		ok && alert.Op == "remote error" && strings.Contains(alert.Err.Error(), "certificate") {
		return &NoServiceError{fmt.Sprintf("the service at %s does not accept this client's credentials", c.server)}
	}
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return &NoServiceError{fmt.Sprintf("the service at %s does not answer (%v)", c.server, failure.Err)}
	}
	status, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok {
		return err
	}
	switch details := status.ErrStatus.Details; {
	case apierrors.IsForbidden(err):
		return forbidden(status.ErrStatus)
	case details == nil:
	case apierrors.IsNotFound(err) && details.Kind == "namespaces":
		return fmt.Errorf("there is no project %q", c.Project)
	case apierrors.IsInvalid(err) && len(details.Causes) > 0:
		lines := []string{fmt.Sprintf("%s %s is refused:", strings.ToLower(details.Kind), details.Name)}
		for _, cause := range details.Causes {
			switch {
			case strings.Contains(cause.Message, "validation rules were not checked"):
			case cause.Field == "" || cause.Field == "<nil>":
				lines = append(lines, strings.TrimPrefix(cause.Message, `Invalid value: "object": `))
			default:
				lines = append(lines, cause.Field+": "+strings.TrimPrefix(cause.Message, `Invalid value: "object": `))
			}
		}
		return errors.New(strings.Join(lines, "\n"))
	}
	return err
}

// forbidden rewrites a Forbidden status for users. It omits the name of the policy that denied the request.
func forbidden(status metav1.Status) error {
	switch why := userapi.PolicyReason(status.Message); {
	case why != "":
		status.Message = why
	case strings.HasSuffix(status.Message, "at the cluster scope"):
		status.Message += ": that is for the operator"
	case strings.Contains(status.Message, `" cannot get resource "secrets"`):
		status.Message += ": that needs the role admin; wetdock project list shows your roles"
	case strings.Contains(status.Message, `" cannot `):
		status.Message += "; wetdock project list shows your roles"
	}
	return &apierrors.StatusError{ErrStatus: status}
}

func (c *Client) key(name string) kube.ObjectKey {
	return kube.ObjectKey{Namespace: c.Project, Name: name}
}
