// Package browser drives real Chromium, as a user would. It runs in the test's own network namespace.
package browser

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/wetdock/wetdock/test/rig"
)

var screenshots = flag.String("screenshots", "", "a directory for a screenshot of each page that is inspected")

// Browser is one tab.
type Browser struct {
	t   testing.TB
	ctx context.Context

	mu            sync.Mutex
	consoleErrors []string
}

// Start runs Chromium until the test ends, and fails the test for any error or warning in the browser's console that
// the test has not taken. The browser shows certificate warnings as it would to a user.
func Start(t testing.TB) *Browser {
	t.Helper()
	path, err := exec.LookPath("chromium")
	if err != nil {
		path, _ = exec.LookPath("chromium-browser")
		if path == "" {
			t.Fatalf("run make setup first: %v", err)
		}
	}
	home := t.TempDir()
	ctx, stop := chromedp.NewExecAllocator(context.Background(), append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(path), chromedp.DisableGPU, chromedp.Env("HOME="+home), chromedp.Flag("no-sandbox", os.Geteuid() == 0),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("no-proxy-server", true))...)
	ctx, closeTab := chromedp.NewContext(ctx)
	b, messages := &Browser{t: t, ctx: ctx}, chromedp.Console(ctx)
	var listening sync.WaitGroup
	listening.Go(func() {
		for m, err := range messages {
			if err != nil {
				return
			}
			if m.IsException() || m.Type == chromedp.ConsoleError || m.Type == chromedp.ConsoleWarning {
				b.mu.Lock()
				b.consoleErrors = append(b.consoleErrors, m.String()+" at "+m.URL)
				b.mu.Unlock()
			}
		}
	})
	t.Cleanup(func() {
		if t.Failed() {
			text, _ := run(b, chromedp.Evaluate[string](`location.href + "\n" + document.body.innerText`))
			t.Log(text)
		}
		_ = chromedp.Cancel(ctx) // stop kills it otherwise.
		closeTab()
		stop()
		listening.Wait()
		for _, message := range b.TakeConsoleErrors() {
			t.Errorf("in the browser's console: %s", message)
		}
	})
	b.emulate(desktop)
	return b
}

// TakeConsoleErrors returns and clears the errors and warnings from the browser's console.
func (b *Browser) TakeConsoleErrors() (taken []string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	taken = b.consoleErrors
	b.consoleErrors = nil
	return taken
}

func run[T any](b *Browser, action chromedp.Action[T]) (T, error) {
	ctx, cancel := context.WithTimeout(b.ctx, rig.Timeout)
	defer cancel()
	return chromedp.Run(ctx, action)
}

func must[T any](b *Browser, action chromedp.Action[T]) T {
	b.t.Helper()
	result, err := run(b, action)
	if err != nil {
		b.t.Fatal(err)
	}
	return result
}

// Eval returns the value of an expression, or of the promise that it makes.
func Eval[T any](b *Browser, format string, args ...any) T {
	b.t.Helper()
	return must(b, chromedp.Evaluate[T](fmt.Sprintf(format, args...), chromedp.EvalAwaitPromise))
}

// Open loads a page.
func (b *Browser) Open(url string) {
	b.t.Helper()
	must(b, chromedp.Navigate(url))
}

// OpenPastWarning loads a page whose certificate is valid, except that the browser does not know its CA.
func (b *Browser) OpenPastWarning(url string) {
	b.t.Helper()
	if _, err := run(b, chromedp.Navigate(url)); err == nil || !strings.Contains(err.Error(), "ERR_CERT_AUTHORITY_INVALID") {
		b.t.Fatalf("want a warning of an unknown CA, got %v", err)
	}
	b.Await("#details-button", "")
	b.Click("#details-button")
	b.Click("#proceed-link")
}

// Click uses the mouse.
func (b *Browser) Click(selector string) {
	b.t.Helper()
	b.Await(selector, "")
	at := Eval[[2]float64](b, `(e => { e.scrollIntoView({block: "center"}); const r = e.getClientRects()[0]; return [r.x + r.width/2, r.y + r.height/2] })(document.querySelector(%q))`, selector)
	must(b, chromedp.MouseClickXY(at[0], at[1]))
}

// Type replaces what a field holds.
func (b *Browser) Type(selector, keys string) {
	b.t.Helper()
	b.Await(selector, "")
	Eval[bool](b, `(e => { e.focus(); e.select(); return true })(document.querySelector(%q))`, selector)
	b.Press(keys)
}

// Press uses the keyboard, wherever the focus is.
func (b *Browser) Press(keys string) {
	b.t.Helper()
	must(b, chromedp.KeyEvent(keys))
}

// Await waits, without loading anything itself, until something that the selector matches shows the text.
// Then it waits for a frame, since a browser applies autofocus only when it draws, which can be after the page has loaded.
func (b *Browser) Await(selector, text string) {
	b.t.Helper()
	expression := fmt.Sprintf(`document.readyState == "complete" &&
		[...document.querySelectorAll(%q)].some(e => e.checkVisibility() && e.textContent.includes(%q)) &&
		new Promise(drawn => requestAnimationFrame(() => drawn(true)))`, selector, text)
	for deadline := time.Now().Add(rig.Timeout); ; time.Sleep(50 * time.Millisecond) {
		if found, err := run(b, chromedp.Evaluate[bool](expression, chromedp.EvalAwaitPromise)); found {
			return
		} else if time.Now().After(deadline) {
			b.t.Fatalf("no %s shows %q (%v)", selector, text, err)
		}
	}
}

// A screen is a size and a colour scheme.
type screen struct {
	name, scheme  string
	width, height int64
}

var (
	desktop     = screen{"light", "light", 1280, 800}
	darkDesktop = screen{"dark", "dark", 1280, 800}
	darkPhone   = screen{"phone", "dark", 360, 740}
)

func (b *Browser) emulate(s screen) {
	b.t.Helper()
	must(b, chromedp.EmulateViewport(s.width, s.height))
	media := emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: s.scheme}}}
	if _, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, media); err != nil {
		b.t.Fatal(err)
	}
}

// Inspect checks the page with all of axe-core's default rules: light on a desktop, and dark on a phone, where it must
// also fit the width.
func (b *Browser) Inspect(name string) {
	b.t.Helper()
	axe, err := os.ReadFile(rig.Built(b.t, ".tools/axe.js"))
	if err != nil {
		b.t.Fatal(err)
	}
	b.Await("main", "")
	Eval[bool](b, "%s\n;true", axe)
	for _, s := range []screen{darkPhone, desktop} {
		b.emulate(s)
		violations := Eval[[]string](b, `axe.run({preload: false, resultTypes: ["violations"]}).then(r => r.violations.flatMap(v => v.nodes.map(n => v.id + ": " + n.html + "\n" + n.failureSummary)))`)
		if Eval[bool](b, `document.documentElement.scrollWidth > innerWidth`) {
			violations = append(violations, "the page is wider than the screen")
		}
		for _, violation := range violations {
			b.t.Errorf("%s, %s: %s", name, s.name, violation)
		}
	}
	if *screenshots == "" {
		return
	}
	for _, s := range []screen{darkPhone, darkDesktop, desktop} {
		b.emulate(s)
		b.emulate(screen{s.name, s.scheme, s.width, Eval[int64](b, `document.documentElement.scrollHeight`)})
		if err := os.WriteFile(filepath.Join(*screenshots, name+"-"+s.name+".png"), must(b, chromedp.CaptureScreenshot()),
			0o644); err != nil {
			b.t.Fatal(err)
		}
	}
	b.emulate(desktop)
}
