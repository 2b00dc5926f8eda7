// Package node describes what runs on a machine: containerd, the kubelet and kube-proxy, and their files. The
// description is a pure function of the machine's configuration.
package node

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/wetdock/wetdock/internal/agent/state"
	"github.com/wetdock/wetdock/internal/base/pki"
	"github.com/wetdock/wetdock/internal/linux/supervise"
	"github.com/wetdock/wetdock/internal/wire/agentapi"
)

// RuncRoot holds runc's state of each container.
const RuncRoot = state.RunDir + "/runc"

const containerdConfig = "containerd.toml"

// Host is what the agent found out about its machine.
type Host struct {
	Dir state.Dir
	// Systemd is set if systemd manages the cgroups.
	Systemd bool
	// StandardSocket is set if containerd's standard socket path leads to this node's containerd.
	StandardSocket bool
	// RestrictOOMScore is set where OOM scores cannot be lowered.
	RestrictOOMScore      bool
	MilliCPU, MemoryBytes int64
	// ResolvConf names servers that a pod can reach.
	ResolvConf string
}

// Credentials authenticate a node's programs to the cluster.
type Credentials struct {
	KubeletClient pki.Pair `json:"kubeletClient"`
	KubeletServer pki.Pair `json:"kubeletServer"`
	KubeProxy     pki.Pair `json:"kubeProxy"`
}

// Description is a node, ready to run.
type Description struct {
	Containerd, Kubelet, KubeProxy supervise.Program
	// Files are by path below FilesDir.
	Files map[string][]byte
}

// FilesDir holds a Description's files and nothing else.
func FilesDir(dir state.Dir) string { return filepath.Join(dir.Config(), "node") }

type object = map[string]any

type describer struct {
	agentapi.MachineConfig
	host  Host
	files map[string][]byte
	errs  []error
}

// Describe turns a machine's configuration into programs and files.
func Describe(c agentapi.MachineConfig, h Host, creds Credentials) (Description, error) {
	d := &describer{MachineConfig: c, host: h, files: map[string][]byte{}}
	d.registries()
	ca := d.text("ca.crt", c.ClusterCA)
	// A restart makes pods unready until they are probed again, so neither a renewal nor a new CA causes a restart.
	rotation := strconv.FormatInt(c.Rotation, 10)
	description := Description{
		Containerd: d.program("containerd", d.proxyEnv(), []string{"--config=" + d.toml(containerdConfig, d.containerd())}),
		Kubelet: d.program("kubelet", nil, append([]string{
			"--config=" + d.json("kubelet.json", d.kubelet(ca, creds.KubeletServer)),
			"--kubeconfig=" + d.json("kubelet.kubeconfig", d.kubeconfig("kubelet", ca, creds.KubeletClient)),
			"--hostname-override=" + c.NodeName, "--node-ip=" + c.Address.String(), "--root-dir=" + state.KubeletDir,
		}, d.cadvisorFlags()...), rotation),
		KubeProxy: d.program("kube-proxy", nil, []string{
			"--config=" + d.json("kube-proxy.json", d.kubeProxy(
				d.json("kube-proxy.kubeconfig", d.kubeconfig("kube-proxy", ca, creds.KubeProxy)),
			)),
		}, rotation),
		Files: d.files,
	}
	return description, errors.Join(d.errs...)
}

// LastContainerd returns containerd with the configuration that an agent left in dir. It has no proxy, since it pulls nothing.
func LastContainerd(dir state.Dir) supervise.Program {
	d := &describer{host: Host{Dir: dir}}
	return d.program("containerd", nil, []string{"--config=" + filepath.Join(FilesDir(dir), containerdConfig)})
}

// program describes a program that restarts when its binary, a file that its arguments name, or anything in also changes.
func (d *describer) program(name string, env, args []string, also ...string) supervise.Program {
	h := sha256.New()
	if i := slices.IndexFunc(d.Files, func(f agentapi.File) bool { return f.Name == name }); i >= 0 {
		h.Write([]byte(d.Files[i].SHA256))
	}
	for _, arg := range args {
		if _, file, ok := strings.Cut(arg, "="+FilesDir(d.host.Dir)+"/"); ok {
			h.Write(d.files[file])
		}
	}
	h.Write([]byte(strings.Join(also, "")))
	path := "PATH=" + d.host.Dir.Bin() + ":" + strings.TrimPrefix(supervise.DefaultPath, "PATH=")
	return supervise.Program{
		Name: name, Path: filepath.Join(d.host.Dir.Bin(), name), Args: args, Env: append(env, path),
		Revision: hex.EncodeToString(h.Sum(nil)[:8]),
	}
}

// text adds a file, and returns its path.
func (d *describer) text(name, content string) string {
	d.files[name] = []byte(content)
	return filepath.Join(FilesDir(d.host.Dir), name)
}

func (d *describer) json(name string, content any) string {
	data, err := json.MarshalIndent(content, "", "  ")
	d.errs = append(d.errs, err)
	return d.text(name, string(data))
}

func (d *describer) toml(name string, content any) string {
	data, err := toml.Marshal(content)
	d.errs = append(d.errs, err)
	return d.text(name, string(data))
}
