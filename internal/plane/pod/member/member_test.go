//go:build e2e

package member

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/wetdock/wetdock/internal/base/pause"
	"github.com/wetdock/wetdock/internal/installation"
	"github.com/wetdock/wetdock/internal/linux/nstest"
	"github.com/wetdock/wetdock/internal/plane"
	"github.com/wetdock/wetdock/internal/plane/etcd"
	"github.com/wetdock/wetdock/test/rig"
)

// scenario is the lifecycle of one plane, with the real binaries. Each step builds on the one before.
type scenario struct {
	*service
	pods []*pod

	mu           sync.Mutex
	sent         int
	acknowledged []string // the names of Secrets
}

func TestThreeMembersOutliveEachFailureAndLoseNoWrite(t *testing.T) {
	l := &scenario{service: newService(t)}
	l.pods = l.newPods(3)
	l.bootstrap()
	l.grow()

	ctx, stop := context.WithCancel(t.Context())
	var writers sync.WaitGroup
	defer writers.Wait()
	defer stop()
	for _, p := range l.pods {
		writers.Go(func() {
			for pause.For(ctx, 50*time.Millisecond) {
				_ = l.write(ctx, p) // Only what is acknowledged counts.
			}
		})
	}
	l.killPrograms()
	l.loseHost()
	l.replaceAPIServer()
	ended := l.stopLeader()
	stop()
	writers.Wait()

	survivor := l.others(ended)[0]
	l.checkWrites(survivor)
	l.restore(survivor)
}

// write gives up as soon as a client that tries again would.
func (l *scenario) write(ctx context.Context, p *pod) error {
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	l.mu.Lock()
	l.sent++
	name := fmt.Sprint("write-", l.sent)
	l.mu.Unlock()
	_, err := p.api.CoreV1().Secrets(metav1.NamespaceDefault).Create(ctx, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.CreateOptions{})
	if err == nil {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.acknowledged = append(l.acknowledged, name)
	}
	return err
}

func (l *scenario) awaitWrites(after string, since time.Time, pods ...*pod) {
	l.Helper()
	for _, p := range pods {
		l.await(func(ctx context.Context) error { return l.write(ctx, p) })
	}
	l.Logf("%.1f s after %s, %d of the members took writes", time.Since(since).Seconds(), after, len(pods))
}

func (l *scenario) checkWrites(p *pod) {
	l.Helper()
	found := map[string]bool{}
	l.await(func(ctx context.Context) error {
		secrets, err := p.api.CoreV1().Secrets(metav1.NamespaceDefault).List(ctx, metav1.ListOptions{})
		for _, s := range secrets.Items {
			found[s.Name] = true
		}
		return err
	})
	if lost := slices.DeleteFunc(slices.Clone(l.acknowledged), func(name string) bool { return found[name] }); len(lost) > 0 {
		l.Fatalf("of %d acknowledged writes, member %d has lost %v", len(l.acknowledged), p.number, lost)
	}
}

func (l *scenario) others(p *pod) []*pod {
	return slices.DeleteFunc(slices.Clone(l.pods), func(other *pod) bool { return other == p })
}

// leader returns the pod whose etcd is the leader.
func (l *scenario) leader() (leader *pod) {
	l.await(func(ctx context.Context) error {
		for _, leader = range l.pods {
			if s, err := leader.Etcd().Status(ctx); err == nil && s.Leader == s.Header.MemberID {
				return nil
			}
		}
		return errors.New("no etcd leads")
	})
	return leader
}

func (l *scenario) bootstrap() {
	p, began := l.pods[0], time.Now()
	p.apply(Bootstrap)
	p.awaitReady()
	l.awaitWrites("the first start", began, p)
	client := &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	l.await(func(context.Context) error {
		return rig.Answers(client, fmt.Sprintf("http://%s:%d/readyz", podAddress(0), installation.HealthPort))
	})
}

func (l *scenario) grow() {
	first, began := l.pods[0], time.Now()
	before := [...]int{first.pid(plane.Etcd), first.pid(plane.APIServer)}
	l.spec.Replicas = len(l.pods)
	all, cluster := []int{0, 1, 2}, []int{0}
	first.apply(Serve, all...)
	for _, p := range l.pods[1:] {
		cluster = append(cluster, p.number)
		l.await(func(ctx context.Context) error { return first.Etcd().AddLearner(ctx, plane.PeerURL(p.number)) })
		p.apply(Join, cluster...)
		l.await(func(ctx context.Context) error {
			members, err := first.Etcd().Members(ctx)
			if at := slices.IndexFunc(members, func(m etcd.Member) bool { return m.Learner }); at >= 0 {
				return first.Etcd().Promote(ctx, members[at].ID)
			}
			return err
		})
		p.apply(Serve, all...)
	}
	for _, p := range l.pods {
		p.awaitReady()
	}
	l.awaitWrites("the order to grow", began, l.pods...)
	if after := [...]int{first.pid(plane.Etcd), first.pid(plane.APIServer)}; after != before {
		l.Fatalf("growing restarted the first member's etcd or API server: processes %v became %v", before, after)
	}
}

func (l *scenario) killPrograms() {
	for _, name := range []string{plane.Etcd, plane.APIServer} {
		p := l.leader()
		p.killProgram(name)
		began := time.Now()
		l.awaitWrites("the death of the leader's "+name, began, l.others(p)...)
		l.awaitWrites("the death of the leader's "+name, began, p)
	}
}

// loseHost cuts the link first, so that no connection is reset.
func (l *scenario) loseHost() {
	p := l.leader()
	nstest.Self(l).Run("ip link set %s nomaster", p.link())
	began := time.Now()
	p.kill()
	left := l.others(p)
	l.awaitWrites("the loss of the leader's host", began, left...)

	// Only a controller manager that leads creates a namespace's default ServiceAccount.
	core := left[0].api.CoreV1()
	var namespace *corev1.Namespace
	l.await(func(ctx context.Context) (err error) {
		namespace, err = core.Namespaces().Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "later-"}}, metav1.CreateOptions{})
		return err
	})
	var token *authenticationv1.TokenRequest
	l.await(func(ctx context.Context) (err error) {
		token, err = core.ServiceAccounts(namespace.Name).CreateToken(ctx, "default", &authenticationv1.TokenRequest{}, metav1.CreateOptions{})
		return err
	})
	l.Logf("%.1f s after it, the controllers were at work", time.Since(began).Seconds())

	nstest.Self(l).Run("ip link set %s master pods", p.link())
	began = time.Now()
	p.start() // It learns what to run only from its Secret.
	p.awaitReady()
	l.awaitWrites("the host's return", began, p)
	l.await(func(ctx context.Context) error {
		review := &authenticationv1.TokenReview{Spec: authenticationv1.TokenReviewSpec{Token: token.Status.Token}}
		review, err := p.api.AuthenticationV1().TokenReviews().Create(ctx, review, metav1.CreateOptions{})
		if err == nil && !review.Status.Authenticated {
			err = fmt.Errorf("one member refuses another's token: %s", review.Status.Error)
		}
		return err
	})
}

// replaceAPIServer gives one member the first keys of a rotation, which the others do not have yet.
func (l *scenario) replaceAPIServer() {
	var err error
	l.keys, _, err = l.keys.Rotate(planeID, plane.Rotation{ID: 1, Stage: plane.StageTrust}, time.Now())
	l.check(err)
	p := l.others(l.leader())[0]
	old := p.pid(plane.APIServer)
	p.apply(Serve, 0, 1, 2)
	if r := must(p.Report(l.Context())); !plane.Replacing(r.Programs) || p.pid(plane.APIServer) != old {
		l.Fatalf("the new API server does not start beside the old one: %+v", r.Programs)
	}
	p.awaitReady()
	if p.pid(plane.APIServer) == old {
		l.Fatal("the old API server stays")
	}
	l.awaitWrites("a replacement", time.Now(), p)
}

func (l *scenario) stopLeader() *pod {
	p, began := l.leader(), time.Now()
	l.check(p.stop(syscall.SIGTERM))
	l.Logf("%.1f s after SIGTERM, the leader had ended", time.Since(began).Seconds())
	// An election would begin only a second from now.
	for _, other := range l.others(p) {
		if s := must(other.Etcd().Status(l.Context())); s.Leader == s.Header.MemberID {
			return p
		}
	}
	l.Fatal("the leader has ended without a successor")
	return nil
}

// restore creates a plane of one member, which need not be the first, from a snapshot.
func (l *scenario) restore(p *pod) {
	ctx := l.Context()
	var log bytes.Buffer
	l.check(p.Audit(ctx, &log))
	if !strings.Contains(log.String(), `"name":"write-`) {
		l.Error("the audit log shows no write")
	}
	log.Reset()
	l.check(p.Logs(ctx, &log, plane.Gateway, 100, false))
	if !strings.Contains(log.String(), "the API server is ready") {
		l.Errorf("the gateway's log is %q", &log)
	}
	if err := p.Logs(ctx, &log, "absent", 1, false); !errors.Is(err, fs.ErrNotExist) {
		l.Errorf("a log that does not exist: %v", err)
	}

	if err := p.Stage(ctx, l.store.Dir, plane.Snapshot{Reader: strings.NewReader("junk"), Bump: 1, Binaries: l.spec.Binaries}); err == nil || must(p.Report(ctx)).Staged {
		l.Fatalf("junk was staged: %v", err)
	}
	snapshot, secrets := must(p.Etcd().Snapshot(ctx)), 0
	defer snapshot.Close()
	countSecrets := func(ctx context.Context, c etcd.Client) error {
		for _, err := range c.Range(ctx, "/registry/secrets/default/") {
			secrets++
			if err != nil {
				return err
			}
		}
		return nil
	}
	l.check(p.Stage(ctx, l.store.Dir, plane.Snapshot{Reader: snapshot, Bump: 1000, Binaries: l.spec.Binaries, Adapt: countSecrets}))
	if secrets < len(l.acknowledged) {
		l.Fatalf("the staged etcd holds %d of %d Secrets", secrets, len(l.acknowledged))
	}
	if p.Swap(ctx) == nil || p.Wipe(ctx) == nil {
		l.Fatal("a member that serves gave up its data")
	}

	// The other member keeps connecting, with data from before the restore.
	l.spec.Replicas = 0
	p.apply(Idle)
	l.check(p.Swap(ctx))
	staged := secrets
	secrets = 0
	l.check(p.Stage(ctx, l.store.Dir, plane.Snapshot{FromOwnDatabase: true, Bump: 1, Binaries: l.spec.Binaries, Adapt: countSecrets}))
	if secrets != staged || must(p.Report(ctx)).Staged {
		l.Fatalf("a copy of the idle member's database holds %d of %d Secrets, or was staged", secrets, staged)
	}
	p.apply(Serve)
	p.awaitReady()
	l.check(p.Discard(ctx))
	l.checkWrites(p)
	if members := must(p.Etcd().Members(ctx)); len(members) != 1 {
		l.Fatalf("the restored etcd has the members %+v", members)
	}

	p.apply(Idle)
	l.check(p.Wipe(ctx))
	p.apply(Serve)
	if r := must(p.Report(ctx)); r.HasData || len(r.Running) > 0 {
		l.Fatalf("a member without data must not start an empty plane: %+v", r)
	}
}
