package plane

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/wetdock/wetdock/internal/base/pki"
	"github.com/wetdock/wetdock/internal/installation"
	"github.com/wetdock/wetdock/internal/linux/supervise"
	"github.com/wetdock/wetdock/internal/plane/gateway"
)

const firstPeerPort = 2380

// PeerAddress is the loopback address at which every etcd of a plane reaches the given member's etcd, wherever that runs.
func PeerAddress(member int) string { return fmt.Sprint("127.0.0.1:", firstPeerPort+member) }

// PeerURL is the URL under which etcd lists a member.
func PeerURL(member int) string { return "http://" + PeerAddress(member) }

func etcdName(member int) string {
	if member == 0 {
		return Etcd
	}
	return fmt.Sprint(Etcd, "-", member)
}

// EtcdIdentity returns the flags that name a member's etcd, and the other members that it starts with if it has no data.
func EtcdIdentity(member int, others ...int) []string {
	var cluster []string
	for _, m := range slices.Compact(slices.Sorted(slices.Values(append([]int{member}, others...)))) {
		cluster = append(cluster, etcdName(m)+"="+PeerURL(m))
	}
	return []string{
		"--name=" + etcdName(member), "--initial-advertise-peer-urls=" + PeerURL(member),
		"--initial-cluster=" + strings.Join(cluster, ","),
	}
}

// Member returns the description that one member runs in its pod. The flags of etcd do not depend on the
// number of members, so that etcd need not restart when the plane grows.
func (d Description) Member(member int) (Description, error) {
	var config gateway.Config
	if err := json.Unmarshal(d.Files[gatewayConfig], &config); err != nil {
		return d, fmt.Errorf("read %s: %w", gatewayConfig, err)
	}
	config.DoorSocket, config.DoorAddress = "", fmt.Sprint(":", installation.DoorPort)
	config.Member = member
	d.Programs, d.Files = slices.Clone(d.Programs), maps.Clone(d.Files)
	for i, p := range d.Programs {
		if p.Name == Etcd {
			d.Programs[i] = WithFlags(p, append(EtcdIdentity(member),
				"--listen-peer-urls="+PeerURL(member), "--heartbeat-interval=100", "--election-timeout=1000")...)
			// etcd waits up to 7 s for its clients to disconnect, and only then transfers its leadership.
			d.Programs[i].StopTimeout = 10 * time.Second
		}
	}
	var err error
	d.Files[gatewayConfig], err = json.MarshalIndent(config, "", "  ")
	return d, err
}

// WithGatewayOf returns d with the machines and source ranges of other, which take effect without a restart.
func (d Description) WithGatewayOf(other Description) Description {
	if config, ok := other.Files[gatewayConfig]; ok && d.Files != nil {
		d.Files = maps.Clone(d.Files)
		d.Files[gatewayConfig] = config
	}
	return d
}

// WithFlags returns p with these flags. Each replaces an existing flag of the same name.
func WithFlags(p supervise.Program, flags ...string) supervise.Program {
	p.Args = slices.Clone(p.Args)
	for _, flag := range flags {
		name, _, _ := strings.Cut(flag, "=")
		if i := flagIndex(p, name); i >= 0 {
			p.Args[i] = flag
		} else {
			p.Args = append(p.Args, flag)
		}
	}
	return p
}

// Flag returns p's flag of this name, with its value. It is empty if there is none.
func Flag(p supervise.Program, name string) string {
	if i := flagIndex(p, name); i >= 0 {
		return p.Args[i]
	}
	return ""
}

func flagIndex(p supervise.Program, name string) int {
	return slices.IndexFunc(p.Args, func(arg string) bool { return strings.HasPrefix(arg, name+"=") })
}

// GatewayIdentity returns the gateway's certificate, and the bundle of the service's CA, which has signed it.
func (d Description) GatewayIdentity() (leaf pki.Pair, serviceCA string) {
	return d.leaf(Gateway), string(d.Files[serviceBundle])
}

// LocalAccess returns the access to the API server from inside the plane.
func (d Description) LocalAccess() Access {
	return Access{Server: "https://" + gatewayAddress, CA: string(d.Files[caBundle]), User: d.leaf(LeafService)}
}

func (d Description) leaf(name string) pki.Pair {
	return pki.Pair{Cert: string(d.Files[name+".crt"]), Key: string(d.Files[name+".key"])}
}
