//go:build e2e

package member

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"k8s.io/client-go/kubernetes"

	"github.com/wetdock/wetdock/internal/artifacts/binaries"
	"github.com/wetdock/wetdock/internal/base/atomicfile"
	"github.com/wetdock/wetdock/internal/base/pki"
	"github.com/wetdock/wetdock/internal/installation"
	"github.com/wetdock/wetdock/internal/linux/nstest"
	"github.com/wetdock/wetdock/internal/plane"
	"github.com/wetdock/wetdock/internal/plane/gateway"
	"github.com/wetdock/wetdock/internal/wire"
	"github.com/wetdock/wetdock/internal/wire/agentapi"
	"github.com/wetdock/wetdock/test/rig"
)

const planeID = "planeaaaaa"

// TestMain also acts as wetdock, as a member and as its gateway.
func TestMain(m *testing.M) {
	if len(os.Args) < 3 || os.Args[1] != "internal" {
		nstest.Main(m)
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	var err error
	if os.Args[2] == "gateway" {
		err = gateway.Run(ctx, os.Args[3])
	} else {
		err = Main(ctx, nil)
	}
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// service does to members what the Pod runner does.
type service struct {
	*testing.T
	ca     pki.Authority
	spec   plane.Spec
	keys   plane.Keys
	store  *binaries.Store
	serial int64
}

var binaryNames = []string{agentapi.FileWetdock, plane.Etcd, plane.EtcdTool, plane.APIServer, plane.ControllerManager, plane.Scheduler}

// newService returns a service whose binaries do not exist.
func newService(t *testing.T) *service {
	s := &service{T: t, ca: must(pki.NewAuthority("service", time.Now())), keys: must(plane.NewKeys(planeID, time.Now()))}
	s.spec = plane.Spec{ID: planeID, ServiceRange: netip.MustParsePrefix("10.96.0.0/16"), ServiceCA: s.ca.Bundle(), Binaries: map[string]binaries.File{}}
	for _, name := range binaryNames {
		s.spec.Binaries[name] = binaries.File{Name: name, SHA256: fmt.Sprintf("%064d", 0)}
	}
	return s
}

func (s *service) check(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *service) await(check func(context.Context) error) {
	s.Helper()
	nstest.Eventually(s, rig.Timeout, func() error {
		ctx, cancel := context.WithTimeout(s.Context(), 10*time.Second)
		defer cancel()
		return check(ctx)
	})
}

func (s *service) describe() plane.Description {
	var err error
	s.keys, _, err = s.keys.Renew(s.spec, s.ca, time.Now())
	s.check(err)
	return must(plane.Describe(s.spec, s.keys))
}

func (s *service) desiredState(member int, role Role, cluster ...int) DesiredState {
	s.serial++
	o := DesiredState{Format: Format, Serial: s.serial, Member: member, Role: role, Cluster: cluster, Peers: map[int]string{}, Description: s.describe()}
	for _, peer := range cluster {
		if peer != member {
			o.Peers[peer] = controlAddress(peer)
		}
	}
	return o
}

func (s *service) tlsAs(leaf pki.Leaf) *tls.Config {
	return &tls.Config{RootCAs: pki.Pool(s.ca.Bundle()), Certificates: []tls.Certificate{must(must(s.ca.Issue(leaf, time.Now())).TLS())}}
}

func podAddress(member int) string { return fmt.Sprint("192.0.2.", 10+member) }
func controlAddress(member int) string {
	return fmt.Sprint(podAddress(member), ":", installation.ControlPort)
}

// A pod gives a member what restricted pod security does: no privileges, and a root that it cannot write to.
type pod struct {
	Client
	s      *service
	number int
	root   string
	host   *nstest.Host
	api    kubernetes.Interface
	cmd    *exec.Cmd // nil while it does not run
}

// newPods gives the service the real binaries, and creates pods on one link. Their image lacks the scheduler and etcd's tool.
func (s *service) newPods(n int) (pods []*pod) {
	s.store = &binaries.Store{Dir: s.TempDir()}
	paths := map[string]string{
		agentapi.FileWetdock: must(os.Executable()),
		plane.Etcd:           rig.Built(s, "libexec/wetdock/etcd"), plane.EtcdTool: rig.Built(s, "libexec/wetdock/etcdutl"),
	}
	for _, name := range binaryNames {
		if paths[name] == "" {
			paths[name] = rig.Upstream(s, name)
		}
		s.spec.Binaries[name] = must(s.store.Add(name, paths[name]))
	}
	self := nstest.Self(s)
	self.Run("ip link add pods type bridge; ip address add 192.0.2.1/24 dev pods; ip link set pods up")
	s.Cleanup(func() { self.Run("ip link delete pods") })
	for i := range n {
		p := &pod{s: s, number: i, root: s.TempDir(), host: nstest.NewHost(s)}
		self.Connect(p.link(), "", p.host, "eth0", podAddress(i)+"/24")
		self.Run("ip link set %s master pods", p.link())
		p.Client = Client{PlaneID: planeID, TLS: s.tlsAs(pki.Client(wire.ServiceUser)), Dial: func(ctx context.Context) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "tcp", controlAddress(i))
		}}
		access := s.describe().LocalAccess()
		access.User = s.keys.Leaves[plane.LeafAdmin] // The service's own requests are not audited.
		config := access.REST()
		config.Dial = p.host.Dial
		p.api = kubernetes.NewForConfigOrDie(config)
		for _, name := range []string{agentapi.FileWetdock, plane.Etcd, plane.APIServer, plane.ControllerManager} {
			f := s.spec.Binaries[name]
			path := filepath.Join(p.root, installation.Binaries, f.Rel())
			s.check(errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.Link(s.store.Path(f), path)))
		}
		s.Cleanup(func() {
			self.Run("ip link delete %s", p.link())
			p.kill()
			if s.Failed() {
				s.Log(self.Run("cd %s; tail -n 25 output .%s/*.log || true", p.root, logDir))
			}
		})
		pods = append(pods, p)
	}
	return pods
}

func (p *pod) link() string { return fmt.Sprint("pod", p.number) }

// store puts a desired state in the pod's Secret.
func (p *pod) store(o DesiredState) {
	p.s.check(atomicfile.WriteDerived(filepath.Join(p.root, secretFile), must(json.Marshal(o)), 0o644))
}

// start starts a new pod on the old volume.
func (p *pod) start() {
	const script = `cd "$1"; user=$2; program=$3; volume=.$4; shift 4
		for dir in /lib /lib64 /usr/lib /usr/lib64; do [ ! -d $dir ] || { mkdir -p .$dir; mount -o bind,ro $dir .$dir; }; done
		mkdir -p dev proc $volume; touch dev/null; mount --bind /dev/null dev/null; mount -t proc proc proc
		chmod 755 .; chown $user $volume
		for dir; do mkdir -p .$dir; mount -t tmpfs empty .$dir; done
		exec chroot --userspec=$user:$user . $program internal pod member`
	binary := filepath.Join(installation.Binaries, p.s.spec.Binaries[agentapi.FileWetdock].Rel())
	output := must(os.OpenFile(filepath.Join(p.root, "output"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600))
	defer output.Close()
	p.cmd = p.host.Command("sh", "-ec", script, "pod", p.root, fmt.Sprint(installation.User), binary, plane.DataDir, plane.FilesDir, plane.ScratchDir, plane.BinariesDir)
	p.cmd.Stderr, p.cmd.SysProcAttr = output, &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWPID, Unshareflags: syscall.CLONE_NEWNS}
	p.s.check(p.cmd.Start())
}

func (p *pod) stop(signal os.Signal) error {
	defer func() { p.cmd = nil }()
	return errors.Join(p.cmd.Process.Signal(signal), p.cmd.Wait())
}

func (p *pod) kill() {
	if p.cmd != nil {
		_ = p.stop(os.Kill) // The error only says that it was killed.
	}
}

func (p *pod) killProgram(name string) {
	nstest.Self(p.s).Run("nsenter --target %d --pid sh -c 'kill -KILL %d'", p.cmd.Process.Pid, p.pid(name))
}

func (p *pod) pid(name string) int {
	for _, status := range must(p.Report(p.s.Context())).Programs {
		if status.Name == name && status.Running {
			return status.PID
		}
	}
	p.s.Fatalf("member %d runs no %s", p.number, name)
	return 0
}

// apply sends a desired state, and starts the pod if necessary.
func (p *pod) apply(role Role, cluster ...int) {
	o := p.s.desiredState(p.number, role, cluster...)
	p.store(o)
	if p.cmd == nil {
		p.start()
	}
	p.s.await(func(ctx context.Context) error {
		r, err := p.Apply(ctx, o)
		if err == nil && r.Serial != o.Serial {
			err = errors.Join(fmt.Errorf("member %d reports %+v", p.number, r), p.Push(p.s.Context(), p.s.store.Dir, r.Missing...))
		}
		return err
	})
}

func (p *pod) awaitReady() {
	p.s.Helper()
	p.s.await(func(ctx context.Context) error {
		r, err := p.Report(ctx)
		if err == nil && (!r.Ready || r.Serial != r.Accepted || plane.Replacing(r.Programs)) {
			err = fmt.Errorf("member %d has not settled: %s %+v", p.number, r.Error, r.Programs)
		}
		return err
	})
}
