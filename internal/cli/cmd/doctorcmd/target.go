package doctorcmd

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/wetdock/wetdock/internal/base/spelling"
	"github.com/wetdock/wetdock/internal/cli/app"
	"github.com/wetdock/wetdock/internal/cli/clierr"
	"github.com/wetdock/wetdock/internal/cli/cliflag"
	"github.com/wetdock/wetdock/internal/cli/kubeconfig"
	"github.com/wetdock/wetdock/internal/cli/validate"
	"github.com/wetdock/wetdock/internal/diagnose"
	"github.com/wetdock/wetdock/internal/diagnose/live"
)

// target holds the flags that wait and doctor share: kubectl's own flags, and those that tune the diagnosis.
type target struct {
	kubeconfig string
	overrides  clientcmd.ConfigOverrides
	all        bool // all namespaces
	noProbe    bool
	grace      time.Duration
	output     cliflag.Format
}

func (t *target) addTo(cmd *cobra.Command) {
	flags := cmd.Flags()
	names := clientcmd.RecommendedConfigOverrideFlags("")
	names.ClusterOverrideFlags.APIServer.ShortName = "s"
	names.ContextOverrideFlags.Namespace.Description = "the namespace, if not the context's"
	names.CurrentContext.Description = "the kubeconfig's context, if not the current one"
	clientcmd.BindOverrideFlags(&t.overrides, flags, names)
	for _, name := range kubectlFlags {
		_ = flags.MarkHidden(name) // The help names them in one line.
	}
	flags.StringVar(&t.kubeconfig, "kubeconfig", "", "the kubeconfig file, if not those in KUBECONFIG or ~/.kube/config")
	flags.BoolVarP(&t.all, "all-namespaces", "A", false, "look in every namespace")
	flags.BoolVar(&t.noProbe, "no-probe", false, "make no connections to pods or kubelets, other than to read logs")
	flags.DurationVar(&t.grace, "grace", diagnose.DefaultGrace,
		"how long a cause must last to count; slow starts and the like get more on top")
	t.output.AddTo(cmd)
	cmd.Long += "\n\nIt works on any cluster, with rights to read. kubectl's other flags, such as --as, --server, --token and --request-timeout, work too."
}

var kubectlFlags = []string{
	clientcmd.FlagClusterName, clientcmd.FlagAuthInfoName, clientcmd.FlagAPIServer, clientcmd.FlagTLSServerName, clientcmd.FlagInsecure,
	clientcmd.FlagCertFile, clientcmd.FlagKeyFile, clientcmd.FlagCAFile, clientcmd.FlagBearerToken, clientcmd.FlagImpersonate,
	clientcmd.FlagImpersonateUID, clientcmd.FlagImpersonateGroup, clientcmd.FlagUsername, clientcmd.FlagPassword,
	clientcmd.FlagTimeout, clientcmd.FlagProxyURL, clientcmd.FlagDisableCompression,
}

func (t *target) check() error {
	if t.grace < 0 {
		return clierr.Usagef("--grace cannot be negative")
	}
	if namespace := t.overrides.Context.Namespace; namespace != "" {
		return validate.Name("namespace", namespace, validate.MaxName)
	}
	return nil
}

// session is one connection to the target's cluster.
type session struct {
	*live.Source
	config    *rest.Config
	namespace string // the namespace of named objects, even with -A
	evaluator *diagnose.Evaluator
}

func openTarget(a *app.App, t *target, options live.Options) (*session, error) {
	// Failures reach the user as findings and errors, not as the libraries' logs.
	klog.SetLogger(logr.Discard())
	log.SetLogger(logr.Discard())
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = t.kubeconfig
	rules.MigrationRules = nil
	if a.User.Sudo && os.Getenv("KUBECONFIG") == "" {
		rules.Precedence = []string{kubeconfig.Default(a.User)}
	}
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &t.overrides)
	config, err := loader.ClientConfig()
	if err != nil {
		return nil, explainKubeconfig(err, loader, t.overrides.CurrentContext)
	}
	config.UserAgent = "wetdock/" + a.Version
	s := &session{config: config, evaluator: &diagnose.Evaluator{Grace: t.grace, Kubectl: t.kubectl()}}
	s.namespace, _, err = loader.Namespace()
	if err != nil {
		return nil, err
	}
	if !options.Wide {
		s.evaluator.Scope.Namespace = s.namespace
	}
	if t.noProbe {
		s.evaluator.Probing = diagnose.ProbeNone
	}
	s.Source, err = live.Open(config, options)
	return s, err
}

func explainKubeconfig(err error, loader clientcmd.ClientConfig, wanted string) error {
	if clientcmd.IsEmptyConfig(err) {
		return errors.New("no cluster is configured; set KUBECONFIG, give --kubeconfig, or run wetdock up")
	}
	raw, _ := loader.RawConfig()
	var names []string
	for name := range raw.Contexts {
		names = append(names, name)
	}
	if near := spelling.Nearest(wanted, names); near != "" && near != wanted {
		return fmt.Errorf("%w; did you mean %s?", err, near)
	}
	return fmt.Errorf("read the kubeconfig: %w", err)
}

// kubectl returns the start of a kubectl command for the same cluster, so that a pasted remedy cannot affect another cluster.
func (t *target) kubectl() string {
	words := []string{"kubectl"}
	for _, flag := range [][2]string{
		{"kubeconfig", t.kubeconfig}, {"context", t.overrides.CurrentContext},
		{"cluster", t.overrides.Context.Cluster}, {"server", t.overrides.ClusterInfo.Server},
	} {
		if name, value := flag[0], flag[1]; value != "" {
			words = append(words, "--"+name, diagnose.ShellWord(value))
		}
	}
	return strings.Join(words, " ")
}

// objectNames accepts arguments of the forms TYPE/NAME... and TYPE NAME..., and returns them as TYPE/NAME.
func objectNames(args []string) ([]string, error) {
	if len(args) > 1 && !slices.ContainsFunc(args, func(arg string) bool { return strings.Contains(arg, "/") }) {
		kind := args[0]
		args = slices.Clone(args[1:])
		for i := range args {
			args[i] = kind + "/" + args[i]
		}
	}
	for _, arg := range args {
		if kind, name, _ := strings.Cut(arg, "/"); kind == "" || name == "" || strings.Contains(name, "/") {
			return nil, clierr.Usagef("%.80q is not of the form TYPE/NAME, such as service/web", arg)
		}
	}
	return args, nil
}

// addObjects adds objects, each given as TYPE/NAME, to the scope of the diagnosis.
func (s *session) addObjects(ctx context.Context, names []string) error {
	for _, arg := range names {
		typed, name, _ := strings.Cut(arg, "/")
		kind, err := s.Resolve(ctx, typed)
		if err != nil {
			return err
		}
		s.evaluator.Scope.Objects = append(s.evaluator.Scope.Objects,
			diagnose.Ref{Group: kind.Group, Kind: kind.Kind, Namespace: s.namespace, Name: name})
	}
	return nil
}
