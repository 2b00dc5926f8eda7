package node

import (
	"fmt"
	"maps"
	"time"

	"k8s.io/apimachinery/pkg/util/version"

	"github.com/wetdock/wetdock/internal/agent/state"
	"github.com/wetdock/wetdock/internal/base/pki"
	"github.com/wetdock/wetdock/internal/wire"
)

// kubeconfig supplies the certificate through a credential plugin. client-go calls a plugin again at the expiry that the
// plugin names, and after a rejection, whereas it rereads a certificate file only every five minutes.
func (d *describer) kubeconfig(program, ca string, user pki.Pair) object {
	const plugins = "client.authentication.k8s.io/v1"
	status := object{"clientCertificateData": user.Cert, "clientKeyData": user.Key}
	if cert, err := pki.ParseCert(user.Cert); err == nil {
		due := pki.DueAt(cert)
		status["expirationTimestamp"] = due.Add(cert.NotAfter.Sub(due) / 2).UTC().Format(time.RFC3339)
	}
	credential := d.json(program+".credential", object{"apiVersion": plugins, "kind": "ExecCredential", "status": status})
	return object{
		"apiVersion": "v1", "kind": "Config", "current-context": "local",
		"clusters": []object{{"name": "local", "cluster": object{"server": "https://" + wire.NodeAPI.String(), "certificate-authority": ca}}},
		"users": []object{{"name": "local", "user": object{
			"exec": object{"apiVersion": plugins, "command": "cat", "args": []string{credential}, "interactiveMode": "Never"},
		}}},
		"contexts": []object{{"name": "local", "context": object{"cluster": "local", "user": "local"}}},
	}
}

func (d *describer) kubelet(ca string, server pki.Pair) object {
	config := object{
		"apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration",
		"address": d.Address, "featureGates": d.kubeletGates(),
		"tlsCertFile": d.text("kubelet.crt", server.Cert), "tlsPrivateKeyFile": d.text("kubelet.key", server.Key),
		"authentication": object{"x509": object{"clientCAFile": ca}},
		// The service creates the Node, with its labels, taints and pod range.
		"registerNode":             false,
		"containerRuntimeEndpoint": "unix://" + Socket, "volumePluginDir": state.KubeletDir + "/volumeplugins",
		"clusterDomain": "cluster.local", "clusterDNS": []any{d.DNS}, "resolvConf": d.host.ResolvConf,
		"cgroupDriver": "cgroupfs", "failCgroupV1": false, "failSwapOn": false, "makeIPTablesUtilChains": false,
		"serializeImagePulls": false, "maxParallelImagePulls": 4,
		// The thresholds are amounts, not percentages: a disk that is 90% full may have a hundred gigabytes free.
		"evictionHard": object{"memory.available": "100Mi", "nodefs.available": "512Mi", "imagefs.available": "512Mi"},
		// By default a node takes no pods for five minutes after its disk has free space again.
		"evictionPressureTransitionPeriod": "10s",
		"imageGCHighThresholdPercent":      99, "imageGCLowThresholdPercent": 98,
		"systemReserved": d.reserved(),
	}
	if d.host.Systemd {
		config["cgroupDriver"] = "systemd"
	}
	return config
}

// cadvisorFlags lets cAdvisor name a joined machine's containers in its metrics.
func (d *describer) cadvisorFlags() []string {
	if d.Local || d.refusesCAdvisorFlags() {
		return nil
	}
	return []string{"--containerd=" + Socket}
}

func (d *describer) refusesCAdvisorFlags() bool {
	v, err := version.ParseGeneric(d.Version)
	return err != nil || v.AtLeast(version.MajorMinor(1, 37))
}

// kubeletGates has containerd supply cAdvisor's metrics where cAdvisor cannot find containerd.
func (d *describer) kubeletGates() map[string]bool {
	if d.host.StandardSocket || !d.refusesCAdvisorFlags() {
		return d.FeatureGates
	}
	gates := map[string]bool{"PodAndContainerStatsFromCRI": true}
	maps.Copy(gates, d.FeatureGates)
	return gates
}

// reserved reserves whatever exceeds a local machine's limits, since its kubelet sees the whole host.
func (d *describer) reserved() map[string]string {
	reserved := map[string]string{}
	if d.MilliCPU > 0 && d.MilliCPU < d.host.MilliCPU {
		reserved["cpu"] = fmt.Sprintf("%dm", d.host.MilliCPU-d.MilliCPU)
	}
	if d.MemoryBytes > 0 && d.MemoryBytes < d.host.MemoryBytes {
		reserved["memory"] = fmt.Sprint(d.host.MemoryBytes - d.MemoryBytes)
	}
	return reserved
}

func (d *describer) kubeProxy(kubeconfig string) object {
	config := object{
		"apiVersion": "kubeproxy.config.k8s.io/v1alpha1", "kind": "KubeProxyConfiguration",
		"clientConnection": object{"kubeconfig": kubeconfig, "qps": 50, "burst": 100},
		"hostnameOverride": d.NodeName, "bindAddress": d.Address, "featureGates": d.FeatureGates,
		"healthzBindAddress": d.Address.String() + ":10256",
		"mode":               "nftables", "nftables": object{"minSyncPeriod": "100ms"},
		"clusterCIDR": d.ClusterPodRange,
		// A joined machine's neighbours know it by its real address, not by its wetdock one.
		"nodePortAddresses": []string{"0.0.0.0/0"},
		// The size of the conntrack table is the host's setting.
		"conntrack": object{"maxPerCore": 0, "tcpEstablishedTimeout": "0s", "tcpCloseWaitTimeout": "0s"},
	}
	if d.host.RestrictOOMScore {
		config["oomScoreAdj"] = 0
	}
	return config
}
