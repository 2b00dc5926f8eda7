package diagnose

import (
	"fmt"
	"regexp"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// configRef is a ConfigMap or Secret that a pod refers to.
type configRef struct {
	Ref
	keys      []string
	optional  bool
	container string // empty for a volume
	use       string
}

func configRefsOf(pod *corev1.Pod) (needs []configRef) {
	var container, use string
	add := func(kind schema.GroupKind, name string, optional *bool, keys ...string) {
		needs = append(needs, configRef{ref(kind, pod.Namespace, name), keys, optional != nil && *optional, container, use})
	}
	keys := func(items []corev1.KeyToPath) []string {
		return each(items, func(item corev1.KeyToPath) string { return item.Key })
	}
	mounted := map[string]bool{}
	for _, c := range containersOf(pod) {
		container = c.Name
		use = "the environment of " + c.String()
		for _, from := range c.EnvFrom {
			if r := from.ConfigMapRef; r != nil {
				add(configMapKind, r.Name, r.Optional)
			} else if r := from.SecretRef; r != nil {
				add(secretKind, r.Name, r.Optional)
			}
		}
		for _, v := range filter(c.Env, func(v corev1.EnvVar) bool { return v.ValueFrom != nil }) {
			use = fmt.Sprintf("the variable %s of %s", v.Name, c)
			if r := v.ValueFrom.ConfigMapKeyRef; r != nil {
				add(configMapKind, r.Name, r.Optional, r.Key)
			} else if r := v.ValueFrom.SecretKeyRef; r != nil {
				add(secretKind, r.Name, r.Optional, r.Key)
			}
		}
		for _, mount := range c.VolumeMounts {
			mounted[mount.Name] = true
		}
	}
	for _, v := range pod.Spec.Volumes {
		container = ""
		use = "the volume " + v.Name
		switch {
		case !mounted[v.Name]: // The kubelet ignores it.
		case v.ConfigMap != nil:
			add(configMapKind, v.ConfigMap.Name, v.ConfigMap.Optional, keys(v.ConfigMap.Items)...)
		case v.Secret != nil:
			add(secretKind, v.Secret.SecretName, v.Secret.Optional, keys(v.Secret.Items)...)
		case v.Projected != nil:
			for _, source := range v.Projected.Sources {
				if r := source.ConfigMap; r != nil && r.Name != "kube-root-ca.crt" {
					add(configMapKind, r.Name, r.Optional, keys(r.Items)...)
				} else if r := source.Secret; r != nil {
					add(secretKind, r.Name, r.Optional, keys(r.Items)...)
				}
			}
		}
	}
	return needs
}

// checkConfigRefs looks up the ConfigMaps and Secrets that a pod still needs. The kubelet's
// Events about them come late, and outlast their cause.
func (d *diagnosis) checkConfigRefs(s *Status, pod *corev1.Pod) {
	containers := containersOf(pod)
	for _, n := range configRefsOf(pod) {
		c, _ := find(containers, func(c container) bool { return c.Name == n.container })
		if n.optional || n.container == "" && slices.ContainsFunc(containers, container.begun) ||
			n.container != "" && (c.status.State.Running != nil || c.status.State.Terminated != nil) {
			continue
		}
		f, lacking := d.missingConfig(s, n)
		if !lacking {
			continue
		}
		f.since = latest(f.since, pod.CreationTimestamp.Time)
		earlier := func(o container) bool { return o.init && o.Name != n.container && o.status.State.Terminated == nil }
		if n.container != "" && slices.ContainsFunc(containers, earlier) ||
			slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.CSI != nil }) {
			f.extraGrace = max(f.extraGrace, graceSlowStart) // An init container or a CSI driver may write it.
		}
		if w := d.workloadOf(pod); w.object == nil || hasController(w.object) {
			f.extraGrace = max(f.extraGrace, graceRetries) // An operator may write it.
		}
		s.wait("cannot start without %s", n.Ref)
		d.addPodFinding(s, pod, "", f)
	}
}

func hasController(o Object) bool {
	_, ok := controllerOf(o)
	return ok
}

// missingConfig reports whether a ConfigMap or Secret, or one of its keys, is missing.
func (d *diagnosis) missingConfig(s *Status, n configRef) (f Finding, lacking bool) {
	switch o, is := get[Object](d, n.Ref); {
	case is == absent:
		hint, others := d.didYouMean(n.Ref)
		f = missingConfigFinding(n.Ref)
		f.Message = fmt.Sprintf("%s needs %s, which does not exist%s", n.use, n.Ref, hint)
		f.Evidence = []string{others}
	case is == present && len(n.keys) > 0:
		answer, err := d.view.Ask(Question{Topic: Keys, Object: n.Ref, Version: o.GetResourceVersion()})
		key, ok := find(n.keys, func(key string) bool { return !slices.Contains(answer.Keys, key) })
		if !d.known("the keys of "+n.String(), err) || !ok {
			return f, false
		}
		f = Finding{
			Code: KeyMissing, Key: "keys " + n.id(), since: lastChanged(o),
			Message:  fmt.Sprintf("%s needs the key %s, which %s lacks%s", n.use, key, n.Ref, suggestion(key, answer.Keys)),
			Evidence: []string{"its keys: " + joinFirstFew(answer.Keys)}, Remedy: "Add the key, or correct the reference.",
		}
	default:
		return f, false
	}
	if writer := d.writerOf(n.Ref); writer != nil {
		s.addChildren(writer)
		f.extraGrace = graceForever
		f.Evidence = []string{writer.Object.String() + " is to write it"}
	} else {
		f.extraGrace = d.graceForJobs(n.Namespace)
	}
	return f, true
}

func missingConfigFinding(r Ref) Finding {
	code := ConfigMapMissing
	if r.GroupKind() == secretKind {
		code = SecretMissing
	}
	return Finding{
		Code: code, Key: "missing " + r.id(),
		Remedy: fmt.Sprintf("Create %s in namespace %s, or correct the reference.", r, r.Namespace),
	}
}

// secretWriters are the kinds whose controllers write a Secret, with the field that names it. The default is their own name.
var secretWriters = []struct {
	kind schema.GroupKind
	path []string
}{
	{schema.GroupKind{Group: "cert-manager.io", Kind: "Certificate"}, []string{"spec", "secretName"}},
	{schema.GroupKind{Group: "external-secrets.io", Kind: "ExternalSecret"}, []string{"spec", "target", "name"}},
	{schema.GroupKind{Group: "bitnami.com", Kind: "SealedSecret"}, []string{"spec", "template", "metadata", "name"}},
	{schema.GroupKind{Group: "secrets.hashicorp.com", Kind: "VaultStaticSecret"}, []string{"spec", "destination", "name"}},
}

// writerOf returns the status of the object whose controller is to write a Secret, or nil.
func (d *diagnosis) writerOf(secret Ref) *Status {
	if secret.GroupKind() != secretKind {
		return nil
	}
	for _, writer := range secretWriters {
		objects, _ := list[*unstructured.Unstructured](d, writer.kind, secret.Namespace)
		for _, o := range objects {
			if name := nestedString(o.Object, writer.path...); name == secret.Name || name == "" && o.GetName() == secret.Name {
				return d.checkObject(writer.kind, o)
			}
		}
	}
	return nil
}

// graceForJobs allows for a Job that is running in the namespace, since charts create certificates and passwords that way.
func (d *diagnosis) graceForJobs(namespace string) time.Duration {
	jobs, _ := list[*batchv1.Job](d, jobKind, namespace)
	if slices.ContainsFunc(jobs, func(job *batchv1.Job) bool {
		return job.Status.Active > 0 && !hasController(job) && job.Spec.Template.Spec.ServiceAccountName != ""
	}) {
		return graceSlowStart
	}
	return 0
}

var (
	kubeletNotFound = regexp.MustCompile(`(?i)(secret|configmap)s? "([^"]+)" not found`)
	kubeletNoKey    = regexp.MustCompile(`couldn't find key|non-existent (config|secret) key`)
)

// kubeletReportsMissingConfig reports whether the kubelet's message is about missing configuration.
// It adds a finding only if that configuration cannot be read.
func (d *diagnosis) kubeletReportsMissingConfig(s *Status, pod *corev1.Pod, message string) bool {
	var f Finding
	var unverifiable bool
	if m := kubeletNotFound.FindStringSubmatch(message); m != nil {
		r := ref(configMapKind, pod.Namespace, m[2])
		if len(m[1]) == len(secretKind.Kind) {
			r.Kind = secretKind.Kind
		}
		f = missingConfigFinding(r)
		unverifiable = d.presence(r) == unreadable
		f.Message = fmt.Sprintf("the kubelet cannot find %s", r)
	} else if kubeletNoKey.MatchString(message) {
		f = Finding{Code: KeyMissing, Message: "the kubelet cannot find a key: " + message, Remedy: "Add the key, or correct the reference."}
		unverifiable = slices.ContainsFunc(configRefsOf(pod), func(n configRef) bool {
			return len(n.keys) > 0 && d.presence(n.Ref) == unreadable
		})
	} else {
		return false
	}
	if unverifiable {
		f.since = pod.CreationTimestamp.Time
		f.extraGrace = graceRetries
		f.Evidence = []string{message}
		d.addPodFinding(s, pod, "configuration", f)
	}
	return true
}
