package plane

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/wetdock/wetdock/internal/linux/supervise"
	"github.com/wetdock/wetdock/internal/wire"
	"github.com/wetdock/wetdock/internal/wire/agentapi"
)

// Inside its own network namespace every plane uses the same addresses.
const (
	gatewayAddress = "127.0.0.1:6443"
	egressSocket   = ScratchDir + "/egress.sock"
	readyFile      = ScratchDir + "/api-ready"
)

// Describe turns a spec and its renewed keys into programs and files. Programs stop in reverse order.
func Describe(s Spec, k Keys) (Description, error) {
	files, err := files(s, k)
	if err != nil {
		return Description{}, err
	}
	programs := []supervise.Program{
		{Name: Etcd, Args: etcdArgs(s)},
		{Name: Gateway, Args: []string{"internal", "gateway", file(gatewayConfig)}},
		// If it started before etcd listens, the API server would back off for a second.
		{Name: APIServer, Args: apiServerArgs(s), After: EtcdSocket},
		{Name: ControllerManager, Args: controllerManagerArgs(s), After: readyFile},
	}
	if !s.Management {
		programs = append(programs, supervise.Program{Name: Scheduler, Args: schedulerArgs(s), After: readyFile})
	}
	for i := range programs {
		p := &programs[i]
		binary := p.Name
		if p.Name == Gateway {
			binary = agentapi.FileWetdock // The gateway reloads its files without a restart.
		} else {
			p.Revision = revision(p.Args, files)
			p.Env = []string{"GOGC=50"}
		}
		if p.Name == ControllerManager && !s.ControllersRestartedAt.IsZero() {
			p.Revision += fmt.Sprint("-", s.ControllersRestartedAt.Unix())
		}
		f, ok := s.Binaries[binary]
		if !ok {
			return Description{}, fmt.Errorf("the binary %s is not supplied", binary)
		}
		p.Path = path.Join(BinariesDir, f.Rel())
		p.StopTimeout = 5 * time.Second
	}
	return Description{ID: s.ID, Programs: programs, Files: files, Replicas: s.Replicas}, nil
}

// hotReloaded are the files that an API server watches, and reloads without closing a connection.
var hotReloaded = []string{APIServer + ".crt", APIServer + ".key", leafFrontProxy + ".crt", leafFrontProxy + ".key"}

// revision hashes the files that args name, except for the hotReloaded ones.
func revision(args []string, files map[string][]byte) string {
	h := sha256.New()
	for _, arg := range args {
		if _, name, ok := strings.Cut(arg, "="+FilesDir+"/"); ok && !slices.Contains(hotReloaded, name) {
			h.Write(files[name])
		}
	}
	return hex.EncodeToString(h.Sum(nil)[:8])
}

func file(name string) string { return path.Join(FilesDir, name) }

func etcdArgs(s Spec) []string {
	args := []string{
		"--name=etcd", "--data-dir=" + DataDir + "/etcd",
		"--listen-client-urls=unix://" + EtcdSocket, "--advertise-client-urls=unix://" + EtcdSocket,
		"--listen-peer-urls=http://127.0.0.1:2380", "--initial-advertise-peer-urls=http://127.0.0.1:2380",
		"--initial-cluster=etcd=http://127.0.0.1:2380",
		// A single member need not wait long to elect itself.
		"--heartbeat-interval=50", "--election-timeout=250",
		"--watch-progress-notify-interval=5s", "--log-level=warn",
	}
	if s.EtcdQuota > 0 {
		args = append(args, fmt.Sprint("--quota-backend-bytes=", s.EtcdQuota))
	}
	return args
}

func apiServerArgs(s Spec) []string {
	args := []string{
		"--etcd-servers=unix://" + EtcdSocket,
		"--bind-address=127.0.0.1", fmt.Sprint(portFlag, firstAPIPort),
		// Every node answers on this address. The service maintains the endpoint, so that a restart never removes it.
		"--advertise-address=" + wire.NodeAPI.Addr().String(), "--endpoint-reconciler-type=none",
		"--service-cluster-ip-range=" + s.ServiceRange.String(),
		"--tls-cert-file=" + file(APIServer+".crt"), "--tls-private-key-file=" + file(APIServer+".key"),
		"--client-ca-file=" + file(caBundle),
		// The gateway checks users' access tokens. With this cache off, an API server still remembers a token for 10 s.
		"--authentication-token-webhook-config-file=" + file(authWebhookKubeconfig),
		"--authentication-token-webhook-version=v1", "--authentication-token-webhook-cache-ttl=0s",
		"--authorization-config=" + file(authorizationConfig),
		"--enable-admission-plugins=" + strings.Join(append([]string{"NodeRestriction"}, s.EnableAdmission...), ","),
		"--encryption-provider-config=" + file(encryptionConfig),
		"--egress-selector-config-file=" + file(egressConfig),
		"--service-account-issuer=https://kubernetes.default.svc.cluster.local",
		"--service-account-jwks-uri=https://kubernetes.default.svc.cluster.local/openid/v1/jwks",
		"--service-account-key-file=" + file(signingPublic), "--service-account-signing-key-file=" + file(signingPrivate),
		"--kubelet-certificate-authority=" + file(caBundle),
		"--kubelet-client-certificate=" + file(leafKubeletClient+".crt"), "--kubelet-client-key=" + file(leafKubeletClient+".key"),
		// A host name would have to be resolved in the plane, which has no resolver.
		"--kubelet-preferred-address-types=InternalIP",
		"--requestheader-client-ca-file=" + file(frontProxyBundle), "--requestheader-allowed-names=" + leafFrontProxy,
		"--requestheader-username-headers=X-Remote-User", "--requestheader-group-headers=X-Remote-Group",
		"--requestheader-extra-headers-prefix=X-Remote-Extra-",
		"--proxy-client-cert-file=" + file(leafFrontProxy+".crt"), "--proxy-client-key-file=" + file(leafFrontProxy+".key"),
		"--allow-privileged=true", "--profiling=false",
		// On SIGTERM the API server ends its watches at once, so that clients reconnect to its successor, if there is one.
		"--shutdown-watch-termination-grace-period=1s",
	}
	args = append(args, auditArgs()...)
	if len(s.ExtraAPIs) > 0 {
		args = append(args, "--runtime-config="+strings.Join(s.ExtraAPIs, "=true,")+"=true")
	}
	if len(s.DisableAdmission) > 0 {
		args = append(args, "--disable-admission-plugins="+strings.Join(s.DisableAdmission, ","))
	}
	return append(args, featureGates(s)...)
}

// clientArgs turns leader election off for a single replica, whose restart would otherwise wait for the old lease.
func clientArgs(s Spec, program string) []string {
	args := []string{
		"--kubeconfig=" + file(program+".kubeconfig"), fmt.Sprint("--leader-elect=", s.Replicas > 1), "--secure-port=0",
		"--kube-api-qps=200", "--kube-api-burst=400",
	}
	if s.Replicas > 1 {
		// A dead leader is replaced within 15 s. A live leader keeps its lease through an etcd election,
		// during which one renewal may hang for half the deadline.
		args = append(args, "--leader-elect-lease-duration=10s", "--leader-elect-renew-deadline=8s", "--leader-elect-retry-period=1s")
	}
	return append(args, featureGates(s)...)
}

func schedulerArgs(s Spec) []string { return clientArgs(s, Scheduler) }

func controllerManagerArgs(s Spec) []string {
	args := append(clientArgs(s, ControllerManager),
		"--use-service-account-credentials=true", "--root-ca-file="+file(caBundle),
		"--service-account-private-key-file="+file(signingPrivate))
	if s.Management {
		return append(args, "--controllers=namespace,garbagecollector,resourcequota,serviceaccount,serviceaccount-token,clusterrole-aggregation")
	}
	return append(args,
		"--cluster-signing-cert-file="+file(signerCert), "--cluster-signing-key-file="+file(signerKey),
		"--flex-volume-plugin-dir="+ScratchDir+"/flexvolume")
}

func featureGates(s Spec) []string {
	var gates []string
	for _, name := range slices.Sorted(maps.Keys(s.FeatureGates)) {
		gates = append(gates, fmt.Sprintf("%s=%t", name, s.FeatureGates[name]))
	}
	if len(gates) == 0 {
		return nil
	}
	return []string{"--feature-gates=" + strings.Join(gates, ",")}
}
