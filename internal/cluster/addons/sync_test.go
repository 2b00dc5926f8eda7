package addons

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestTheMetricsAPIOutlastsAKubeletsRestart(t *testing.T) {
	now := time.Now()
	pod := func(ready corev1.ConditionStatus, ago time.Duration) corev1.Pod {
		condition := corev1.PodCondition{Type: corev1.PodReady, Status: ready, LastTransitionTime: metav1.NewTime(now.Add(-ago))}
		return corev1.Pod{Status: corev1.PodStatus{Conditions: []corev1.PodCondition{condition}}}
	}
	ending := pod(corev1.ConditionFalse, time.Second)
	ending.DeletionTimestamp = &metav1.Time{Time: now}
	for name, c := range map[string]struct {
		pod              corev1.Pod
		registered, want bool
	}{
		"ready":                      {pod(corev1.ConditionTrue, time.Hour), false, true},
		"starting":                   {pod(corev1.ConditionFalse, time.Second), false, false},
		"unready for a probe's time": {pod(corev1.ConditionFalse, 4*time.Second), true, true},
		"unready for long":           {pod(corev1.ConditionFalse, time.Minute), true, false},
		"not scheduled":              {corev1.Pod{}, true, false},
		"ending":                     {ending, true, false},
	} {
		if got := metricsServing([]corev1.Pod{c.pod}, c.registered, now); got != c.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
	if render(t, func(*State) {})["APIService/"+metricsAPI] == nil {
		t.Errorf("the manifests have no APIService %s", metricsAPI)
	}
}
