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
	"github.com/wetdock/wetdock/internal/base/poll"
	"github.com/wetdock/wetdock/internal/installation"
	"github.com/wetdock/wetdock/internal/wire/rpc"
)

const (
	baseURL = "https://" + serverName
	// dialTimeout applies separately to finding the pod, connecting, and the TLS handshake.
	dialTimeout = 5 * time.Second
)

// Client is the service's client for the store.
type Client struct {
	api    client.Client
	dial   installation.Dial
	ca     pki.Authority
	http   *http.Client
	images *loadedimages.Archives
	audit  *auditLog
}

// NewClient makes no requests. api must not read from a cache, and own returns the service's client certificate.
func NewClient(api client.Client, dial installation.Dial, ca pki.Authority, own func() (*tls.Certificate, error)) *Client {
	c := &Client{api: api, dial: dial, ca: ca}
	c.http = &http.Client{Transport: &http.Transport{
		DialContext: c.connect, TLSHandshakeTimeout: dialTimeout, ForceAttemptHTTP2: true, HTTP2: &pings, DisableCompression: true,
		TLSClientConfig: &tls.Config{
			MinVersion: tls.VersionTLS13, RootCAs: pki.Pool(ca.Bundle()),
			GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return own() },
		},
	}}
	c.images = &loadedimages.Archives{Store: section{c, imagesSection}}
	c.audit = &auditLog{client: c}
	return c
}

// Backups returns the default store for backups.
func (c *Client) Backups() store.Store { return section{c, backupsSection} }

// Images returns the loaded images.
func (c *Client) Images() *loadedimages.Archives { return c.images }

// Audit returns the service's audit log.
func (c *Client) Audit() audit.Sink { return c.audit }

// Close closes the connection.
func (c *Client) Close() { c.http.CloseIdleConnections() }

// Await makes the store trust this client's CA, and returns once the store responds.
func (c *Client) Await(ctx context.Context, timeout time.Duration) error {
	return poll.Until(ctx, time.Second/2, timeout, func() error { return c.reconcile(ctx) })
}

// Run maintains the store's Secret and sends buffered audit entries until ctx is canceled.
func (c *Client) Run(ctx context.Context) error {
	defer c.Close()
	const minInterval, maxInterval = 500 * time.Millisecond, 10 * time.Second
	var lastError string
	for interval := minInterval; ; {
		switch err := c.reconcile(ctx); {
		case err == nil && lastError != "":
			slog.Info("the store answers")
			fallthrough
		case err == nil:
			lastError = ""
			interval = maxInterval
		case ctx.Err() == nil && err.Error() != lastError:
			slog.Warn("backups to the store, image loads and the audit log must wait", "error", err)
			lastError = err.Error()
			interval = minInterval
		default:
			interval = min(interval*3/2, maxInterval)
		}
		if !pause.For(ctx, interval) {
			return nil
		}
	}
}

func (c *Client) reconcile(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	if err := c.ensureSecret(ctx, time.Now()); err != nil {
		return fmt.Errorf("keep the Secret %s: %w", Secret, err)
	}
	err := c.call(ctx, routePing, nil, nil)
	if errors.Is(err, errNoCertificate) {
		return errors.Join(err, c.triggerSecretSync(ctx, time.Now()))
	} else if err != nil {
		return err
	}
	return c.audit.flush(ctx)
}

func (c *Client) connect(ctx context.Context, _, _ string) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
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
	err := c.api.List(ctx, &pods, client.InNamespace(installation.Namespace),
		client.MatchingLabels(installation.Labels(installation.Store)))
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
		reason := unavailableReason(pod)
		if reason == "" {
			return pod, nil
		}
		err = fmt.Errorf("its pod %s %s", pod.Name, reason)
	}
	return nil, err
}

// unavailableReason returns why a pod cannot respond, if its status shows a reason.
func unavailableReason(pod *corev1.Pod) string {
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
	req, err := rpc.NewRequest(ctx, baseURL, route, body, args...)
	if err != nil {
		return err
	}
	return wrapError(rpc.Call(c.http, req, result))
}

var errNoCertificate = errors.New("its pod has yet to get the Secret " + Secret)

func wrapError(err error) error {
	refusal, refused := errors.AsType[*rpc.Error](err)
	_, distrusted := errors.AsType[*tls.CertificateVerificationError](err)
	alert, _ := errors.AsType[*net.OpError](err)
	switch {
	case err == nil, errors.Is(err, context.Canceled):
		return err
	case refused && refusal.Status == http.StatusGone:
		return fmt.Errorf("%w %s", store.ErrMissing, storeName)
	case refused:
		return errors.New(refusal.Message) // The store's status code does not apply to the service's own caller.
	case distrusted, alert != nil && alert.Op == "remote error":
		err = errNoCertificate
	}
	return fmt.Errorf("the store %s is unreachable: %w", storeName, rpc.Cause(err))
}
