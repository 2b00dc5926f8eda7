package doctorcmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/wetdock/wetdock/internal/cli/app"
	"github.com/wetdock/wetdock/internal/cli/clierr"
	"github.com/wetdock/wetdock/internal/cli/cliflag"
	"github.com/wetdock/wetdock/internal/diagnose"
	"github.com/wetdock/wetdock/internal/diagnose/live"
	"github.com/wetdock/wetdock/internal/diagnose/manifest"
)

type waitOptions struct {
	target
	names, files, command []string
	recursive             bool
	selector, release     string
	everything, failFast  bool
	timeout               cliflag.Duration
}

// NewWait returns the wait command.
func NewWait(a *app.App) *cobra.Command {
	o := waitOptions{timeout: cliflag.Duration(cliflag.DefaultTimeout)}
	cmd := &cobra.Command{
		Use:   "wait [TYPE/NAME]... [-- COMMAND...]",
		Short: "Wait until objects can really serve, or report why they never will",
		Long: `Watch objects until they are ready (exit 0), or blocked: unable to become ready unless someone changes something (exit 1).
It exits with 3 if time runs out first, and with 2 if it could not check.
Given a command, it runs that, and watches what changes meanwhile.`,
		Example: `  wetdock wait service/web
  helm template shop ./chart | wetdock wait -f -
  wetdock wait -n shop --release shop
  wetdock wait --fail-fast -- pulumi up --yes`,
		Args: cobra.ArbitraryArgs,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if dash := cmd.ArgsLenAtDash(); dash >= 0 {
				args, o.command = args[:dash], args[dash:]
				if len(o.command) == 0 {
					return clierr.Usagef("a command must follow --")
				}
			}
			o.names, err = objectNames(args)
			if err != nil {
				return err
			}
			if err := o.check(); err != nil {
				return err
			}
			if len(o.command) > 0 {
				return markUnchecked(cmd.Context(), waitWithCommand(cmd.Context(), a, &o))
			}
			return markUnchecked(cmd.Context(), wait(cmd.Context(), a, &o))
		},
	}
	flags := cmd.Flags()
	flags.StringArrayVarP(&o.files, "filename", "f", nil,
		"the objects in a manifest, in a directory of manifests, or on standard input for -")
	flags.BoolVarP(&o.recursive, "recursive", "R", false, "with -f, also read subdirectories")
	flags.StringVarP(&o.selector, "selector", "l", "", "the objects with these labels, such as app=web")
	flags.StringVar(&o.release, "release", "", "the objects of this Helm release")
	flags.BoolVar(&o.everything, "all", false, "everything in the namespace")
	flags.BoolVar(&o.failFast, "fail-fast", false, "interrupt the command, as Ctrl-C would, once something is blocked")
	flags.Var(&o.timeout, "timeout", "how long to wait; with a command, how long after it has ended")
	o.addTo(cmd)
	return cmd
}

func (o *waitOptions) check() error {
	given := 0
	for _, is := range []bool{len(o.names)+len(o.files) > 0, o.selector != "", o.release != "", o.everything} {
		if is {
			given++
		}
	}
	switch _, err := labels.Parse(o.selector); {
	case err != nil:
		return clierr.Usagef("%q is not a valid selector: %v", o.selector, err)
	case given == 0 && len(o.command) == 0:
		return clierr.Usagef("specify what to wait for: TYPE/NAME, -f, -l, --release, --all, or a command after --")
	case given > 1:
		return clierr.Usagef("use only one of: names and -f, -l, --release, --all")
	case len(o.command) > 0 && given > 0 && o.selector == "":
		return clierr.Usagef("with a command, wait watches what changes; only -n and -l narrow that")
	case o.failFast && len(o.command) == 0:
		return clierr.Usagef("--fail-fast needs a command after --")
	case o.all && (len(o.names)+len(o.files) > 0 || o.release != ""):
		return clierr.Usagef("-A goes only with --all, -l or a command")
	}
	return o.target.check()
}

// markUnchecked gives any error of wait and doctor an exit code that differs from those of their results.
func markUnchecked(ctx context.Context, err error) error {
	if _, decided := errors.AsType[*clierr.ExitError](err); decided || err == nil || ctx.Err() != nil {
		return err
	}
	return clierr.UncheckedError{Err: err}
}

func wait(ctx context.Context, a *app.App, o *waitOptions) error {
	refs, err := readManifests(ctx, a, o)
	if err != nil {
		return err
	}
	s, err := openTarget(a, &o.target, live.Options{Wide: o.all})
	if err != nil {
		return err
	}
	defer s.Close()
	scope := &s.evaluator.Scope
	for _, r := range refs {
		r.Namespace = cmp.Or(r.Namespace, s.namespace)
		scope.Objects = append(scope.Objects, r)
	}
	scope.Release = o.release
	scope.Selector = o.labels()
	if err := s.addObjects(ctx, o.names); err != nil {
		return err
	}
	s.evaluator.Started = time.Now()
	return awaitResult(ctx, a, o, s, newWaitDisplay(a.Report, s.evaluator.Started, true))
}

func (o *waitOptions) labels() labels.Selector {
	if o.selector == "" {
		return nil
	}
	selector, _ := labels.Parse(o.selector) // check has validated the selector.
	return selector
}

func readManifests(ctx context.Context, a *app.App, o *waitOptions) (refs []diagnose.Ref, err error) {
	for _, path := range o.files {
		var more []diagnose.Ref
		if path != "-" {
			more, err = manifest.ReadPath(path, o.recursive, "")
		} else if text, failure := a.ReadAllStdin(ctx, manifest.MaxSize); failure != nil {
			err = failure
		} else {
			more, err = manifest.Read("standard input", strings.NewReader(text), "")
		}
		if err != nil {
			return nil, err
		}
		refs = append(refs, more...)
	}
	if len(o.files) > 0 && len(refs)+len(o.names) == 0 {
		return nil, fmt.Errorf("there is nothing to wait for: no objects in %s, Helm's hooks and tests aside", strings.Join(o.files, ", "))
	}
	return refs, nil
}

func awaitResult(ctx context.Context, a *app.App, o *waitOptions, s *session, p *waitDisplay) error {
	bounded, cancel := context.WithTimeout(ctx, time.Duration(o.timeout))
	defer cancel()
	report, err := s.Follow(bounded, s.evaluator, live.Follower{Lost: p.showRetry, See: func(r diagnose.Report) bool {
		if r.Verdict != diagnose.Progressing || r.Undecidable {
			return true
		}
		p.show(r)
		return false
	}})
	p.clear()
	switch timedOut := errors.Is(err, context.DeadlineExceeded); {
	case timedOut && report.Verdict == "":
		return fmt.Errorf("could not read the cluster at %s within %s", s.config.Host, &o.timeout)
	case err != nil && !timedOut:
		return withServiceFinding(ctx, a, s, err)
	}
	return printResult(a, &o.target, report, p.started)
}
