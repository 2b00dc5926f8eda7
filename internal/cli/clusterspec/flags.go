// Package clusterspec turns flags into a cluster's spec, and compares them with a cluster that exists.
package clusterspec

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/cli/app"
	"github.com/wetdock/wetdock/internal/cli/clierr"
	"github.com/wetdock/wetdock/internal/cli/cliflag"
	"github.com/wetdock/wetdock/internal/cli/output"
	"github.com/wetdock/wetdock/internal/cli/validate"
	"github.com/wetdock/wetdock/internal/upgrade"
)

// Flags are the flags that describe a cluster.
type Flags struct {
	nodes, joined, replicas  int32
	protect                  bool
	version, channel, window string
	cni                      cliflag.Choice
	apiSources               []string
	Given                    func(flag string) bool
}

// AddCountsTo adds only the flags for the numbers of nodes and replicas.
func (f *Flags) AddCountsTo(cmd *cobra.Command, defaultNodes int32) {
	f.Given = cmd.Flags().Changed
	cmd.Flags().Int32Var(&f.nodes, "nodes", defaultNodes, "the number of local nodes")
	cmd.Flags().Int32Var(&f.joined, "joined-nodes", 0, "the number of joined nodes to expect; with fewer, the cluster is not ready")
	cmd.Flags().Int32Var(&f.replicas, "replicas", 1,
		"the number of copies of the control plane: 1, or 3 with a service that runs on Kubernetes")
}

// AddTo adds all the flags to cmd.
func (f *Flags) AddTo(cmd *cobra.Command, defaultNodes int32) {
	f.AddCountsTo(cmd, defaultNodes)
	cmd.Flags().BoolVar(&f.protect, "deletion-protection", false, "refuse to delete the cluster until wetdock cluster protect NAME --off")
	cmd.Flags().StringVar(&f.version, "version", "", "the Kubernetes version, `X.Y[.Z]` (default: the newest tested one that is available)")
	cmd.Flags().StringSliceVar(&f.apiSources, "api-source-ranges", nil, "the only `RANGES` that may call the cluster's API (default: any)")
	cmd.Flags().StringVar(&f.channel, "channel", "", "let the service choose the version and upgrade the cluster: rapid, regular or stable")
	cmd.Flags().StringVar(&f.window, "window", "", WindowUsage)
	cmd.MarkFlagsMutuallyExclusive("version", "channel")
	f.cni.AddTo(cmd, "cni", "", "the pod network; none leaves it to a plugin of your own", string(v1.CNIWetdock), string(v1.CNINone))
}

// Cluster returns the cluster that the flags alone describe.
func (f *Flags) Cluster(name string) (*v1.Cluster, error) {
	if err := validate.Name("cluster", name, validate.MaxClusterName); err != nil {
		return nil, err
	}
	c := &v1.Cluster{Spec: v1.ClusterSpec{Nodes: f.nodes}}
	c.Name = name
	return c, f.Override(&c.Spec)
}

// Override puts the flags that were given into spec.
func (f *Flags) Override(spec *v1.ClusterSpec) error {
	if err := validate.Nodes(f.nodes); err != nil {
		return clierr.Usagef("--nodes %v", err)
	}
	if f.joined < 0 || f.joined > validate.MaxJoinedNodes {
		return clierr.Usagef("--joined-nodes must be from 0 to %d, not %d", validate.MaxJoinedNodes, f.joined)
	}
	if f.Given("replicas") {
		if f.replicas != 1 && f.replicas != 3 {
			return clierr.Usagef("--replicas must be 1 or 3, not %d", f.replicas)
		}
		spec.Replicas = f.replicas
	}
	if err := validate.Version(strings.ToLower(f.version)); err != nil {
		return clierr.Usagef("%v", err)
	}
	if f.Given("nodes") {
		spec.Nodes = f.nodes
	}
	if f.Given("joined-nodes") {
		spec.JoinedNodes = f.joined
	}
	if f.Given("deletion-protection") {
		spec.DeletionProtection = f.protect
	}
	if f.Given("api-source-ranges") {
		ranges, err := validate.SourceRanges("api-source-ranges", f.apiSources)
		if err != nil {
			return err
		}
		spec.Network.APISourceRanges = ranges
	}
	if f.Given("cni") {
		spec.Network.CNI = v1.CNI(f.cni.Value)
	}
	if f.Given("window") {
		if _, err := upgrade.ParseWindow(f.window); err != nil {
			return clierr.Usagef("%v", err)
		}
		spec.Upgrades.Window = f.window
	}
	if f.Given("channel") {
		spec.Channel = v1.Channel(strings.ToLower(f.channel))
		spec.Version = ""
		return validate.Channel(string(spec.Channel))
	}
	if f.version != "" {
		spec.Channel = ""
		spec.Version = strings.ToLower(f.version)
	}
	return nil
}

// Paths lists the fields of a Cluster that the given flags set.
func (f *Flags) Paths() (paths []string) {
	for flag, path := range map[string]string{
		"nodes": "spec.nodes", "joined-nodes": "spec.joinedNodes",
		"replicas": "spec.replicas", "deletion-protection": "spec.deletionProtection",
		"api-source-ranges": "spec.network.apiSourceRanges", "cni": "spec.network.cni", "window": "spec.upgrades.window",
		"channel": "spec.channel", "version": "spec.version",
	} {
		if f.Given(flag) {
			paths = append(paths, path)
		}
	}
	slices.Sort(paths)
	return paths
}

// Differences describes where the given flags differ from an existing cluster, and what to do about each difference.
func Differences(a *app.App, f *Flags, c *v1.Cluster) (notes []string) {
	const kept = "cluster %s exists and keeps %s; "
	recreate := "that cannot change, so choose another name, or first run " + a.CommandLine("cluster delete %s", c.Name)
	if f.Given("nodes") && f.nodes != c.Spec.Nodes {
		notes = append(notes, fmt.Sprintf(kept, c.Name, "its "+output.Count(c.Spec.Nodes, "local node"))+
			"to change that, run "+a.CommandLine("cluster scale %s --nodes %d", c.Name, f.nodes))
	}
	if has := max(c.Spec.Replicas, 1); f.Given("replicas") && f.replicas != has {
		notes = append(notes, fmt.Sprintf(kept, c.Name, "its "+output.Count(has, "replica"))+
			"to change that, run "+a.CommandLine("cluster scale %s --replicas %d", c.Name, f.replicas))
	}
	if f.Given("joined-nodes") && f.joined != c.Spec.JoinedNodes {
		notes = append(notes, fmt.Sprintf(kept, c.Name, "expecting "+output.Count(c.Spec.JoinedNodes, "joined node"))+
			"to change that, run "+a.CommandLine("cluster scale %s --joined-nodes %d", c.Name, f.joined))
	}
	if f.Given("deletion-protection") && f.protect != c.Spec.DeletionProtection {
		notes = append(notes, fmt.Sprintf(kept, c.Name, "its deletion protection as it is")+"to change that, see "+
			a.CommandLine("cluster protect --help"))
	}
	if has := cmp.Or(c.Status.Version, c.Spec.Version); f.version != "" && has != "" && !versionMatches(f.version, has) {
		remedy := recreate
		if upgrade.RefuseDowngrade(has, strings.ToLower(f.version)) == nil {
			remedy = "to change that, run " + a.CommandLine("cluster upgrade %s --version %s", c.Name, f.version)
		}
		notes = append(notes, fmt.Sprintf(kept, c.Name, "Kubernetes "+has)+remedy)
	}
	if f.Given("channel") && !strings.EqualFold(f.channel, string(c.Spec.Channel)) ||
		f.Given("window") && f.window != c.Spec.Upgrades.Window {
		notes = append(notes, fmt.Sprintf(kept, c.Name, "its channel and window as they are")+"to change that, see "+
			a.CommandLine("cluster channel --help"))
	}
	if ranges, _ := validate.SourceRanges("", f.apiSources); f.Given("api-source-ranges") &&
		!slices.Equal(ranges, c.Spec.Network.APISourceRanges) {
		notes = append(notes, fmt.Sprintf(kept, c.Name, "its API's source ranges")+"to change them, see "+
			a.CommandLine("cluster restrict --help"))
	}
	if has := string(cmp.Or(c.Spec.Network.CNI, v1.CNIWetdock)); f.Given("cni") && f.cni.Value != has {
		notes = append(notes, fmt.Sprintf(kept, c.Name, "--cni "+has)+recreate)
	}
	return notes
}

// versionMatches reports whether the version has matches wanted, which may name only a minor version.
func versionMatches(wanted, has string) bool {
	return strings.HasPrefix(strings.TrimLeft(has, "v")+".", strings.TrimLeft(wanted, "vV")+".")
}

// ForExisting adapts spec to an existing cluster.
// An immutable field keeps its old value if spec omits it, or if spec repeats the value that the service chose.
func ForExisting(old *v1.Cluster, spec v1.ClusterSpec) v1.ClusterSpec {
	has := cmp.Or(old.Status.Version, old.Spec.Version)
	if spec.Channel == "" &&
		(spec.Version == "" || versionMatches(spec.Version, has) && (old.Spec.Version == "" || versionMatches(old.Spec.Version, has))) {
		spec.Version = old.Spec.Version
	}
	network := &spec.Network
	was := old.Spec.Network
	chosen := old.Status.Network
	if network.PodRange == "" || network.PodRange == chosen.PodRange {
		network.PodRange = was.PodRange
	}
	if network.ServiceRange == "" || network.ServiceRange == chosen.ServiceRange {
		network.ServiceRange = was.ServiceRange
	}
	network.CNI = cmp.Or(network.CNI, was.CNI)
	return spec
}

// WindowUsage is the help text of --window.
const WindowUsage = "when a channel's upgrades may begin, `\"[DAYS] HH:MM-HH:MM [ZONE]\"` (default: " + upgrade.DefaultWindow +
	" each day, UTC)"
