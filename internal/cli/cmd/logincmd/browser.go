package logincmd

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os/exec"
	"runtime"
	"strings"
	"sync"
	"time"

	"golang.org/x/oauth2"

	"github.com/wetdock/wetdock/internal/cli/app"
	"github.com/wetdock/wetdock/internal/cli/client"
	"github.com/wetdock/wetdock/internal/cli/output"
	"github.com/wetdock/wetdock/internal/wire/userapi"
)

const browserTimeout = 10 * time.Minute

// signInWithOIDC signs in through the OpenID Connect provider.
// The browser never calls the service, so it need not trust the service's certificate.
func signInWithOIDC(
	ctx context.Context, a *app.App, address string, o loginOptions,
) (service client.LoginServer, in userapi.SignIn, err error) {
	service, err = parseServiceURL(address, o.pin)
	if err != nil {
		return service, in, err
	}
	flow := userapi.Flow{Secret: oauth2.GenerateVerifier()}
	page, err := service.Begin(ctx, flow)
	if err != nil {
		return service, in, err
	}
	answer, err := awaitRedirect(ctx, a, page, flow.State(), !o.noBrowser)
	if err != nil {
		return service, in, err
	}
	if refusal := answer.Get("error"); refusal != "" {
		return service, in, fmt.Errorf("the provider refuses: %.300s", output.OneLine(refusal+" "+answer.Get("error_description")))
	}
	flow.Code = answer.Get("code")
	in, err = service.Finish(ctx, flow)
	return service, in, err
}

// awaitRedirect returns the query of the provider's redirect. A local browser delivers it to a listener.
// If the browser is on another computer, the user pastes the URL.
func awaitRedirect(ctx context.Context, a *app.App, page, state string, open bool) (url.Values, error) {
	var running sync.WaitGroup
	defer running.Wait()
	ctx, cancel := context.WithTimeoutCause(ctx, browserTimeout,
		errors.New("the sign-in has expired, since the browser did not come back; run this again"))
	defer cancel()
	answers := make(chan url.Values, 1)
	accept := func(query url.Values) bool {
		if query.Get("state") != state {
			return false
		}
		select {
		case answers <- query:
		default:
		}
		return true
	}

	redirect, _ := url.Parse(userapi.LoginRedirect)
	if l, err := new(net.ListenConfig).Listen(ctx, "tcp", redirect.Host); err != nil {
		a.Report.Warn(fmt.Sprintf("the browser cannot come back by itself (%v)", err))
	} else {
		server := &http.Server{ReadHeaderTimeout: 10 * time.Second, Handler: redirectHandler(accept)}
		running.Go(func() { _ = server.Serve(l) })
		defer func() {
			shutdownCtx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second) // This lets the browser receive its page first.
			defer cancel()
			_ = errors.Join(server.Shutdown(shutdownCtx), server.Close())
		}()
	}
	a.Report.Linef("To sign in, open this in a browser:\n\n  %s\n\nIf that browser is on another computer, it ends at a page that does not load. Paste that page's address here.", page)
	if open {
		openBrowser(ctx, page)
	}
	running.Go(func() {
		_, _ = a.ReadStdin(ctx, func(r *bufio.Reader) (string, error) {
			for {
				line, err := r.ReadString('\n')
				if u, bad := url.Parse(strings.TrimSpace(line)); bad == nil && accept(u.Query()) || err != nil {
					return "", err
				}
				a.Report.Line("That is not where this sign-in ended; paste the whole address, from http:// on.")
			}
		})
	})
	select {
	case answer := <-answers:
		return answer, nil
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

func redirectHandler(accept func(url.Values) bool) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if !accept(r.URL.Query()) {
			http.Error(w, "This belongs to another sign-in, or to one that has expired. Run wetdock login again.", http.StatusBadRequest)
			return
		}
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		fmt.Fprintln(w, "You can close this page. The terminal says how the sign-in went.")
	}
}

// openBrowser ignores failures, because the URL is printed too. It opens only HTTP and HTTPS URLs.
func openBrowser(ctx context.Context, page string) {
	if !strings.HasPrefix(page, "https://") && !strings.HasPrefix(page, "http://") {
		return
	}
	argv, ok := map[string][]string{"darwin": {"open"}, "windows": {"rundll32", "url.dll,FileProtocolHandler"}}[runtime.GOOS]
	if !ok {
		argv = []string{"xdg-open"}
	}
	// The process may be the browser itself, which outlives this command.
	if cmd := exec.CommandContext(context.WithoutCancel(ctx), argv[0], append(argv[1:], page)...); cmd.Start() == nil {
		_ = cmd.Process.Release()
	}
}
