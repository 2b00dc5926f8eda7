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

// need is a ConfigMap or Secret that a pod refers to.
type need struct {
	Ref
	keys      []string
	optional  bool
	container string // empty for a volume
	use       string
}

func needsOf(pod *corev1.Pod) (needs []need) {
	var container, use string
	add := func(kind schema.GroupKind, name string, optional *bool, keys ...string) {
		needs = append(needs, need{ref(kind, pod.Namespace, name), keys, optional != nil && *optional, container, use})
	}
	keys := func(items []corev1.KeyToPath) []string {
		return each(items, func(item corev1.KeyToPath) string { return item.Key })
	}
	mounted := map[string]bool{}
	for _, c := range containersOf(pod) {
		container, use = c.Name, "the environment of "+c.String()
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
		container, use = "", "the volume "+v.Name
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

// configuration looks for what a pod still needs in the objects themselves: the kubelet's complaints come late, and outlast their cause.
func (p *pass) configuration(s *Status, pod *corev1.Pod) {
	containers := containersOf(pod)
	for _, n := range needsOf(pod) {
		c, _ := find(containers, func(c container) bool { return c.Name == n.container })
		if n.optional || n.container == "" && slices.ContainsFunc(containers, container.begun) ||
			n.container != "" && (c.status.State.Running != nil || c.status.State.Terminated != nil) {
			continue
		}
		f, lacking := p.lacks(s, n)
		if !lacking {
			continue
		}
		f.since = latest(f.since, pod.CreationTimestamp.Time)
		earlier := func(o container) bool { return o.init && o.Name != n.container && o.status.State.Terminated == nil }
		if n.container != "" && slices.ContainsFunc(containers, earlier) || slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.CSI != nil }) {
			f.patience = max(f.patience, slowStart) // An init container or a CSI driver may write it.
		}
		if w := p.workloadOf(pod); w.object == nil || hasController(w.object) {
			f.patience = max(f.patience, retries) // So may an operator.
		}
		s.wait("cannot start without %s", n.Ref)
		p.flagPod(s, pod, "", f)
	}
}

func hasController(o Object) bool {
	_, ok := controllerOf(o)
	return ok
}

// lacks tells whether a ConfigMap or Secret, or a key of it, is missing.
func (p *pass) lacks(s *Status, n need) (f Finding, lacking bool) {
	switch o, is := get[Object](p, n.Ref); {
	case is == absent:
		hint, others := p.didYouMean(n.Ref)
		f = missing(n.Ref)
		f.Message, f.Evidence = fmt.Sprintf("%s needs %s, which does not exist%s", n.use, n.Ref, hint), []string{others}
	case is == present && len(n.keys) > 0:
		answer, err := p.view.Ask(Question{Topic: Keys, Object: n.Ref, Version: o.GetResourceVersion()})
		key, ok := find(n.keys, func(key string) bool { return !slices.Contains(answer.Keys, key) })
		if !p.known("the keys of "+n.String(), err) || !ok {
			return f, false
		}
		f = Finding{
			Code: KeyMissing, Key: "keys " + n.id(), since: changed(o),
			Message:  fmt.Sprintf("%s needs the key %s, which %s lacks%s", n.use, key, n.Ref, suggestion(key, answer.Keys)),
			Evidence: []string{"its keys: " + some(answer.Keys)}, Remedy: "Add the key, or correct the reference.",
		}
	default:
		return f, false
	}
	if writer := p.writerOf(n.Ref); writer != nil {
		s.adopt(writer)
		f.patience, f.Evidence = endless, []string{writer.Object.String() + " is to write it"}
	} else {
		f.patience = p.jobPatience(n.Namespace)
	}
	return f, true
}

func missing(r Ref) Finding {
	code := ConfigMapMissing
	if r.GroupKind() == secretKind {
		code = SecretMissing
	}
	return Finding{Code: code, Key: "missing " + r.id(), Remedy: fmt.Sprintf("Create %s in namespace %s, or correct the reference.", r, r.Namespace)}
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

// writerOf judges the object whose controller is to write a Secret, or returns nil.
func (p *pass) writerOf(secret Ref) *Status {
	if secret.GroupKind() != secretKind {
		return nil
	}
	for _, writer := range secretWriters {
		objects, _ := list[*unstructured.Unstructured](p, writer.kind, secret.Namespace)
		for _, o := range objects {
			if name := text(o.Object, writer.path...); name == secret.Name || name == "" && o.GetName() == secret.Name {
				return p.object(writer.kind, o)
			}
		}
	}
	return nil
}

// jobPatience allows for a Job that is at work in the namespace: charts make certificates and passwords that way.
func (p *pass) jobPatience(namespace string) time.Duration {
	jobs, _ := list[*batchv1.Job](p, jobKind, namespace)
	if slices.ContainsFunc(jobs, func(job *batchv1.Job) bool {
		return job.Status.Active > 0 && !hasController(job) && job.Spec.Template.Spec.ServiceAccountName != ""
	}) {
		return slowStart
	}
	return 0
}

var (
	kubeletNotFound = regexp.MustCompile(`(?i)(secret|configmap)s? "([^"]+)" not found`)
	kubeletNoKey    = regexp.MustCompile(`couldn't find key|non-existent (config|secret) key`)
)

// kubeletMisses tells whether the kubelet complains of missing configuration. It is believed only where that cannot be read.
func (p *pass) kubeletMisses(s *Status, pod *corev1.Pod, complaint string) bool {
	var f Finding
	var blind bool
	if m := kubeletNotFound.FindStringSubmatch(complaint); m != nil {
		r := ref(configMapKind, pod.Namespace, m[2])
		if len(m[1]) == len(secretKind.Kind) {
			r.Kind = secretKind.Kind
		}
		f, blind = missing(r), p.presence(r) == unreadable
		f.Message = fmt.Sprintf("the kubelet cannot find %s", r)
	} else if kubeletNoKey.MatchString(complaint) {
		f = Finding{Code: KeyMissing, Message: "the kubelet cannot find a key: " + complaint, Remedy: "Add the key, or correct the reference."}
		blind = slices.ContainsFunc(needsOf(pod), func(n need) bool { return len(n.keys) > 0 && p.presence(n.Ref) == unreadable })
	} else {
		return false
	}
	if blind {
		f.since, f.patience, f.Evidence = pod.CreationTimestamp.Time, retries, []string{complaint}
		p.flagPod(s, pod, "configuration", f)
	}
	return true
}
