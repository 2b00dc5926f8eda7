package fake

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/wetdock/wetdock/internal/plane/etcd"
	"github.com/wetdock/wetdock/test/rig"
)

// APIServer is a real kube-apiserver with its etcd, and with no controllers.
type APIServer struct {
	// Config is an administrator's.
	Config *rest.Config
	Etcd   etcd.Client

	initial objects
}

// APIServers lends API servers to a package's tests. Starting one takes seconds, and emptying one takes milliseconds.
type APIServers struct {
	Flags []string
	// SetUp creates the objects that every borrower finds.
	SetUp func(testing.TB, *rest.Config)

	mu       sync.Mutex
	idle     []*APIServer
	cleanups []func()
}

var lastAddress atomic.Int32

// Borrow returns an API server that holds only its initial objects, until the test ends.
func (p *APIServers) Borrow(t testing.TB) *APIServer {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.idle) == 0 {
		p.idle = append(p.idle, p.start(t))
	}
	s := p.idle[0]
	p.idle = p.idle[1:]
	t.Cleanup(func() {
		must(t, s.initial.replace(context.Background(), s.Etcd))
		p.mu.Lock()
		defer p.mu.Unlock()
		p.idle = append(p.idle, s)
	})
	return s
}

func (p *APIServers) start(t testing.TB) *APIServer {
	address := fmt.Sprint("127.0.1.", lastAddress.Add(1))
	ctx, cancel := context.WithCancel(context.Background())
	owner := outliving{t, ctx, p}
	defer owner.Cleanup(cancel) // Cleanups run in reverse, and those of the processes wait for this one.
	config, _ := rig.BareAPIServerAt(owner, address, p.Flags...)
	config.QPS, config.WarningHandler = -1, rest.NoWarnings{}
	s := &APIServer{Config: config, Etcd: func(ctx context.Context) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "tcp", address+":2379")
	}}
	p.SetUp(t, config)
	var err error
	s.initial, err = readObjects(t.Context(), s.Etcd)
	must(t, err)
	return s
}

// Stop ends all of the API servers. Call it after the last test.
func (p *APIServers) Stop() {
	for _, cleanup := range slices.Backward(p.cleanups) {
		cleanup()
	}
}

// outliving reports failures to a test, and keeps processes and directories until the pool stops.
type outliving struct {
	testing.TB
	ctx  context.Context
	pool *APIServers
}

func (o outliving) Failed() bool { return false }

func (o outliving) Cleanup(f func()) { o.pool.cleanups = append(o.pool.cleanups, f) }

func (o outliving) Context() context.Context { return o.ctx }

func (o outliving) TempDir() string {
	dir, err := os.MkdirTemp("", "apiserver")
	must(o, err)
	o.Cleanup(func() { os.RemoveAll(dir) })
	return dir
}

// objects are an API server's values in etcd, by key.
type objects map[string][]byte

// ownState reports whether a key is about the API server itself, and so must outlast a replacement of the objects.
func ownState(key string) bool {
	return slices.ContainsFunc([]string{
		"masterleases/", "leases/kube-system/apiserver-", "flowschemas/", "prioritylevelconfigurations/", "servicecidrs/",
	}, func(prefix string) bool { return strings.HasPrefix(key, "/registry/"+prefix) })
}

func readObjects(ctx context.Context, from etcd.Client) (objects, error) {
	all := objects{}
	for v, err := range from.Range(ctx, "/registry/") {
		if err != nil {
			return nil, err
		}
		if !ownState(string(v.Key)) {
			all[string(v.Key)] = v.Data
		}
	}
	return all, nil
}

// replace makes these the only objects in an etcd. Its API server follows through its watches.
func (o objects) replace(ctx context.Context, in etcd.Client) error {
	present, err := readObjects(ctx, in)
	if err != nil {
		return err
	}
	for key := range present {
		if o[key] == nil {
			if err := in.Delete(ctx, key); err != nil {
				return err
			}
		}
	}
	for key, value := range o {
		if !bytes.Equal(present[key], value) {
			if err := in.Put(ctx, key, value); err != nil {
				return err
			}
		}
	}
	return nil
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
