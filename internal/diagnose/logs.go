package diagnose

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
)

const (
	shownLines = 5
	maxLogLine = 200
)

var (
	digits     = regexp.MustCompile(`\d+`)
	errorWords = regexp.MustCompile(`(?i)panic|fatal|error|exception|denied|refused|cannot|failed`)
)

// logTail is the end of a container's log, sanitized and with secrets masked.
type logTail struct {
	lines   []string
	written time.Time
}

// log reads a container's log. Unless run names a terminated run, the View rereads the log periodically.
func (d *diagnosis) log(pod *corev1.Pod, container string, topic Topic, run string) logTail {
	type key struct {
		workload  Ref
		container string
		ended     bool
	}
	w := d.workloadOf(pod)
	// One pod represents its workload.
	return once(d, key{w.Ref, container, run != ""}, func() (t logTail) {
		answer, err := d.view.Ask(Question{Topic: topic, Object: refOf(podKind, pod), Container: container, Version: run})
		if err != nil && !errors.Is(err, ErrPending) && !errors.Is(err, ErrForbidden) {
			if tunnel, _ := d.tunnel(); tunnel != "" {
				err = fmt.Errorf("%w (logs come through %s)", err, tunnel)
			}
		}
		if d.known("the log of "+w.String(), err) {
			t.written = answer.Written
			for _, line := range answer.Lines {
				if line = sanitize(d.redact(pod, line), maxLogLine); line != "" {
					t.lines = append(t.lines, line)
				}
			}
		}
		return t
	})
}

// redact masks the secrets in text that a pod's programs wrote.
func (d *diagnosis) redact(pod *corev1.Pod, text string) string {
	if text == "" {
		return ""
	}
	type key struct{ pod *corev1.Pod }
	once(d, key{pod}, func() bool {
		for _, need := range configRefsOf(pod) {
			if need.GroupKind() == secretKind {
				_, err := d.view.Ask(Question{Topic: Keys, Object: need.Ref, Version: d.versionOf(need.Ref)})
				d.incomplete = d.incomplete || errors.Is(err, ErrPending)
			}
		}
		return true
	})
	return maskPasswords(d.view.Mask(text))
}

func (d *diagnosis) versionOf(r Ref) string {
	if o, is := get[Object](d, r); is == present {
		return o.GetResourceVersion()
	}
	return ""
}

// evidence returns the last lines, preceded by the error line if a stack trace has buried it.
func (t logTail) evidence() []string {
	lines := slices.Compact(slices.Clone(t.lines))
	cut := max(len(lines)-shownLines, 0)
	shown := lines[cut:]
	if errorLine := t.errorLine(); errorLine != "" && !slices.Contains(shown, errorLine) {
		shown = append([]string{errorLine}, shown[1:]...)
	}
	return each(shown, func(line string) string { return "log: " + line })
}

// errorLine returns the line that most likely says what went wrong.
func (t logTail) errorLine() string {
	for _, line := range slices.Backward(t.lines) {
		if errorWords.MatchString(line) && !strings.HasPrefix(line, "at ") {
			return line
		}
	}
	if len(t.lines) == 0 {
		return ""
	}
	return t.lines[len(t.lines)-1]
}

// repeats reports whether the last lines repeat in a loop, ignoring times and counters.
func (t logTail) repeats() bool {
	last := each(t.lines[max(len(t.lines)-12, 0):], func(line string) string { return digits.ReplaceAllString(line, "") })
	return len(last) >= 4 && 2*len(distinct(last)) <= len(last)
}

// graceForStart gives a program longer to start while it keeps logging new lines.
func (d *diagnosis) graceForStart(log logTail) time.Duration {
	if d.age(log.written) < 30*time.Second && !log.repeats() {
		return graceMinutes
	}
	return graceSlowStart
}
