package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/upgrade"
)

// specFlags are the flags that describe a cluster.
type specFlags struct {
	nodes, joined, replicas  int32
	protect                  bool
	version, channel, window string
	cni                      choice
	apiSources               []string
	given                    func(flag string) bool
}

func (f *specFlags) addCountsTo(cmd *cobra.Command, defaultNodes int32) {
	f.given = cmd.Flags().Changed
	cmd.Flags().Int32Var(&f.nodes, "nodes", defaultNodes, "the number of local nodes")
	cmd.Flags().Int32Var(&f.joined, "joined-nodes", 0, "the number of joined nodes to expect; with fewer, the cluster is not ready")
	cmd.Flags().Int32Var(&f.replicas, "replicas", 1, "the number of copies of the control plane: 1, or 3 with a service that runs on Kubernetes")
}

func (f *specFlags) addTo(cmd *cobra.Command, defaultNodes int32) {
	f.addCountsTo(cmd, defaultNodes)
	cmd.Flags().BoolVar(&f.protect, "deletion-protection", false, "refuse to delete the cluster until wetdock cluster protect NAME --off")
	cmd.Flags().StringVar(&f.version, "version", "", "the Kubernetes version, `X.Y[.Z]` (default: the newest tested one at hand)")
	cmd.Flags().StringSliceVar(&f.apiSources, "api-source-ranges", nil, "the only `RANGES` that may call the cluster's API (default: any)")
	cmd.Flags().StringVar(&f.channel, "channel", "", "let the service choose the version and upgrade the cluster: rapid, regular or stable")
	cmd.Flags().StringVar(&f.window, "window", "", windowUsage)
	cmd.MarkFlagsMutuallyExclusive("version", "channel")
	f.cni.addTo(cmd, "cni", "", "the pod network; none leaves it to a plugin of your own", string(v1.CNIWetdock), string(v1.CNINone))
}

// cluster returns the cluster that the flags alone describe.
func (f *specFlags) cluster(name string) (*v1.Cluster, error) {
	if err := checkName("cluster", name, maxClusterName); err != nil {
		return nil, err
	}
	c := &v1.Cluster{Spec: v1.ClusterSpec{Nodes: f.nodes}}
	c.Name = name
	return c, f.override(&c.Spec)
}

// override puts the flags that were given into spec.
func (f *specFlags) override(spec *v1.ClusterSpec) error {
	if err := checkNodes(f.nodes); err != nil {
		return usagef("--nodes %v", err)
	}
	if f.joined < 0 || f.joined > maxJoinedNodes {
		return usagef("--joined-nodes must be from 0 to %d, not %d", maxJoinedNodes, f.joined)
	}
	if f.given("replicas") {
		if f.replicas != 1 && f.replicas != 3 {
			return usagef("--replicas must be 1 or 3, not %d", f.replicas)
		}
		spec.Replicas = f.replicas
	}
	if err := checkVersion(strings.ToLower(f.version)); err != nil {
		return usagef("%v", err)
	}
	if f.given("nodes") {
		spec.Nodes = f.nodes
	}
	if f.given("joined-nodes") {
		spec.JoinedNodes = f.joined
	}
	if f.given("deletion-protection") {
		spec.DeletionProtection = f.protect
	}
	if f.given("api-source-ranges") {
		ranges, err := sourceRanges("api-source-ranges", f.apiSources)
		if err != nil {
			return err
		}
		spec.Network.APISourceRanges = ranges
	}
	if f.given("cni") {
		spec.Network.CNI = v1.CNI(f.cni.value)
	}
	if f.given("window") {
		if _, err := upgrade.ParseWindow(f.window); err != nil {
			return usagef("%v", err)
		}
		spec.Upgrades.Window = f.window
	}
	if f.given("channel") {
		spec.Channel, spec.Version = v1.Channel(strings.ToLower(f.channel)), ""
		return checkChannel(string(spec.Channel))
	}
	if f.version != "" {
		spec.Channel, spec.Version = "", strings.ToLower(f.version)
	}
	return nil
}

// paths lists the fields of a Cluster that the given flags set.
func (f *specFlags) paths() (paths []string) {
	for flag, path := range map[string]string{
		"nodes": "spec.nodes", "joined-nodes": "spec.joinedNodes", "replicas": "spec.replicas", "deletion-protection": "spec.deletionProtection",
		"api-source-ranges": "spec.network.apiSourceRanges", "cni": "spec.network.cni", "window": "spec.upgrades.window",
		"channel": "spec.channel", "version": "spec.version",
	} {
		if f.given(flag) {
			paths = append(paths, path)
		}
	}
	slices.Sort(paths)
	return paths
}

// differences says where the flags that were given differ from a cluster that exists, and what to do about each.
func (a *App) differences(f *specFlags, c *v1.Cluster) (notes []string) {
	const kept = "cluster %s exists and keeps %s; "
	anew := "that cannot change, so choose another name, or first run " + a.command("cluster delete %s", c.Name)
	if f.given("nodes") && f.nodes != c.Spec.Nodes {
		notes = append(notes, fmt.Sprintf(kept, c.Name, "its "+count(c.Spec.Nodes, "local node"))+
			"to change that, run "+a.command("cluster scale %s --nodes %d", c.Name, f.nodes))
	}
	if has := max(c.Spec.Replicas, 1); f.given("replicas") && f.replicas != has {
		notes = append(notes, fmt.Sprintf(kept, c.Name, "its "+count(has, "replica"))+
			"to change that, run "+a.command("cluster scale %s --replicas %d", c.Name, f.replicas))
	}
	if f.given("joined-nodes") && f.joined != c.Spec.JoinedNodes {
		notes = append(notes, fmt.Sprintf(kept, c.Name, "expecting "+count(c.Spec.JoinedNodes, "joined node"))+
			"to change that, run "+a.command("cluster scale %s --joined-nodes %d", c.Name, f.joined))
	}
	if f.given("deletion-protection") && f.protect != c.Spec.DeletionProtection {
		notes = append(notes, fmt.Sprintf(kept, c.Name, "its deletion protection as it is")+"to change that, see "+a.command("cluster protect --help"))
	}
	if has := cmp.Or(c.Status.Version, c.Spec.Version); f.version != "" && has != "" && !versionMatches(f.version, has) {
		remedy := anew
		if upgrade.RefuseDowngrade(has, strings.ToLower(f.version)) == nil {
			remedy = "to change that, run " + a.command("cluster upgrade %s --version %s", c.Name, f.version)
		}
		notes = append(notes, fmt.Sprintf(kept, c.Name, "Kubernetes "+has)+remedy)
	}
	if f.given("channel") && !strings.EqualFold(f.channel, string(c.Spec.Channel)) || f.given("window") && f.window != c.Spec.Upgrades.Window {
		notes = append(notes, fmt.Sprintf(kept, c.Name, "its channel and window as they are")+"to change that, see "+a.command("cluster channel --help"))
	}
	if ranges, _ := sourceRanges("", f.apiSources); f.given("api-source-ranges") && !slices.Equal(ranges, c.Spec.Network.APISourceRanges) {
		notes = append(notes, fmt.Sprintf(kept, c.Name, "its API's source ranges")+"to change them, see "+a.command("cluster restrict --help"))
	}
	if has := string(cmp.Or(c.Spec.Network.CNI, v1.CNIWetdock)); f.given("cni") && f.cni.value != has {
		notes = append(notes, fmt.Sprintf(kept, c.Name, "--cni "+has)+anew)
	}
	return notes
}

// versionMatches tells whether a cluster on version has is one on wanted, which may name only a minor.
func versionMatches(wanted, has string) bool {
	return strings.HasPrefix(strings.TrimLeft(has, "v")+".", strings.TrimLeft(wanted, "vV")+".")
}

// respec returns spec for a cluster that exists. Where spec leaves a fixed field open, or spells out what the
// service chose for it, it asks for no change.
func respec(old *v1.Cluster, spec v1.ClusterSpec) v1.ClusterSpec {
	has := cmp.Or(old.Status.Version, old.Spec.Version)
	if spec.Channel == "" && (spec.Version == "" || versionMatches(spec.Version, has) && (old.Spec.Version == "" || versionMatches(old.Spec.Version, has))) {
		spec.Version = old.Spec.Version
	}
	network, was, chosen := &spec.Network, old.Spec.Network, old.Status.Network
	if network.PodRange == "" || network.PodRange == chosen.PodRange {
		network.PodRange = was.PodRange
	}
	if network.ServiceRange == "" || network.ServiceRange == chosen.ServiceRange {
		network.ServiceRange = was.ServiceRange
	}
	network.CNI = cmp.Or(network.CNI, was.CNI)
	return spec
}
