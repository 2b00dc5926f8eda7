package diagnose

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

const noProvisioner = "kubernetes.io/no-provisioner"

func claimsOf(pod *corev1.Pod) (claims []Ref) {
	for _, v := range pod.Spec.Volumes {
		if v.PersistentVolumeClaim != nil {
			claims = append(claims, ref(claimKind, pod.Namespace, v.PersistentVolumeClaim.ClaimName))
		} else if v.Ephemeral != nil {
			claims = append(claims, ref(claimKind, pod.Namespace, pod.Name+"-"+v.Name))
		}
	}
	return claims
}

func (d *diagnosis) usersOf(claim Ref) []*corev1.Pod {
	type key struct{ namespace string }
	return once(d, key{claim.Namespace}, func() map[Ref][]*corev1.Pod {
		users := map[Ref][]*corev1.Pod{}
		pods, _ := list[*corev1.Pod](d, podKind, claim.Namespace)
		for _, pod := range filter(pods, func(pod *corev1.Pod) bool { return !isTerminated(pod) }) {
			for _, r := range claimsOf(pod) {
				users[r] = append(users[r], pod)
			}
		}
		return users
	})[claim]
}

// blockedByClaims checks a pod's claims, and reports whether they are what holds the pod up.
func (d *diagnosis) blockedByClaims(s *Status, pod *corev1.Pod) (held bool) {
	for _, r := range claimsOf(pod) {
		switch claim, is := get[*corev1.PersistentVolumeClaim](d, r); is {
		case absent:
			hint, others := d.didYouMean(r)
			held = true
			d.addPodFinding(s, pod, "", Finding{
				Code: ClaimMissing, Key: "missing " + r.id(), since: pod.CreationTimestamp.Time, Evidence: []string{others},
				Message: fmt.Sprintf("the pod needs %s, which does not exist%s", r, hint), Remedy: "Create the claim, or correct claimName.",
			})
		case present:
			if child := d.checkObject(claimKind, claim); !child.ready() {
				s.addChildren(child)
				held = held || child.explained() || strings.Contains(podCondition(pod, corev1.PodScheduled).Message, "unbound immediate")
			}
		}
	}
	return held
}

func (d *diagnosis) checkClaim(s *Status, claim *corev1.PersistentVolumeClaim) {
	switch claim.Status.Phase {
	case corev1.ClaimBound:
		s.note("bound")
		return
	case corev1.ClaimLost:
		s.wait("lost")
		d.addFinding(s, Finding{
			Code: VolumeUnavailable, since: lastChanged(claim), Message: "its PersistentVolume " + claim.Spec.VolumeName + " is gone",
			Remedy: "Restore the volume, or delete the claim to start with an empty one.",
		})
		return
	}
	s.wait("not bound")
	name := className(claim)
	class, is := get[*storagev1.StorageClass](d, ref(storageClassKind, "", name))
	lazy := is == present && class.VolumeBindingMode != nil && *class.VolumeBindingMode == storagev1.VolumeBindingWaitForFirstConsumer ||
		is == unreadable && d.event(claim, "WaitForFirstConsumer") != nil
	switch {
	case lazy && claim.Spec.VolumeName == "" && len(d.usersOf(s.Object)) == 0:
		s.waiting, s.Note = false, "will be bound when a pod uses it"
	case is == absent, claim.Spec.VolumeName != "", is == present && class.Provisioner == noProvisioner:
		d.checkStaticVolume(s, claim, is == absent)
	default:
		d.checkProvisioning(s, claim, class)
	}
}

func className(claim *corev1.PersistentVolumeClaim) string {
	if name := claim.Spec.StorageClassName; name != nil {
		return *name
	}
	return claim.Annotations[corev1.BetaStorageClassAnnotation]
}

// checkStaticVolume explains a claim that only an existing PersistentVolume can satisfy.
func (d *diagnosis) checkStaticVolume(s *Status, claim *corev1.PersistentVolumeClaim, classless bool) {
	name, size := className(claim), claim.Spec.Resources.Requests[corev1.ResourceStorage]
	f := Finding{
		Code: NoVolumeMatches, since: lastChanged(claim),
		Remedy: "Create a PersistentVolume that fits, or use a StorageClass that makes volumes.",
		Message: fmt.Sprintf("no PersistentVolume fits the claim (%s, %v, class %q), and nothing makes one",
			&size, claim.Spec.AccessModes, name),
	}
	volumes, known := list[*corev1.PersistentVolume](d, volumeKind, "")
	if !known {
		f.extraGrace = graceBrief
	}
	for _, pv := range volumes {
		reserved := pv.Spec.ClaimRef != nil && pv.Spec.ClaimRef.Namespace == claim.Namespace && pv.Spec.ClaimRef.Name == claim.Name
		if claim.Spec.VolumeName != pv.Name && !reserved && (claim.Spec.VolumeName != "" || pv.Spec.StorageClassName != name) {
			continue
		}
		why := volumeMismatch(pv, claim)
		if why == "" {
			return
		}
		f.since = latest(f.since, lastChanged(pv))
		f.Evidence = append(f.Evidence, "PersistentVolume "+pv.Name+" "+why)
	}
	switch hint, others := d.didYouMean(ref(storageClassKind, "", name)); {
	case len(f.Evidence) > 0:
	case claim.Spec.VolumeName != "":
		f.Message = "the claim names PersistentVolume " + claim.Spec.VolumeName + ", which does not exist"
	case classless && name != "":
		f.Code = StorageClassMissing
		f.Key = "class " + name + " " + claim.Namespace
		f.Evidence = []string{others}
		f.Message = fmt.Sprintf("the claim asks for StorageClass %s, which does not exist%s", name, hint)
		f.Remedy = "Create the class, or make the claim anew with another: its class cannot be changed."
	case classless && claim.Spec.StorageClassName == nil:
		f.Code, f.Evidence = StorageClassMissing, []string{others}
		f.Message = "the claim names no StorageClass, and the cluster has no default one"
		f.Remedy = "Name a class in the claim, or mark one as the default."
	}
	d.addFinding(s, f)
}

func volumeMismatch(pv *corev1.PersistentVolume, claim *corev1.PersistentVolumeClaim) string {
	mode := func(m *corev1.PersistentVolumeMode) corev1.PersistentVolumeMode {
		return *cmp.Or(m, new(corev1.PersistentVolumeFilesystem))
	}
	selector, err := metav1.LabelSelectorAsSelector(claim.Spec.Selector)
	switch size, holder := pv.Spec.Capacity[corev1.ResourceStorage], pv.Spec.ClaimRef; {
	case holder != nil && (holder.Namespace != claim.Namespace || holder.Name != claim.Name || holder.UID != "" && holder.UID != claim.UID):
		return fmt.Sprintf("is %s, and its claimRef names the claim %s/%s", pv.Status.Phase, holder.Namespace, holder.Name)
	case size.Cmp(claim.Spec.Resources.Requests[corev1.ResourceStorage]) < 0:
		return "has a capacity of only " + size.String()
	case slices.ContainsFunc(claim.Spec.AccessModes, func(m corev1.PersistentVolumeAccessMode) bool {
		return !slices.Contains(pv.Spec.AccessModes, m)
	}):
		return fmt.Sprint("has only the access modes ", pv.Spec.AccessModes)
	case mode(pv.Spec.VolumeMode) != mode(claim.Spec.VolumeMode):
		return fmt.Sprint("has the volume mode ", mode(pv.Spec.VolumeMode))
	case holder == nil && pv.Spec.StorageClassName != className(claim):
		return fmt.Sprintf("has the class %q", pv.Spec.StorageClassName)
	case holder == nil && claim.Spec.Selector != nil && err == nil && !selector.Matches(labels.Set(pv.Labels)):
		return "lacks the labels " + selector.String()
	}
	return ""
}

// checkProvisioning checks a claim whose class provisions volumes. class is nil if it cannot be read.
func (d *diagnosis) checkProvisioning(s *Status, claim *corev1.PersistentVolumeClaim, class *storagev1.StorageClass) {
	f := Finding{Code: ProvisioningFails, since: lastChanged(claim), Remedy: "See: " + d.command(claim.Namespace, "describe pvc/%s", claim.Name)}
	// A claim that had no class may since have been given the default one.
	if e := d.event(claim, "ProvisioningFailed", "FailedBinding", "ProvisioningSucceeded"); e != nil && e.Reason != "ProvisioningSucceeded" &&
		(className(claim) == "" || !strings.Contains(e.Message, "no storage class is set")) {
		f.Message = "no volume can be made for the claim: " + e.Message
		f.extraGrace = d.graceOrCloud(graceBrief)
		d.addFinding(s, f)
		return
	}
	if class == nil || d.event(claim, "ExternalProvisioning") == nil || d.event(claim, "Provisioning") != nil {
		return
	}
	f.Message = fmt.Sprintf("the provisioner %s of StorageClass %s has not answered", class.Provisioner, class.Name)
	f.extraGrace = d.graceOrCloud(graceRetries)
	f.Remedy = "Install or repair that provisioner, or use another class."
	if d.presence(ref(csiDriverKind, "", class.Provisioner)) == present || strings.HasPrefix(class.Provisioner, "wetdock.io/") {
		f.extraGrace = graceMinutes
	}
	d.addFinding(s, f)
}

func (d *diagnosis) volumeLocations(pod *corev1.Pod) (places []string) {
	for _, r := range claimsOf(pod) {
		claim, is := get[*corev1.PersistentVolumeClaim](d, r)
		if is != present {
			continue
		}
		if pv, is := get[*corev1.PersistentVolume](d, ref(volumeKind, "", claim.Spec.VolumeName)); is == present && pv.Spec.NodeAffinity != nil {
			places = append(places, fmt.Sprintf("the volume %s of claim %s needs %s",
				pv.Name, r.Name, joinFirstFew(describeTerms(pv.Spec.NodeAffinity.Required))))
		}
		if users := d.usersOf(r); len(users) > 1 {
			places = append(places, fmt.Sprintf("claim %s is used by %s", r.Name, joinFirstFew(each(users, (*corev1.Pod).GetName))))
		}
	}
	return places
}
