package diagnose

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// checkCannotStart explains a container that the kubelet cannot create, and reports whether c is such a container.
func (d *diagnosis) checkCannotStart(s *Status, pod *corev1.Pod, c container) bool {
	waiting := c.waitingFor()
	switch waiting.Reason {
	case "ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName",
		"ImageInspectError", "RegistryUnavailable", "SignatureValidationFailed":
		d.addPodFinding(s, pod, "image", d.explainImagePull(pod, c))
	case "CreateContainerConfigError", "CreateContainerError":
		if d.kubeletReportsMissingConfig(s, pod, waiting.Message) {
			break
		}
		f := Finding{
			Code: ContainerCannotStart, since: lastChanged(pod),
			Message: fmt.Sprintf("%s cannot be created: %s", c, d.redact(pod, waiting.Message)),
			Remedy:  "Correct the pod template.",
		}
		if strings.Contains(waiting.Message, "runAsNonRoot") {
			f.Remedy = "Set securityContext.runAsUser to a number other than 0, or use an image that names such a user."
		}
		if containsAny(waiting.Message, "deadline exceeded", "is reserved", "failed to sync", "timed out") {
			f.extraGrace = graceMinutes // The node is busy.
		}
		d.addPodFinding(s, pod, "create "+c.Name, f)
	default:
		return false
	}
	s.wait("%s", waiting.Reason)
	return true
}

func (d *diagnosis) explainImagePull(pod *corev1.Pod, c container) Finding {
	waiting := c.waitingFor()
	detail := waiting.Message
	// While it backs off, an older kubelet no longer says why.
	if e, ok := find(d.events(pod), func(e *corev1.Event) bool {
		return strings.HasPrefix(e.Message, fmt.Sprintf("Failed to pull image %q", c.Image))
	}); ok {
		detail = e.Message
	}
	f := Finding{
		Code: ImageUnavailable, Key: "image " + pod.Namespace + " " + c.Image, since: lastChanged(pod), Evidence: []string{detail},
		Remedy: "Check the image's name and tag.",
	}
	why, lower := "", strings.ToLower(detail)
	switch {
	case waiting.Reason == "InvalidImageName":
		why = "its name is not valid"
	case waiting.Reason == "ErrImageNeverPull":
		why = "it is not on node " + pod.Spec.NodeName + ", and imagePullPolicy is Never"
		f.Remedy = "Put the image on the node, or change the policy."
	case containsAny(lower, "no match for platform", "no matching manifest"):
		why = "it is not built for the node's platform"
		f.Remedy = "Build the image for the node's architecture."
	case containsAny(lower, "toomanyrequests", "too many requests", "qps exceeded"):
		why = "pulls are being rate-limited"
		f.extraGrace = graceMinutes
		f.Remedy = "Sign in to the registry with imagePullSecrets, or use a mirror."
	case containsAny(lower, "unauthorized", "denied", "forbidden", "authorization failed", "no basic auth"):
		why = "the registry refuses access, or has no such repository"
		f.Remedy = "Check the image's name, and the pod's imagePullSecrets."
	case containsAny(lower, "not found", "manifest unknown"):
		why = "the registry has no such image or tag"
	case containsAny(lower, "x509", "http response to https"):
		why = "the node does not trust the registry"
		f.Remedy = "Give the nodes the registry's certificate authority."
	case strings.Contains(lower, "no such host"):
		why = "the registry's name does not resolve"
	default:
		why = "the registry does not answer"
		f.extraGrace = graceRetries
		f.Remedy = "Check the image's name, and that the nodes reach the registry."
	}
	f.Message = fmt.Sprintf("the image %s of %s cannot be pulled: %s", c.Image, c, why)
	for _, secret := range pod.Spec.ImagePullSecrets {
		if r := ref(secretKind, pod.Namespace, secret.Name); d.presence(r) == absent {
			f.Message += fmt.Sprintf("; its pull Secret %s does not exist", secret.Name)
			if d.writerOf(r) != nil {
				f.extraGrace = graceMinutes
			}
		}
	}
	if node, is := get[*corev1.Node](d, ref(nodeKind, "", pod.Spec.NodeName)); is == present {
		if c.ImagePullPolicy == corev1.PullAlways && hasImage(node, c.Image) {
			f.Remedy = "The node has the image, but imagePullPolicy is Always, the default for :latest. Set it to IfNotPresent."
		} else if isWetdock(node) {
			f.Remedy += " A local image needs: wetdock image load CLUSTER FILE"
		}
	}
	return f
}

func hasImage(node *corev1.Node, image string) bool {
	return slices.ContainsFunc(node.Status.Images, func(held corev1.ContainerImage) bool {
		return slices.ContainsFunc(held.Names, func(name string) bool {
			return strings.HasSuffix("/"+name, "/"+image) || strings.HasSuffix("/"+name, "/"+image+":latest")
		})
	})
}

var shellLoop = regexp.MustCompile(`\b(until|while)\b.*\bdo\b`)

// checkInitContainer checks a running init container. Real work may take any time, so only one that waits in a loop can be stuck.
func (d *diagnosis) checkInitContainer(s *Status, pod *corev1.Pod, c container) {
	s.wait("%s is running", c)
	started := c.status.State.Running.StartedAt.Time
	if d.age(started) < d.Grace {
		return
	}
	log := d.log(pod, c.Name, Log, "")
	f := Finding{
		Code: InitContainerStuck, since: started, extraGrace: graceForever, Evidence: log.evidence(),
		Message: fmt.Sprintf("%s has not ended, so the pod's other containers do not start", c),
		Remedy:  "See what it waits for: " + d.command(pod.Namespace, "logs %s -c %s", pod.Name, c.Name),
	}
	script := strings.Join(strings.Fields(strings.Join(slices.Concat(c.Command, c.Args), " ")), " ")
	if shellLoop.MatchString(script) || log.repeats() && containsAny(strings.ToLower(log.errorLine()), "wait", "retry", "refused", "resolve") {
		f.extraGrace = graceSlowStart
		f.Evidence = append(f.Evidence, "command: "+d.redact(pod, script))
	}
	d.allowForDependency(s, pod, c, log, &f)
	d.addPodFinding(s, pod, "init "+c.Name, f)
}
