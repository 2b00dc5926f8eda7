package storepod

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/wetdock/wetdock/internal/auth/audit"
	"github.com/wetdock/wetdock/internal/backup/loadedimages"
	"github.com/wetdock/wetdock/internal/backup/store"
	"github.com/wetdock/wetdock/internal/base/pause"
	"github.com/wetdock/wetdock/internal/base/pki"
	"github.com/wetdock/wetdock/internal/installation"
	"github.com/wetdock/wetdock/internal/wire/rpc"
)

const (
	base = "https://" + serverName
	// dialTime bounds finding the pod, connecting, and the handshake, each.
	dialTime = 5 * time.Second
)

// Client is the service's way to the store.
type Client struct {
	api    client.Client
	dial   installation.Dial
	ca     pki.Authority
	http   *http.Client
	images *loadedimages.Archives
	audit  *auditLog
}

// NewClient calls nothing yet. api must not answer from a cache, and own returns the service's client certificate.
func NewClient(api client.Client, dial installation.Dial, ca pki.Authority, own func() (*tls.Certificate, error)) *Client {
	c := &Client{api: api, dial: dial, ca: ca}
	c.http = &http.Client{Transport: &http.Transport{
		DialContext: c.connect, TLSHandshakeTimeout: dialTime, ForceAttemptHTTP2: true, HTTP2: &pings, DisableCompression: true,
		TLSClientConfig: &tls.Config{
			MinVersion: tls.VersionTLS13, RootCAs: pki.Pool(ca.Bundle()),
			GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return own() },
		},
	}}
	c.images, c.audit = &loadedimages.Archives{Store: part{c, imagesPart}}, &auditLog{client: c}
	return c
}

// Backups is the default store of backups.
func (c *Client) Backups() store.Store { return part{c, backupsPart} }

// Images are the loaded ones.
func (c *Client) Images() *loadedimages.Archives { return c.images }

// Audit is the service's log.
func (c *Client) Audit() audit.Keeper { return c.audit }

// Close ends the connection.
func (c *Client) Close() { c.http.CloseIdleConnections() }

// Await has the store trust this client's CA, and returns once it answers.
func (c *Client) Await(ctx context.Context, limit time.Duration) error {
	for began := time.Now(); ; {
		if err := c.tend(ctx); err == nil || time.Since(began) > limit || !pause.For(ctx, time.Second/2) {
			return err
		}
	}
}

// Run keeps the store's Secret, and sends the audit entries that had to wait, until ctx ends.
func (c *Client) Run(ctx context.Context) error {
	defer c.Close()
	const soon, seldom = 500 * time.Millisecond, 10 * time.Second
	var said string
	for rest := soon; ; {
		switch err := c.tend(ctx); {
		case err == nil && said != "":
			slog.Info("the store answers")
			fallthrough
		case err == nil:
			said, rest = "", seldom
		case ctx.Err() == nil && err.Error() != said:
			slog.Warn("backups to the store, image loads and the audit log must wait", "error", err)
			said, rest = err.Error(), soon
		default:
			rest = min(rest*3/2, seldom)
		}
		if !pause.For(ctx, rest) {
			return nil
		}
	}
}

func (c *Client) tend(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	if err := c.ensureSecret(ctx, time.Now()); err != nil {
		return fmt.Errorf("keep the Secret %s: %w", Secret, err)
	}
	err := c.call(ctx, routePing, nil, nil)
	if errors.Is(err, errNoCertificate) {
		return errors.Join(err, c.nudge(ctx, time.Now()))
	} else if err != nil {
		return err
	}
	return c.audit.flush(ctx)
}

func (c *Client) connect(ctx context.Context, _, _ string) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTime)
	defer cancel()
	pod, err := c.pod(ctx)
	if err != nil {
		return nil, err
	}
	conn, err := c.dial(ctx, pod, installation.ControlPort)
	if err != nil {
		return nil, fmt.Errorf("its pod %s on node %s does not answer: %w", pod.Name, pod.Spec.NodeName, err)
	}
	return conn, nil
}

func (c *Client) pods(ctx context.Context) ([]corev1.Pod, error) {
	var pods corev1.PodList
	err := c.api.List(ctx, &pods, client.InNamespace(installation.Namespace), client.MatchingLabels(installation.Labels(installation.Store)))
	return pods.Items, err
}

func (c *Client) pod(ctx context.Context) (*corev1.Pod, error) {
	pods, err := c.pods(ctx)
	if err != nil {
		return nil, err
	}
	err = fmt.Errorf("it has no pod; see kubectl get events -n %s", installation.Namespace)
	for i := range pods {
		pod := &pods[i]
		fault := faultOf(pod)
		if fault == "" {
			return pod, nil
		}
		err = fmt.Errorf("its pod %s %s", pod.Name, fault)
	}
	return nil, err
}

// faultOf says why a pod cannot answer, if its status shows that.
func faultOf(pod *corev1.Pod) string {
	if pod.DeletionTimestamp != nil {
		return "is being deleted"
	}
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.PodScheduled && c.Status == corev1.ConditionFalse {
			return "is pending: " + c.Message
		}
	}
	for _, c := range pod.Status.ContainerStatuses {
		if waiting := c.State.Waiting; waiting != nil {
			return strings.TrimSuffix("is waiting: "+waiting.Reason+": "+waiting.Message, ": ")
		}
	}
	if pod.Status.Phase != corev1.PodRunning {
		return "is " + strings.ToLower(string(pod.Status.Phase))
	}
	return ""
}

func (c *Client) call(ctx context.Context, route string, body, result any, args ...string) error {
	req, err := rpc.NewRequest(ctx, base, route, body, args...)
	if err != nil {
		return err
	}
	return explain(rpc.Call(c.http, req, result))
}

var errNoCertificate = errors.New("its pod has yet to get the Secret " + Secret)

func explain(err error) error {
	refusal, refused := errors.AsType[*rpc.Error](err)
	_, distrusted := errors.AsType[*tls.CertificateVerificationError](err)
	alert, _ := errors.AsType[*net.OpError](err)
	switch {
	case err == nil, errors.Is(err, context.Canceled):
		return err
	case refused && refusal.Status == http.StatusGone:
		return fmt.Errorf("%w %s", store.ErrMissing, where)
	case refused:
		return errors.New(refusal.Message) // Its status is not the one for the service's own caller.
	case distrusted, alert != nil && alert.Op == "remote error":
		err = errNoCertificate
	}
	return fmt.Errorf("the store %s is unreachable: %w", where, rpc.Cause(err))
}
