//go:build linux

package gateway

import (
	"crypto/tls"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/wetdock/wetdock/internal/base/randomid"
	"github.com/wetdock/wetdock/internal/network/tunnel/tunneltest"
	"github.com/wetdock/wetdock/internal/network/tunnel/uplink"
	"github.com/wetdock/wetdock/internal/wire"
)

func TestOnlyListedMachinesHoldATunnel(t *testing.T) {
	c := newCluster(t, 1)
	own := wire.Identity{ClusterID: c.config.ClusterID, MachineID: machine(1).ID}.Subject()
	forged := tunneltest.NewCA(t).Config(own)
	forged.RootCAs = c.identity(1).RootCAs
	for want, identity := range map[string]*tls.Config{
		`is no member of cluster "dev"`:              c.identity(2),
		"not that of a machine of this cluster":      c.ca.Config(wire.Identity{ClusterID: randomid.New(), MachineID: machine(1).ID}.Subject()),
		"neither a machine's nor the service's":      c.ca.Config(pkix.Name{CommonName: "admin"}),
		"does not accept this machine's certificate": forged,
		"not the service that the machine joined":    tunneltest.NewCA(t).Config(own),
	} {
		c.awaitState(c.startAgent(identity), want)
	}
	if state := c.awaitTunnel(1, false); !state.Since.IsZero() {
		t.Errorf("someone was admitted: %+v", state)
	}
}

func TestTunnelsFollowTheListOfMachines(t *testing.T) {
	c := newCluster(t, 0)
	c.config.Machines = []Machine{machine(1)}
	c.save()
	c.mustRefuse("n1:10250", `node "n1" has not been connected`)
	agent := c.join(1)
	conn, err := c.connect("n1" + c.echo())
	c.check(err)

	c.check(os.WriteFile(c.path("config"), []byte("{damaged"), 0o600))
	c.awaitTunnel(1, true)

	c.config.Machines = nil
	c.save()
	if _, err := io.ReadAll(conn); errors.Is(err, os.ErrDeadlineExceeded) {
		t.Error("a removed machine kept its streams")
	}
	c.awaitState(agent, "is no member")
}

func TestNewCertificatesAreUsedAtOnce(t *testing.T) {
	c := newCluster(t, 1)
	next := tunneltest.NewCA(t)
	c.issue(next)
	var identity atomic.Pointer[tls.Config]
	identity.Store(c.identity(1))
	agent := c.startAgent(nil, func(config *uplink.Config) { config.TLS = identity.Load })
	c.awaitState(agent, "unknown authority")
	c.ca = next
	identity.Store(c.identity(1))
	c.awaitState(agent, "<nil>")
}

func TestClonesDoNotFight(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1)
	older := c.join(1)
	newer := c.join(1)
	c.awaitState(older, `another agent with the identity of node "n1" is connected`)
	if up, _ := newer.State(); !up || newer.counter("wetdock_agent_tunnel_connections_total") != 1 {
		t.Error("the newer agent was pushed out")
	}
	newer.stop()
	c.awaitState(older, "<nil>")
}

func TestAgentsAndClientOutliveTheGateway(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1)
	agent := c.join(1)
	c.stopGateway()
	c.awaitState(agent, "the cluster is starting, stopped or deleted")
	c.startGateway()
	c.awaitTunnel(1, true)
	c.check(echoes(c.connect("n1" + c.echo())))
}

func TestPartitionIsNoticedAndHealed(t *testing.T) {
	t.Parallel()
	const slack = 3 * time.Second
	c := newCluster(t, 1)
	agent, port := c.join(1), c.echo()
	open, err := c.connect("n1" + port)
	c.check(err)

	_, doorPort, _ := strings.Cut(c.door, ":")
	heal := c.drop("tcp dport "+doorPort, "tcp sport "+doorPort)
	cut := time.Now()
	c.mustRefuse("n1"+port, `node "n1" has not been connected to the control plane since`)
	_, _ = io.ReadAll(open)
	c.awaitState(agent, "")
	if took := time.Since(cut); took > 5*time.Second+slack {
		t.Errorf("the partition was noticed after %v", took)
	}

	c.awaitState(agent, "reach the front door")
	heal()
	healed := time.Now()
	c.eventually(func() error { return echoes(c.connect("n1" + port)) })
	if took := time.Since(healed); took > 2*time.Second+slack {
		t.Errorf("the agent was back after %v", took)
	}
}

func TestAgentsLearnOfMoreGatewaysAndKeepTheirStreams(t *testing.T) {
	c := newCluster(t, 1)
	var asked sync.Map
	c.join(1, func(config *uplink.Config) {
		identity := config.TLS
		config.TLS = func() *tls.Config {
			noting := identity().Clone()
			// This gateway stands in for the first member only.
			noting.InsecureSkipVerify, noting.VerifyConnection = true, func(s tls.ConnectionState) error {
				asked.Store(s.ServerName, true)
				if strings.Contains(s.ServerName, ".m1.") || strings.Contains(s.ServerName, ".m2.") {
					return errors.New("that member is down")
				}
				return nil
			}
			return noting
		}
	})
	conn, err := c.connect("n1" + c.echo())
	c.check(err)

	c.config.Gateways = 3
	c.save()
	c.eventually(func() error {
		for _, member := range []int{1, 2} {
			if _, ok := asked.Load(wire.MemberName(c.config.ClusterID, member)); !ok {
				return fmt.Errorf("the agent has not asked for member %d", member)
			}
		}
		return nil
	})
	c.check(echoes(conn, nil))
}
