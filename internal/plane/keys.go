package plane

import (
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/wetdock/wetdock/internal/base/pki"
	"github.com/wetdock/wetdock/internal/base/randomid"
	"github.com/wetdock/wetdock/internal/network/ipam"
	"github.com/wetdock/wetdock/internal/wire"
	"github.com/wetdock/wetdock/internal/wire/userapi"
)

// KeysFormat is the version of Keys' stored form.
const KeysFormat = 1

// Keys are a plane's secrets. In each list the first entry signs or encrypts, and all are accepted.
type Keys struct {
	Format         int                 `json:"format"`
	CA             pki.Authority       `json:"ca"`
	FrontProxyCA   pki.Authority       `json:"frontProxyCA"`
	ServiceAccount []SigningKey        `json:"serviceAccount"`
	Encryption     []EncryptionKey     `json:"encryption"`
	Leaves         map[string]pki.Pair `json:"leaves"`
	// Rotation is the latest key rotation, if there was one.
	Rotation Rotation `json:"rotation,omitzero"`
}

// SigningKey signs ServiceAccounts' tokens.
type SigningKey struct {
	Private string `json:"private"`
	Public  string `json:"public"`
}

// EncryptionKey encrypts Secrets in etcd.
type EncryptionKey struct {
	Name   string `json:"name"`
	Secret []byte `json:"secret"`
}

// The leaf certificates that are used outside the plane.
const (
	// LeafAdmin is in the admin kubeconfig.
	LeafAdmin = "admin"
	// LeafService identifies wetdock itself to the API server.
	LeafService = "wetdock"
)

const (
	leafKubeletClient = "kubelet-client"
	leafFrontProxy    = "front-proxy"
	mastersGroup      = "system:masters"
	caName            = "wetdock cluster "
	frontProxyCAName  = "wetdock front proxy "
)

// NewKeys creates a plane's CAs and keys. Renew adds the leaf certificates.
func NewKeys(id string, now time.Time) (Keys, error) {
	ca, errCA := pki.NewAuthority(caName+id, now)
	proxyCA, errProxy := pki.NewAuthority(frontProxyCAName+id, now)
	signing, errKey := newSigningKey()
	return Keys{
		Format: KeysFormat, CA: ca, FrontProxyCA: proxyCA,
		ServiceAccount: []SigningKey{signing}, Encryption: []EncryptionKey{newEncryptionKey()},
	}, errors.Join(errCA, errProxy, errKey)
}

func newSigningKey() (k SigningKey, err error) {
	k.Private, k.Public, err = pki.NewKey()
	return k, err
}

func newEncryptionKey() EncryptionKey {
	secret := make([]byte, 32)
	_, _ = rand.Read(secret) // It never fails.
	return EncryptionKey{Name: randomid.New(), Secret: secret}
}

// Check refuses keys that this wetdock cannot use.
func (k Keys) Check() error {
	if k.Format > KeysFormat {
		return fmt.Errorf("the keys have format %d, and this wetdock knows only %d; run the newer wetdock that wrote them", k.Format, KeysFormat)
	}
	if len(k.CA) == 0 || len(k.FrontProxyCA) == 0 || len(k.ServiceAccount) == 0 || len(k.Encryption) == 0 {
		return errors.New("the keys are incomplete; put back a copy of them")
	}
	return nil
}

// Renew extends each CA that is due, and issues each leaf that is missing, due, or no longer what the spec asks for.
func (k Keys) Renew(s Spec, serviceCA pki.Authority, now time.Time) (renewed Keys, changed bool, err error) {
	for _, ca := range []*pki.Authority{&k.CA, &k.FrontProxyCA} {
		var extended bool
		*ca, extended, err = ca.Extend(now)
		if err != nil {
			return k, false, fmt.Errorf("extend a CA: %w", err)
		}
		changed = changed || extended
	}
	life := s.CertificateLife
	wanted := map[string]struct {
		issuer pki.Authority
		leaf   pki.Leaf
	}{
		APIServer:      {k.CA, pki.Server(APIServer, s.apiHosts()...).WithLifetime(life)},
		Gateway:        {serviceCA, pki.Server(Gateway, s.gatewayHosts()...).WithLifetime(life)},
		LeafAdmin:      {k.CA, pki.Client(userapi.OperatorUser, mastersGroup).WithLifetime(life)},
		LeafService:    {k.CA, pki.Client(wire.ServiceUser, mastersGroup).WithLifetime(life)},
		leafFrontProxy: {k.FrontProxyCA, pki.Client(leafFrontProxy).WithLifetime(life)},
		// client-go loads a new certificate only minutes later, and then closes every connection, including exec sessions.
		// These keys never leave the host that holds the CA's key, so a short lifetime would protect nothing.
		ControllerManager: {k.CA, pki.Client("system:kube-controller-manager").WithLifetime(pki.LongLifetime)},
		Scheduler:         {k.CA, pki.Client("system:kube-scheduler").WithLifetime(pki.LongLifetime)},
		leafKubeletClient: {k.CA, pki.Client("kube-apiserver-kubelet-client", mastersGroup).WithLifetime(pki.LongLifetime)},
	}
	leaves := make(map[string]pki.Pair, len(wanted))
	maps.Copy(leaves, k.Leaves)
	for name, w := range wanted {
		if w.issuer.Current(leaves[name].Cert, w.leaf, now) {
			continue
		}
		leaves[name], err = w.issuer.Issue(w.leaf, now)
		if err != nil {
			return k, false, fmt.Errorf("issue the certificate %s: %w", name, err)
		}
		changed = true
	}
	k.Leaves = leaves
	return k, changed, nil
}

func (s Spec) apiHosts() []string {
	hosts := []string{
		wire.DoorAPI.Name(s.ID, wire.Domain), "localhost", "127.0.0.1",
		"kubernetes", "kubernetes.default", "kubernetes.default.svc", "kubernetes.default.svc.cluster.local",
		wire.NodeAPI.Addr().String(), ipam.Nth(s.ServiceRange, 1).String(),
	}
	if s.Domain != "" {
		hosts = append(hosts, wire.DoorAPI.Name(s.ID, s.Domain))
	}
	return hosts
}

func (s Spec) gatewayHosts() []string {
	hosts := []string{wire.DoorTunnel.Name(s.ID, wire.Domain)}
	for member := range wire.MaxMembers {
		hosts = append(hosts, wire.MemberName(s.ID, member))
	}
	return hosts
}
