// Package live reads from any running cluster what a diagnosis asks for, and keeps that up to date.
// It only reads, and talks to nothing but the API server.
package live

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"

	"github.com/wetdock/wetdock/internal/diagnose"
	"github.com/wetdock/wetdock/internal/kube/memlimit"
)

const (
	// requestTimeout bounds one page of a list, unless the configuration has a timeout.
	requestTimeout = 30 * time.Second
	// firstRequestTimeout bounds the wait for a cluster that has never answered.
	firstRequestTimeout = 10 * time.Second
	// idleExpiry is how long a watch or an answer is kept after it was last asked for.
	idleExpiry  = 2 * time.Minute
	maxInFlight = 32
)

// Options say how a Source reads.
type Options struct {
	// Once reads everything a single time, and watches nothing.
	Once bool
	// Wide reads each kind across all namespaces, which is cheaper when most are needed.
	Wide bool
	// MaxBytes, unless it is zero, bounds the objects that are held. See ErrTooLarge.
	MaxBytes int64
}

// Source is a diagnose.View of a cluster. It starts to fetch each list or answer when that is first asked for.
type Source struct {
	Options
	config  *rest.Config
	http    *http.Client
	core    *rest.RESTClient
	timeout time.Duration
	clock   clock
	changed chan struct{} // never closed
	slots   chan struct{} // one for each question in flight

	ctx      context.Context // cancelled by Close
	cancel   context.CancelFunc
	wg       sync.WaitGroup
	tooLarge atomic.Bool

	mu        sync.Mutex
	stores    map[diagnose.Query]*store
	answers   map[diagnose.Question]*answer
	discovery discovery
	budget    budget
}

// Open returns a Source for a cluster. It sends no request yet.
func Open(config *rest.Config, options Options) (*Source, error) {
	s := &Source{
		Options: options, config: rest.CopyConfig(config), timeout: requestTimeout,
		changed: make(chan struct{}, 1), slots: make(chan struct{}, maxInFlight),
		stores: map[diagnose.Query]*store{}, answers: map[diagnose.Question]*answer{},
	}
	if config.Timeout > 0 {
		s.timeout = config.Timeout
	}
	// A client timeout would interrupt watches, and the API server does its own rate limiting.
	s.config.Timeout = 0
	s.config.QPS = -1
	s.config.WarningHandler = rest.NoWarnings{}
	s.config.Wrap(s.clock.wrapTransport)
	if s.MaxBytes > 0 {
		s.config.Wrap(memlimit.LimitResponses(s.MaxBytes, s.stopTooLarge))
	}
	shared, err := rest.HTTPClientFor(s.config)
	if err != nil {
		return nil, err
	}
	// A pod's response to a probe must not redirect the client.
	s.http = &http.Client{
		Transport:     shared.Transport,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	core := rest.CopyConfig(s.config)
	core.APIPath = "/api"
	core.GroupVersion = &corev1.SchemeGroupVersion
	core.NegotiatedSerializer = scheme.Codecs.WithoutConversion()
	s.core, err = rest.RESTClientForConfigAndClient(core, s.http)
	if err != nil {
		return nil, err
	}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	return s, nil
}

// Close cancels all watches and questions.
func (s *Source) Close() {
	s.cancel()
	s.wg.Wait()
	utilnet.CloseIdleConnectionsFor(s.http.Transport)
}

// Changed returns a channel that receives when there is new data.
func (s *Source) Changed() <-chan struct{} { return s.changed }

func (s *Source) notify() {
	select {
	case s.changed <- struct{}{}:
	default:
	}
}

// Evaluate runs the evaluator once. It fails if the cluster does not answer, since the cached data may then be stale.
func (s *Source) Evaluate(j *diagnose.Evaluator) (diagnose.Report, error) {
	if s.tooLarge.Load() {
		return diagnose.Report{}, ErrTooLarge
	}
	now := time.Now()
	j.Skew = s.clock.skew()
	report := j.Evaluate(s, now)
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.answers, func(_ diagnose.Question, a *answer) bool { return !a.asking && now.Sub(a.used) > idleExpiry })
	var lost error
	for q, st := range s.stores {
		if now.Sub(st.used) > idleExpiry {
			st.stop()
			delete(s.stores, q)
		} else if _, ok := errors.AsType[*UnreachableError](st.err); ok {
			lost = st.err
		}
	}
	if _, ok := errors.AsType[*UnreachableError](s.discovery.err); ok && lost == nil && !s.clock.hasReading() {
		lost = s.discovery.err
	}
	return report, lost
}

// UnreachableError means that the cluster as a whole cannot be read.
type UnreachableError struct {
	// Credentials is true if the cluster answers, but does not accept the credentials.
	Credentials bool
	message     string
}

func (e *UnreachableError) Error() string { return e.message }

var badCredentials = regexp.MustCompile(`getting credentials|tls: (expired|bad|revoked) certificate`)

// explain turns a failed request into an error that a diagnosis or a user can act on.
// action completes the text of diagnose.ErrForbidden.
func (s *Source) explain(err error, action string) error {
	if transport, ok := errors.AsType[*url.Error](err); ok {
		err = transport.Err
	}
	_, answered := errors.AsType[*apierrors.StatusError](err)
	switch {
	case err == nil:
		return nil
	case apierrors.IsForbidden(err):
		return fmt.Errorf("%w %s", diagnose.ErrForbidden, action)
	case apierrors.IsUnauthorized(err), !answered && badCredentials.MatchString(err.Error()):
		return &UnreachableError{true, fmt.Sprintf(
			"the cluster at %s does not accept your credentials, which may have expired (%v)\nSign in again, or get a new kubeconfig.",
			s.config.Host, err)}
	case answered:
		return err
	case errors.Is(err, context.DeadlineExceeded):
		err = diagnose.ErrTimeout
	}
	return &UnreachableError{false, fmt.Sprintf(
		"cannot reach the cluster at %s: %v\nCheck that it runs, and that the context is the right one.",
		s.config.Host, err)}
}

// withRequestTimeout returns a context with the timeout for one request.
func (s *Source) withRequestTimeout(ctx context.Context) (context.Context, context.CancelFunc) {
	if s.clock.hasReading() {
		return context.WithTimeout(ctx, s.timeout)
	}
	return context.WithTimeout(ctx, min(s.timeout, firstRequestTimeout))
}
