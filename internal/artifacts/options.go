package artifacts

import (
	"context"
	"fmt"
	"os/exec"
	"regexp"
	"strings"

	"github.com/wetdock/wetdock/internal/artifacts/binaries"
)

// Options are the feature gates and admission plugins that one Kubernetes version knows.
type Options struct {
	FeatureGates     []string
	AdmissionPlugins []string
}

var (
	gateLine   = regexp.MustCompile(`(?m)^\s*(?:kube:)?(\w+)=true\|false `)
	pluginList = regexp.MustCompile(`Comma-delimited list of admission plugins: ([\w, ]+)`)
)

// Options reads the help text of that version's API server, so the result is also right for versions newer than this code.
func (s *Manager) Options(ctx context.Context, version string) (Options, error) {
	if known, ok := s.options.Load(version); ok {
		return known.(Options), nil
	}
	files, err := s.Plane(ctx, version, nil)
	if err != nil {
		return Options{}, err
	}
	help, err := exec.CommandContext(ctx, s.Store.Path(files[binaries.APIServer]), "--help").Output()
	if err != nil {
		return Options{}, fmt.Errorf("ask kube-apiserver %s for its options: %w", version, err)
	}
	options := parseOptions(string(help))
	s.options.Store(version, options)
	return options, nil
}

func parseOptions(help string) Options {
	var o Options
	for _, m := range gateLine.FindAllStringSubmatch(help, -1) {
		o.FeatureGates = append(o.FeatureGates, m[1])
	}
	if m := pluginList.FindStringSubmatch(help); m != nil {
		o.AdmissionPlugins = strings.Split(m[1], ", ")
	}
	return o
}
