package drain

import (
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

func TestNext(t *testing.T) {
	now := time.Now()
	since := now.Add(-time.Hour)
	// A pod is written as its owner and some words. It is old, ready and on the drained node unless they say otherwise.
	pod := func(text string) (p corev1.Pod) {
		words := strings.Fields(text)
		is := func(word string) bool { return slices.Contains(words, word) }
		p.Name, p.Spec.NodeName, p.CreationTimestamp = words[0], "here", metav1.NewTime(since.Add(-time.Hour))
		p.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
		if !is("bare") {
			p.OwnerReferences = []metav1.OwnerReference{{Kind: words[0], UID: types.UID(words[0]), Controller: new(true)}}
		}
		for word, apply := range map[string]func(){
			"elsewhere":   func() { p.Spec.NodeName = "other" },
			"terminating": func() { p.DeletionTimestamp = new(metav1.NewTime(now)) },
			"stuck":       func() { p.DeletionTimestamp = new(metav1.NewTime(now.Add(-stuckAfter))) },
			"new":         func() { p.CreationTimestamp = metav1.NewTime(now) },
			"stale":       func() { p.CreationTimestamp = metav1.NewTime(now.Add(-2 * replacementTimeout)) },
			"starting":    func() { p.Status.Conditions = nil },
			"unschedulable": func() {
				p.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionFalse}}
			},
		} {
			if is(word) {
				apply()
			}
		}
		return p
	}
	for pods, want := range map[string]struct {
		evict string
		waits bool
	}{
		"web, web, db":                               {"web db", false},
		"web" + strings.Repeat(", web", 8):           {"web web", false},
		"web terminating, web, db":                   {"db", true},
		"web elsewhere new starting, web":            {"", true},
		"web elsewhere new, web":                     {"web", false},
		"web elsewhere new unschedulable, web":       {"web", false},
		"web elsewhere stale starting, web":          {"web", false},
		"web elsewhere starting, web":                {"web", false},
		"web elsewhere terminating, web":             {"", true},
		"web elsewhere stuck, web":                   {"web", false},
		"removed: bare, DaemonSet, web, web":         {"bare web", false},
		"removed: bare terminating":                  {"", true},
		"removed unpaced: web, web":                  {"web web", false},
		"removed unpaced offline: web terminating":   {"", false},
		"web elsewhere new starting":                 {"", false},
		"bare, DaemonSet, web new, bare terminating": {"", false},
	} {
		var all []corev1.Pod
		node := Node{
			Name: "here", Cordoned: since, Removed: strings.Contains(pods, "removed"),
			Unpaced: strings.Contains(pods, "unpaced"), Offline: strings.Contains(pods, "offline"),
		}
		for text := range strings.SplitSeq(pods[strings.Index(pods, ":")+1:], ",") {
			all = append(all, pod(text))
		}
		evict, waiting := node.Next(all, now)
		var names []string
		for _, p := range evict {
			names = append(names, p.Name)
		}
		if strings.Join(names, " ") != want.evict || (waiting != "") != want.waits {
			t.Errorf("%s: evicts %q and is %q; want %+v", pods, names, waiting, want)
		}
	}
}

func TestAPodThatIsNotReadyGoesFirst(t *testing.T) {
	now := time.Now()
	pods := make([]corev1.Pod, 2)
	for i, status := range []corev1.ConditionStatus{corev1.ConditionTrue, corev1.ConditionFalse} {
		pods[i].OwnerReferences = []metav1.OwnerReference{{Kind: "ReplicaSet", UID: "web", Controller: new(true)}}
		pods[i].Spec.NodeName = "here"
		pods[i].Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: status}}
	}
	if evict, _ := (Node{Name: "here", Cordoned: now}).Next(pods, now); len(evict) != 1 || Ready(evict[0]) {
		t.Errorf("it evicts %v", evict)
	}
}
