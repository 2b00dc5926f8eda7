package controllers

import (
	"context"
	"crypto/tls"
	"fmt"
	"log"
	"net/http"
	"net/netip"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/artifacts"
	"github.com/wetdock/wetdock/internal/artifacts/binaries"
	"github.com/wetdock/wetdock/internal/base/home"
	"github.com/wetdock/wetdock/internal/base/pki"
	"github.com/wetdock/wetdock/internal/base/randomid"
	"github.com/wetdock/wetdock/internal/linux/nstest"
	"github.com/wetdock/wetdock/internal/management"
	"github.com/wetdock/wetdock/internal/network/frontdoor"
	"github.com/wetdock/wetdock/internal/service/keyring"
	"github.com/wetdock/wetdock/internal/service/lifecycle"
	"github.com/wetdock/wetdock/internal/volume/ondisk"
	"github.com/wetdock/wetdock/internal/wire"
	"github.com/wetdock/wetdock/internal/wire/rpc"
	"github.com/wetdock/wetdock/internal/wire/userapi"
	"github.com/wetdock/wetdock/test/fake"
	"github.com/wetdock/wetdock/test/rig"
)

// certificateLife is short enough for a renewed certificate to be valid in real time too, since certificates are backdated.
const certificateLife = 50 * time.Minute

var (
	// supply is shared, since assembling a node's images takes seconds.
	supply         *artifacts.Manager
	managementAPIs = &fake.APIServers{SetUp: installManagement, Flags: []string{"--authorization-mode=RBAC"}}
	clusterAPIs    = &fake.APIServers{SetUp: standInForControllers, Flags: []string{"--endpoint-reconciler-type=none"}}
	lastPort       atomic.Int32
)

func TestMain(m *testing.M) {
	nstest.Isolate()
	dir, err := os.MkdirTemp("", "artifacts")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	if supply, err = artifacts.Open(home.Home(dir), binaries.Cache{Dir: rig.ServiceCache()}); err != nil {
		log.Panic(err)
	}
	defer supply.Close()
	defer managementAPIs.Stop()
	defer clusterAPIs.Stop()
	lifecycle.SetUpLogs("", os.Stderr)
	m.Run()
}

// standInForControllers creates what the service expects of a whole control plane.
func standInForControllers(t testing.TB, config *rest.Config) {
	api := newClient(t, config)
	ca, err := pki.NewAuthority("earlier", time.Now())
	must(t, err)
	for _, o := range []client.Object{
		&corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: "default"}},
		&corev1.ConfigMap{
			ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: "extension-apiserver-authentication"},
			Data:       map[string]string{"client-ca-file": ca.Bundle()},
		},
	} {
		eventually(t, func() error { return client.IgnoreAlreadyExists(api.Create(t.Context(), o)) })
	}
	eventually(t, func() error { return api.Get(t.Context(), inDefault("kubernetes"), &corev1.Service{}) })
}

// environment is one service, with fakes for everything that it runs.
type environment struct {
	t *testing.T
	// api is an administrator's client of the management API.
	api      client.Client
	clock    *fake.Clock
	runner   *fake.Runner
	driver   *fake.Driver
	host     *fake.Host
	requests fake.Requests // the service's, to the management API

	serviceID     string
	keys          keyring.Keyring
	home          home.Home
	frontDoor     netip.AddrPort
	managementAPI *fake.APIServer
	stopService   func()
}

// newEnvironment starts a service that can run so many control planes.
func newEnvironment(t *testing.T, controlPlanes int) *environment {
	t.Parallel()
	e := &environment{
		t: t, clock: fake.NewClock(t), serviceID: randomid.New(), home: home.Home(t.TempDir()),
		frontDoor: netip.MustParseAddrPort(fmt.Sprint("127.0.0.1:", 7000+lastPort.Add(1))), managementAPI: managementAPIs.Borrow(t),
	}
	e.host = &fake.Host{FrontDoorAddress: e.frontDoor.String()}
	var servers []*fake.APIServer
	for range controlPlanes {
		servers = append(servers, clusterAPIs.Borrow(t))
	}
	e.api = newClient(t, e.managementAPI.Config)
	e.runner = fake.NewRunner(t, supply.Store.Dir, servers...)
	e.driver = fake.NewDriver(t, e.runner, ondisk.Machines(e.home.Machines()))
	var err error
	e.keys, err = keyring.New(e.serviceID)
	must(t, err)
	must(t, os.MkdirAll(e.home.Host(), 0o700))

	go func() {
		err := frontdoor.Serve(t.Context(), frontdoor.Config{Listen: []string{e.frontDoor.String()}, Socket: e.runner.Socket})
		if t.Context().Err() == nil {
			t.Error("the front door:", err)
		}
	}()
	e.startService()
	t.Cleanup(func() {
		e.stopService()
		if t.Failed() {
			e.logObjects()
		}
	})
	return e
}

func (e *environment) startService() {
	l, err := frontdoor.Listen(e.runner.Socket(""))
	must(e.t, err)
	ctx, cancel := context.WithCancel(e.t.Context())
	var running sync.WaitGroup
	running.Go(func() {
		defer l.Close()
		if err := e.runService(ctx, l); ctx.Err() == nil {
			e.t.Error("the service:", err)
		}
	})
	e.stopService = func() {
		cancel()
		running.Wait()
	}
}

func (e *environment) restartService() {
	e.stopService()
	e.startService()
}

func (e *environment) logObjects() {
	for _, list := range []client.ObjectList{&v1.ClusterList{}, &v1.MachineList{}, &v1.BackupList{}, &v1.LoadBalancerList{}} {
		if e.api.List(context.Background(), list) == nil {
			text, _ := yaml.Marshal(list)
			e.t.Logf("%s", text)
		}
	}
}

// call asks the service's endpoint as the operator.
func (e *environment) call(route string, body, result any, args ...string) error {
	operator, err := e.keys.Management.CA.Issue(pki.Client(userapi.OperatorUser, "system:masters"), time.Now())
	must(e.t, err)
	pair, err := operator.TLS()
	must(e.t, err)
	req, err := rpc.NewRequest(e.t.Context(), "https://"+e.frontDoor.String(), route, body, args...)
	must(e.t, err)
	config := &tls.Config{ServerName: wire.ServiceName, RootCAs: pki.Pool(e.keys.ServiceCA.Bundle()), Certificates: []tls.Certificate{pair}}
	return rpc.Call(&http.Client{Transport: &http.Transport{TLSClientConfig: config, DisableKeepAlives: true}}, req, result)
}

func newClient(t testing.TB, config *rest.Config) client.Client {
	c, err := client.New(config, client.Options{Scheme: management.Scheme()})
	must(t, err)
	return c
}

func inDefault(name string) client.ObjectKey {
	return client.ObjectKey{Namespace: metav1.NamespaceDefault, Name: name}
}

func named(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: name}
}

// awaitDeleted waits until an object no longer exists.
func awaitDeleted(t *testing.T, api client.Client, o client.Object) {
	t.Helper()
	eventually(t, func() error {
		if err := api.Get(t.Context(), client.ObjectKeyFromObject(o), o); !apierrors.IsNotFound(err) {
			return fmt.Errorf("%T %s still exists: %w", o, o.GetName(), err)
		}
		return nil
	})
}

// eventually has a deadline only so that a failure ends.
func eventually(t testing.TB, check func() error) {
	t.Helper()
	deadline := time.Now().Add(time.Minute)
	for err := check(); err != nil; err = check() {
		if time.Now().After(deadline) {
			t.Fatal(err)
		}
		time.Sleep(25 * time.Millisecond)
	}
}

// expect is for eventually.
func expect(ok bool, format string, args ...any) error {
	if ok {
		return nil
	}
	return fmt.Errorf(format, args...)
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
