// Package mirror lets the agent list and watch a cluster's objects with little memory.
package mirror

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/url"
	"path"
	"reflect"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/wetdock/wetdock/internal/base/pause"
)

const (
	pageSize    = "100"
	pageTimeout = time.Minute
	// A watch is renewed after a random time between watchTime and twice that.
	watchTime = 5 * time.Minute
	// New pods wait for the network policies, so a failure is retried soon.
	minRetry, maxRetry = 100 * time.Millisecond, 2 * time.Second
)

// ErrRefused means that the API server denied the request, and that a retry will not change that.
var ErrRefused = errors.New("the API server refuses")

// Mirror holds a small extract of each object of one kind. An informer would hold a full list of whole objects while it
// starts, back off for up to a minute after a failure, and not report when it has fallen behind.
type Mirror[T any] struct {
	client  *http.Client
	url     string
	read    func(*Object) (key string, extract T, err error)
	changed func()

	mu      sync.Mutex
	objects map[string]T // nil until the first list
	err     error        // why objects may be out of date
}

// Object is any Kubernetes object. Decoding skips every field that is not declared here.
type Object struct {
	Metadata struct {
		UID, Name, Namespace, ResourceVersion string
		Labels                                labels.Set
	}
	Spec   json.RawMessage
	Status struct {
		Phase  corev1.PodPhase
		PodIPs []struct{ IP string }
	}
}

// New returns a Mirror of the objects at url. changed must not block.
func New[T any](client *http.Client, url string, read func(*Object) (key string, extract T, err error), changed func()) *Mirror[T] {
	return &Mirror[T]{client: client, url: url, read: read, changed: changed}
}

// Snapshot returns the objects, and an error if they may be out of date. The map is nil until the first list.
func (m *Mirror[T]) Snapshot() (map[string]T, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return maps.Clone(m.objects), m.err
}

// Run keeps the objects up to date until ctx is done.
func (m *Mirror[T]) Run(ctx context.Context) {
	for retry := minRetry; ; retry = min(2*retry, maxRetry) {
		began := time.Now()
		version, err := m.list(ctx)
		for err == nil {
			version, err = m.watch(ctx, version)
		}
		if ctx.Err() != nil {
			return
		}
		m.mu.Lock()
		first := m.err == nil
		m.err = fmt.Errorf("read the cluster's %s: %w", path.Base(m.url), err)
		m.mu.Unlock()
		m.changed()
		if first {
			slog.Info("the machine's rules stay as they are until the API server answers", "reading", path.Base(m.url), "error", err)
		}
		if time.Since(began) > pageTimeout {
			retry = minRetry
		}
		if !pause.For(ctx, retry/2+rand.N(retry/2)) {
			return
		}
	}
}

func (m *Mirror[T]) list(ctx context.Context) (version string, err error) {
	objects := map[string]T{}
	for next, more := "", true; more; more = next != "" {
		var page struct {
			Metadata struct{ ResourceVersion, Continue string }
			Items    []Object
		}
		query := url.Values{"limit": {pageSize}, "continue": {next}}
		err := m.get(ctx, pageTimeout, query, func(d *json.Decoder) error { return d.Decode(&page) })
		if err != nil {
			return "", err
		}
		for i := range page.Items {
			key, extract, err := m.read(&page.Items[i])
			if err != nil {
				return "", err
			}
			objects[key] = extract
		}
		version, next = page.Metadata.ResourceVersion, page.Metadata.Continue
	}
	m.mu.Lock()
	m.objects, m.err = objects, nil
	m.mu.Unlock()
	m.changed()
	return version, nil
}

// watch returns the resource version to resume from, once the API server has closed the watch.
func (m *Mirror[T]) watch(ctx context.Context, version string) (string, error) {
	timeout := watchTime + rand.N(watchTime)
	query := url.Values{
		"watch": {"true"}, "allowWatchBookmarks": {"true"}, "resourceVersion": {version}, "timeoutSeconds": {fmt.Sprint(int(timeout.Seconds()))},
	}
	began := time.Now()
	err := m.get(ctx, timeout+pageTimeout, query, func(d *json.Decoder) error {
		for {
			var event struct {
				Type   string
				Object json.RawMessage
			}
			var o Object
			if err := d.Decode(&event); err != nil {
				return err
			}
			if event.Type == "ERROR" || json.Unmarshal(event.Object, &o) != nil {
				return fmt.Errorf("the watch ended with %.200s", event.Object)
			}
			version = o.Metadata.ResourceVersion
			if event.Type != "BOOKMARK" {
				if err := m.apply(&o, event.Type == "DELETED"); err != nil {
					return err
				}
			}
		}
	})
	// A watch that closes early means that the API server is stopping.
	if errors.Is(err, io.EOF) && time.Since(began) >= watchTime {
		err = nil
	}
	return version, err
}

func (m *Mirror[T]) apply(o *Object, deleted bool) error {
	key, extract, err := m.read(o)
	if err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	switch old, had := m.objects[key]; {
	case deleted:
		delete(m.objects, key)
	case had && reflect.DeepEqual(old, extract):
		return nil // as with most changes to a pod
	default:
		m.objects[key] = extract
	}
	m.changed()
	return nil
}

func (m *Mirror[T]) get(ctx context.Context, timeout time.Duration, query url.Values, read func(*json.Decoder) error) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, m.url+"?"+query.Encode(), nil)
	if err != nil {
		return err
	}
	req.Header.Set("User-Agent", "wetdock-agent")
	resp, err := m.client.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode == http.StatusOK {
		return read(json.NewDecoder(resp.Body))
	}
	var status struct{ Message string }
	_ = json.NewDecoder(io.LimitReader(resp.Body, 4<<10)).Decode(&status) // The status code is enough if this fails.
	if resp.StatusCode == http.StatusForbidden || resp.StatusCode == http.StatusUnauthorized {
		m.client.CloseIdleConnections() // A new connection presents the current certificate.
		return fmt.Errorf("%w: %s", ErrRefused, status.Message)
	}
	return fmt.Errorf("%s: %s", resp.Status, status.Message)
}
