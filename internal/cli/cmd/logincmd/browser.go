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

const browserPatience = 10 * time.Minute

// signInAt goes through the provider. The browser never calls the service, and so need not trust its certificate.
func signInAt(ctx context.Context, a *app.App, address string, o loginOptions) (door client.Door, in userapi.SignIn, err error) {
	if door, err = doorAt(address, o.pin); err != nil {
		return door, in, err
	}
	flow := userapi.Flow{Secret: oauth2.GenerateVerifier()}
	page, err := door.Begin(ctx, flow)
	if err != nil {
		return door, in, err
	}
	answer, err := visit(ctx, a, page, flow.State(), !o.noBrowser)
	if err != nil {
		return door, in, err
	}
	if refusal := answer.Get("error"); refusal != "" {
		return door, in, fmt.Errorf("the provider refuses: %.300s", output.OneLine(refusal+" "+answer.Get("error_description")))
	}
	flow.Code = answer.Get("code")
	in, err = door.Finish(ctx, flow)
	return door, in, err
}

// visit returns the query with which the provider sends the browser back: to this computer or, from another, by the user's paste.
func visit(ctx context.Context, a *app.App, page, state string, open bool) (url.Values, error) {
	var running sync.WaitGroup
	defer running.Wait()
	ctx, cancel := context.WithTimeoutCause(ctx, browserPatience, errors.New("the sign-in has expired, since the browser did not come back; run this again"))
	defer cancel()
	answers := make(chan url.Values, 1)
	take := func(query url.Values) bool {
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
		server := &http.Server{ReadHeaderTimeout: 10 * time.Second, Handler: callback(take)}
		running.Go(func() { _ = server.Serve(l) })
		defer func() {
			soon, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second) // The browser gets its page first.
			defer cancel()
			_ = errors.Join(server.Shutdown(soon), server.Close())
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
				if u, bad := url.Parse(strings.TrimSpace(line)); bad == nil && take(u.Query()) || err != nil {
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

func callback(take func(url.Values) bool) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if !take(r.URL.Query()) {
			http.Error(w, "This belongs to another sign-in, or to one that has expired. Run wetdock login again.", http.StatusBadRequest)
			return
		}
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		fmt.Fprintln(w, "You can close this page. The terminal says how the sign-in went.")
	}
}

// openBrowser may fail in silence, since the address is printed too. It opens nothing but a web page.
func openBrowser(ctx context.Context, page string) {
	if !strings.HasPrefix(page, "https://") && !strings.HasPrefix(page, "http://") {
		return
	}
	argv, ok := map[string][]string{"darwin": {"open"}, "windows": {"rundll32", "url.dll,FileProtocolHandler"}}[runtime.GOOS]
	if !ok {
		argv = []string{"xdg-open"}
	}
	// It may be the browser itself, which outlives this command.
	if cmd := exec.CommandContext(context.WithoutCancel(ctx), argv[0], append(argv[1:], page)...); cmd.Start() == nil {
		_ = cmd.Process.Release()
	}
}
