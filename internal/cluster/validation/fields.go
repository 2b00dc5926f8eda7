package validation

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
	k8svalidation "k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/artifacts"
	"github.com/wetdock/wetdock/internal/backup/schedule"
	"github.com/wetdock/wetdock/internal/base/pki"
	"github.com/wetdock/wetdock/internal/base/spelling"
	"github.com/wetdock/wetdock/internal/cluster/addons"
)

var (
	specPath = field.NewPath("spec")
	// A host becomes a directory's name on each node, so it must contain nothing else.
	hostPattern    = regexp.MustCompile(`(?i)^[a-z0-9]([-a-z0-9.]*[a-z0-9])?(:([1-9][0-9]{0,3}|[1-5][0-9]{4}|6[0-4][0-9]{3}|65[0-4][0-9]{2}|655[0-2][0-9]|6553[0-5]))?$`)
	noProxyPattern = regexp.MustCompile(`^[-\w.*:/]+$`)
	// reservedTargets hold a local machine's own binaries and state.
	reservedTargets = []string{"/proc", "/sys", "/run/wetdock", "/var/lib/wetdock"}
	wholeTargets    = []string{"/", "/bin", "/dev", "/etc", "/lib", "/run", "/sbin", "/usr", "/var", "/var/lib"}
	// refusedPlugins would leave a cluster unable to start or to run nodes.
	refusedPlugins = map[string]string{
		"AlwaysDeny":         "it refuses the cluster's own set-up",
		"EventRateLimit":     "it needs a configuration file, which a Cluster cannot give",
		"ImagePolicyWebhook": "it needs a configuration file, which a Cluster cannot give",
	}
)

// fieldErrors collects what is wrong with a spec, each with its field.
type fieldErrors []string

func (f *fieldErrors) add(at *field.Path, format string, args ...any) {
	*f = append(*f, at.String()+": "+fmt.Sprintf(format, args...))
}

func (f fieldErrors) err() error {
	if len(f) == 0 {
		return nil
	}
	return errors.New(strings.Join(f, "\n"))
}

// validateFields checks what the CRD's rules cannot, and needs nothing but the spec.
func validateFields(spec v1.ClusterSpec) error {
	var f fieldErrors
	f.nodes(spec)
	f.localMachines(specPath.Child("localMachines"), spec.LocalMachines, spec.Network.CNI)
	if quota := spec.Etcd.Quota; quota != nil && (quota.Cmp(resource.MustParse("16Mi")) < 0 || quota.Cmp(resource.MustParse("8Gi")) > 0) {
		f.add(specPath.Child("etcd", "quota"), "%s is out of range; give from 16Mi to 8Gi", quota)
	}
	if err := schedule.Validate(spec.Backups); err != nil {
		f.add(specPath.Child("backups", "schedule"), "%v", err)
	}
	f.registries(specPath.Child("registries"), spec.Registries)
	if spec.Proxy != nil {
		f.url(specPath.Child("proxy", "url"), spec.Proxy.URL)
		for i, entry := range spec.Proxy.NoProxy {
			if !noProxyPattern.MatchString(entry) {
				f.add(specPath.Child("proxy", "noProxy").Index(i), "%q is not a host, domain or range; give one for each entry", entry)
			}
		}
	}
	if err := addons.CheckCorefile(spec.Addons.DNS.ExtraConfig); err != nil {
		f.add(specPath.Child("addons", "dns", "extraConfig"), "%v", err)
	}
	if err := addons.CheckCorefile(spec.Addons.DNS.ExtraServers); err != nil {
		f.add(specPath.Child("addons", "dns", "extraServers"), "%v", err)
	}
	return f.err()
}

func (f *fieldErrors) nodes(spec v1.ClusterSpec) {
	pair := func(at *field.Path, key, value string) {
		for _, why := range append(k8svalidation.IsQualifiedName(key), k8svalidation.IsValidLabelValue(value)...) {
			f.add(at, "%s", why)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(spec.NodeLabels)) {
		at := specPath.Child("nodeLabels").Key(key)
		pair(at, key, spec.NodeLabels[key])
		if slices.Contains([]string{"kubernetes.io/hostname", "kubernetes.io/os", "kubernetes.io/arch", v1.ManagedByLabel}, key) {
			f.add(at, "each node has its own value for this label; remove it")
		}
	}
	for i, taint := range spec.NodeTaints {
		at := specPath.Child("nodeTaints").Index(i)
		pair(at, taint.Key, taint.Value)
		if slices.ContainsFunc(spec.NodeTaints[:i], func(t v1.Taint) bool { return t.Key == taint.Key && t.Effect == taint.Effect }) {
			f.add(at, "repeats the key and effect of an earlier taint; remove one")
		}
	}
}

func (f *fieldErrors) localMachines(at *field.Path, m v1.LocalMachines, cni v1.CNI) {
	if least := resource.MustParse("100m"); m.CPU != nil && m.CPU.Cmp(least) < 0 {
		f.add(at.Child("cpu"), "%s cannot run a node; give at least %s", m.CPU, &least)
	}
	if least := resource.MustParse("512Mi"); m.Memory != nil && m.Memory.Cmp(least) < 0 {
		f.add(at.Child("memory"), "%s cannot run a node; give at least %s", m.Memory, &least)
	}
	for i, mount := range m.Mounts {
		at := at.Child("mounts").Index(i)
		if !path.IsAbs(mount.Source) {
			f.add(at.Child("source"), "%q is not an absolute path; start it with /", mount.Source)
		}
		target := path.Clean(mount.Target)
		inside := func(dir string) bool { return strings.HasPrefix(target+"/", dir+"/") }
		if !path.IsAbs(target) {
			f.add(at.Child("target"), "%q is not an absolute path; start it with /", mount.Target)
		} else if slices.Contains(wholeTargets, target) || slices.ContainsFunc(reservedTargets, inside) ||
			cni != v1.CNINone && inside("/etc/cni") {
			f.add(at.Child("target"), "the machine needs %s itself; choose another directory, such as /mnt/data", target)
		}
	}
}

func (f *fieldErrors) registries(at *field.Path, registries []v1.Registry) {
	for i, r := range registries {
		at := at.Index(i)
		if r.Host != "*" && !hostPattern.MatchString(r.Host) {
			f.add(at.Child("host"), `%q is no registry's name; write it as in an image, such as "docker.io" or "registry.example:5000"`, r.Host)
		}
		if slices.ContainsFunc(registries[:i], func(other v1.Registry) bool { return strings.EqualFold(other.Host, r.Host) }) {
			f.add(at.Child("host"), "repeats an earlier registry; merge the two")
		}
		if r.Host == "*" && (r.PlainHTTP || r.CredentialsSecret != "") {
			f.add(at.Child("host"), `"*" takes only mirrors and a CA; name the registry that is plain HTTP or needs credentials`)
		}
		for j, mirror := range r.Mirrors {
			f.url(at.Child("mirrors").Index(j), mirror)
			if slices.Contains(r.Mirrors[:j], mirror) {
				f.add(at.Child("mirrors").Index(j), "repeats an earlier mirror; remove one")
			}
		}
		if _, err := pki.ParseCert(pki.Clean(r.CA)); r.CA != "" && err != nil {
			f.add(at.Child("ca"), "holds no certificate (%v); paste the CA's PEM text", err)
		}
	}
}

// url never quotes its input, which may contain a password.
func (f *fieldErrors) url(at *field.Path, text string) {
	u, err := url.Parse(text)
	switch {
	case err != nil || (u.Scheme != "http" && u.Scheme != "https") || !hostPattern.MatchString(u.Host) || u.RawQuery != "":
		f.add(at, "is not a URL; write it like https://host.example:5000")
	case u.User != nil:
		f.add(at, "holds credentials, which all readers of the Cluster would see; put them in a Secret, and name it in credentialsSecret")
	case strings.EqualFold(u.Hostname(), "localhost") || strings.HasPrefix(u.Hostname(), "127."):
		f.add(at, "names loopback, which on a node is the node itself; for the service's host, write host.wetdock.internal")
	}
}

// validateOptions checks the names that depend on the Kubernetes version.
func validateOptions(spec v1.ClusterSpec, version string, known artifacts.Options) error {
	var f fieldErrors
	unknown := func(at *field.Path, what, name string, names []string) {
		if slices.Contains(names, name) {
			return
		}
		remedy := "remove it"
		if near := spelling.Nearest(name, names); near != "" {
			remedy = "did you mean " + near + "?"
		}
		f.add(at, "Kubernetes %s has no %s %q that can be set; %s", version, what, name, remedy)
	}
	for _, gate := range slices.Sorted(maps.Keys(spec.FeatureGates)) {
		unknown(specPath.Child("featureGates"), "feature gate", gate, known.FeatureGates)
	}
	at := specPath.Child("admissionPlugins")
	for _, name := range spec.AdmissionPlugins.Enable {
		unknown(at.Child("enable"), "admission plugin", name, known.AdmissionPlugins)
		if why := refusedPlugins[name]; why != "" {
			f.add(at.Child("enable"), "%s cannot be used: %s; remove it", name, why)
		}
		if name == "AlwaysPullImages" && (spec.Addons.DNS.On() || spec.Addons.MetricsServer.On()) {
			f.add(at.Child("enable"), "%s would have nodes pull the add-ons' images, which no registry has; turn off spec.addons.dns and metricsServer, and bring your own", name)
		}
	}
	for _, name := range spec.AdmissionPlugins.Disable {
		unknown(at.Child("disable"), "admission plugin", name, known.AdmissionPlugins)
		if name == "NodeRestriction" {
			f.add(at.Child("disable"), "NodeRestriction keeps one machine from posing as another, and stays on; remove it")
		} else if slices.Contains(spec.AdmissionPlugins.Enable, name) {
			f.add(at.Child("disable"), "%s is also enabled; remove one of the two", name)
		}
	}
	return f.err()
}
