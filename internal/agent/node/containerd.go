package node

import (
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/wetdock/wetdock/internal/agent/state"
	"github.com/wetdock/wetdock/internal/artifacts/images"
	"github.com/wetdock/wetdock/internal/wire"
	"github.com/wetdock/wetdock/internal/wire/agentapi"
)

const registriesDir = "registries"

func (d *describer) containerd() object {
	logins := object{}
	for _, r := range d.Registries {
		if r.Username != "" {
			logins[apiHost(r.Host)] = object{"auth": object{"username": r.Username, "password": r.Password}}
		}
	}
	return object{
		"version": 3, "root": d.host.Dir.Containerd(), "state": state.RunDir + "/containerd", "grpc": object{"address": Socket},
		// These would read or take paths that belong to another containerd on this machine.
		"imports": []string{}, "disabled_plugins": []string{"io.containerd.nri.v1.nri", "io.containerd.internal.v1.opt"},
		"plugins": object{
			"io.containerd.cri.v1.images": object{
				"snapshotter": "overlayfs", "use_local_image_pull": true, "pinned_images": object{"sandbox": images.Pause},
				"registry": object{"config_path": filepath.Join(FilesDir(d.host.Dir), registriesDir), "configs": logins},
			},
			"io.containerd.cri.v1.runtime": object{
				"restrict_oom_score_adj": d.host.RestrictOOMScore,
				"cni":                    object{"conf_dir": CNIDir, "bin_dirs": []string{d.host.Dir.Bin(), cniBinDir}},
				"containerd": object{"runtimes": object{"runc": object{
					"runtime_type": "io.containerd.runc.v2", "options": object{"Root": RuncRoot, "SystemdCgroup": d.host.Systemd},
				}}},
			},
		},
	}
}

// apiHost returns the host that serves a registry's API.
func apiHost(host string) string {
	if host == "docker.io" {
		return "registry-1.docker.io"
	}
	return host
}

// registries writes a hosts.toml for each registry. containerd reads them at each pull.
func (d *describer) registries() {
	for _, r := range d.Registries {
		// The order of the mirrors matters, so each one is marshalled separately.
		own := d.trust(r.Host)
		switch {
		case r.Host == "*":
		case r.PlainHTTP:
			own["server"] = "http://" + apiHost(r.Host)
		default:
			own["server"] = "https://" + apiHost(r.Host)
		}
		name := filepath.Join(registriesDir, hostDirName(r.Host), "hosts.toml")
		d.toml(name, own)
		text := d.files[name]
		for _, mirror := range r.Mirrors {
			u, err := url.Parse(mirror)
			if err != nil {
				continue // The service has refused such a spec.
			}
			settings := d.trust(strings.ToLower(u.Host), r.Host)
			settings["capabilities"] = []string{"pull", "resolve"}
			settings["override_path"] = strings.HasPrefix(u.Path, "/v2/") && len(u.Path) > len("/v2/")
			d.toml(name, object{"host": object{mirror: settings}})
			text = append(text, strings.TrimPrefix(string(d.files[name]), "[host]\n")...)
		}
		d.files[name] = text
	}
}

// trust returns settings with the private CA of the first of these hosts that has one.
func (d *describer) trust(hosts ...string) object {
	for _, host := range append(hosts, "*") {
		if i := slices.IndexFunc(d.Registries, func(r agentapi.Registry) bool { return r.Host == host && r.CA != "" }); i >= 0 {
			return object{"ca": d.text(filepath.Join(registriesDir, hostDirName(host), "ca.pem"), d.Registries[i].CA)}
		}
	}
	return object{}
}

func hostDirName(host string) string {
	if host == "*" {
		return "_default"
	}
	return filepath.Base("/" + host)
}

func (d *describer) proxyEnv() []string {
	if d.Proxy == "" {
		return nil
	}
	direct := append([]string{
		"localhost", "127.0.0.1", ".svc", ".cluster.local", wire.HostName,
		d.NodeRange.String(), d.ClusterPodRange.String(), d.ServiceRange.String(),
	}, d.NoProxy...)
	return []string{"HTTP_PROXY=" + d.Proxy, "HTTPS_PROXY=" + d.Proxy, "NO_PROXY=" + strings.Join(direct, ",")}
}
