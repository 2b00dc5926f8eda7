package doctorcmd

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"runtime"
	"slices"
	"strings"
	"time"

	"golang.org/x/term"

	"github.com/wetdock/wetdock/internal/cli/output"
	"github.com/wetdock/wetdock/internal/cli/progress"
	"github.com/wetdock/wetdock/internal/diagnose"
)

// maxBranches bounds how many children of one object the tree shows.
const maxBranches = 5

// waitDisplay shows a wait on standard error: as a tree that is redrawn on a terminal, and elsewhere as a line for each change.
type waitDisplay struct {
	report  *progress.Reporter
	started time.Time
	live    bool
	// suspicionDelay is how long a cause must be suspected before it is printed.
	suspicionDelay time.Duration

	causes  map[string]cause  // by key
	printed map[string]string // the last state that was printed, by object or cause
	frame   []string          // the lines on the terminal
}

type cause struct {
	since time.Time
	title string
}

func newWaitDisplay(report *progress.Reporter, started time.Time, mayRedraw bool) *waitDisplay {
	// The old Windows console does not support escape sequences.
	capable := os.Getenv("TERM") != "dumb" && (runtime.GOOS != "windows" || os.Getenv("WT_SESSION") != "")
	return &waitDisplay{
		report: report, started: started, live: mayRedraw && capable && output.IsTerminal(report.Out), printed: map[string]string{},
	}
}

var marks = map[diagnose.Verdict]string{diagnose.Ready: "✓", diagnose.Progressing: "…", diagnose.Blocked: "✗"}

func (p *waitDisplay) show(r diagnose.Report) {
	delete(p.printed, "lost")
	if p.live {
		width, height := p.size()
		p.draw(renderTree(r, time.Since(p.started), width, height))
		return
	}
	for _, s := range r.Objects {
		name := describeObject(s.Object)
		line := fmt.Sprintf("%s %s: %s", marks[s.Verdict()], name, s.Summary())
		p.printOnChange(name, line, line)
	}
	p.showCauses(r, time.Now())
}

// showCauses prints each cause when it is first suspected, and in full once it is confirmed.
// A printed line cannot be erased, so showCauses also prints when a cause has cleared.
func (p *waitDisplay) showCauses(r diagnose.Report, now time.Time) {
	before := p.causes
	p.causes = map[string]cause{}
	for _, f := range r.Findings {
		c := cmp.Or(before[f.Key], cause{since: now})
		switch {
		case f.Suspected && now.Sub(c.since) >= p.suspicionDelay:
			p.printOnChange(f.Key, "suspected "+string(f.Code), headline(f))
		case !f.Suspected && f.Severity != diagnose.Info:
			p.printOnChange(f.Key, string(f.Code), describeFinding(f))
		}
		c.title = fmt.Sprintf("%s [%s]", describeObject(f.Object), f.Code)
		p.causes[f.Key] = c
	}
	for _, key := range slices.Sorted(maps.Keys(before)) {
		if _, lasts := p.causes[key]; !lasts && p.printed[key] != "" {
			p.printOnChange(key, "", "passed: "+before[key].title)
		}
	}
}

func (p *waitDisplay) printOnChange(subject, state, text string) {
	if p.printed[subject] != state {
		p.printed[subject] = state
		p.report.Linef("[%5.1fs] %s", time.Since(p.started).Seconds(), text)
	}
}

func (p *waitDisplay) showRetry(err error) {
	p.clear()
	cause, _, _ := strings.Cut(err.Error(), "\n")
	p.printOnChange("lost", "lost", cause+"; trying again")
}

func (p *waitDisplay) size() (width, height int) {
	width, height, err := term.GetSize(int(p.report.Out.(*os.File).Fd()))
	if err != nil || width < 20 || height < 5 {
		return 80, 24
	}
	return width, height
}

func (p *waitDisplay) draw(frame []string) {
	if slices.Equal(frame, p.frame) {
		return
	}
	var text strings.Builder
	if len(p.frame) > 0 {
		fmt.Fprintf(&text, "\x1b[%dF\x1b[J", len(p.frame))
	}
	for _, line := range frame {
		text.WriteString(line + "\n")
	}
	p.frame = frame
	fmt.Fprint(p.report.Out, text.String())
}

func (p *waitDisplay) clear() { p.draw(nil) }

// renderTree fits a report on one screen, because lines that have scrolled off or wrapped cannot be redrawn.
// Unready objects come first.
func renderTree(r diagnose.Report, waited time.Duration, width, height int) []string {
	var causes, lines []string
	for _, f := range r.Findings {
		if f.Suspected || f.Severity != diagnose.Info {
			for part := range slices.Chunk([]rune(output.Printable(headline(f))), width-1) {
				causes = append(causes, string(part))
			}
		}
	}
	causes = causes[:min(len(causes), height/2)]
	for _, s := range unreadyFirst(r.Objects) {
		lines = append(lines, renderBranch(s, "", "")...)
	}
	if room := height - len(causes) - 2; len(lines) > room {
		lines = append(lines[:room-1], "  and "+output.Count(len(lines)-room+1, "more line"))
	}
	for i, line := range lines {
		if runes := []rune(output.Printable(line)); len(runes) < width {
			lines[i] = string(runes)
		} else {
			lines[i] = string(runes[:width-2]) + "…"
		}
	}
	return slices.Concat(lines, causes, []string{"waiting for " + waited.Truncate(time.Second).String()})
}

func unreadyFirst(all []*diagnose.Status) []*diagnose.Status {
	var unready, ready []*diagnose.Status
	for _, s := range all {
		if s.Verdict() == diagnose.Ready {
			ready = append(ready, s)
		} else {
			unready = append(unready, s)
		}
	}
	return append(unready, ready...)
}

func renderBranch(s *diagnose.Status, first, rest string) []string {
	lines := []string{fmt.Sprintf("%s%s %s  %s", first, marks[s.Verdict()], s.Object, s.Note)}
	if s.Verdict() == diagnose.Ready {
		return lines
	}
	children := unreadyFirst(s.Children)
	for i, child := range children {
		switch i {
		case len(children) - 1:
			lines = append(lines, renderBranch(child, rest+"└─ ", rest+"   ")...)
		case maxBranches:
			return append(lines, fmt.Sprintf("%s└─ and %d more", rest, len(children)-i))
		default:
			lines = append(lines, renderBranch(child, rest+"├─ ", rest+"│  ")...)
		}
	}
	return lines
}
