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
	digits   = regexp.MustCompile(`\d+`)
	alarming = regexp.MustCompile(`(?i)panic|fatal|error|exception|denied|refused|cannot|failed`)
)

// tail is the end of a container's log, cleaned and with secrets hidden.
type tail struct {
	lines   []string
	written time.Time
}

// log reads a container's log. Unless run names a run that has ended, the View reads it again from time to time.
func (p *pass) log(pod *corev1.Pod, container string, topic Topic, run string) tail {
	type key struct {
		workload  Ref
		container string
		ended     bool
	}
	w := p.workloadOf(pod)
	// One pod speaks for its workload.
	return once(p, key{w.Ref, container, run != ""}, func() (t tail) {
		answer, err := p.view.Ask(Question{Topic: topic, Object: refOf(podKind, pod), Container: container, Version: run})
		if err != nil && !errors.Is(err, ErrPending) && !errors.Is(err, ErrForbidden) {
			if tunnel, _ := p.tunnel(); tunnel != "" {
				err = fmt.Errorf("%w (logs come through %s)", err, tunnel)
			}
		}
		if p.known("the log of "+w.String(), err) {
			t.written = answer.Written
			for _, line := range answer.Lines {
				if line = clean(p.quote(pod, line), maxLogLine); line != "" {
					t.lines = append(t.lines, line)
				}
			}
		}
		return t
	})
}

// quote hides the secrets in what a pod's programs wrote.
func (p *pass) quote(pod *corev1.Pod, text string) string {
	if text == "" {
		return ""
	}
	type key struct{ pod *corev1.Pod }
	once(p, key{pod}, func() bool {
		for _, need := range needsOf(pod) {
			if need.GroupKind() == secretKind {
				_, err := p.view.Ask(Question{Topic: Keys, Object: need.Ref, Version: p.versionOf(need.Ref)})
				p.incomplete = p.incomplete || errors.Is(err, ErrPending)
			}
		}
		return true
	})
	return maskPasswords(p.view.Mask(text))
}

func (p *pass) versionOf(r Ref) string {
	if o, is := get[Object](p, r); is == present {
		return o.GetResourceVersion()
	}
	return ""
}

// evidence returns the last lines and, since a stack trace buries it, the telling one before them.
func (t tail) evidence() []string {
	lines := slices.Compact(slices.Clone(t.lines))
	cut := max(len(lines)-shownLines, 0)
	shown := lines[cut:]
	if telling := t.telling(); telling != "" && !slices.Contains(shown, telling) {
		shown = append([]string{telling}, shown[1:]...)
	}
	return each(shown, func(line string) string { return "log: " + line })
}

// telling returns the line that most likely says what went wrong.
func (t tail) telling() string {
	for _, line := range slices.Backward(t.lines) {
		if alarming.MatchString(line) && !strings.HasPrefix(line, "at ") {
			return line
		}
	}
	if len(t.lines) == 0 {
		return ""
	}
	return t.lines[len(t.lines)-1]
}

// repeats tells that the last lines go round in a loop, times and counters aside.
func (t tail) repeats() bool {
	last := each(t.lines[max(len(t.lines)-12, 0):], func(line string) string { return digits.ReplaceAllString(line, "") })
	return len(last) >= 4 && 2*len(distinct(last)) <= len(last)
}

// startPatience gives a program longer to start while it has new things to say.
func (p *pass) startPatience(log tail) time.Duration {
	if p.age(log.written) < 30*time.Second && !log.repeats() {
		return minutes
	}
	return slowStart
}
