//go:build e2e && linux

package e2e

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"sigs.k8s.io/yaml"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/test/rig"
)

const eachSecretKey = "go-template={{range $key, $value := .data}}{{$key}}={{base64decode $value}},{{end}}"

// fileUser applies files to one cluster. It never waits for Ready, since only the spec is of interest.
type fileUser struct {
	*host
	name string
}

func (u fileUser) up(spec string, flags ...string) rig.Result {
	return u.Wetdock.WithEnv("KUBECONFIG=/dev/null").WithInput(clusterFile(u.name, spec)).With("up", "--no-wait", "-f", "-").Try(flags...)
}

func (u fileUser) assertSpec(t *testing.T, spec string) {
	t.Helper()
	want := v1.ClusterSpec{Network: v1.Network{CNI: v1.CNIWetdock}}
	must(t, yaml.UnmarshalStrict([]byte(spec), &want))
	assertEqual(t, "the spec", u.status(t, u.name).Spec, want)
}

func TestUpChangesOnlyWhatItsFileManages(t *testing.T) {
	h := sharedHost(t)
	u, management := fileUser{h, "filed"}, h.Management(t)
	h.deleteAfter(t, u.name)
	t.Cleanup(func() { h.Wetdock.Run(t, "cluster", "protect", u.name, "--off") })

	const fixed = `version: "%s", network: {cni: none, podRange: 10.77.0.0/16%s}`
	must(t, u.up(fmt.Sprintf("{"+fixed+`, nodeLabels: {a: b}, proxy: {url: "http://proxy.example.test"}, stopped: false}`, rig.Minor,
		"")).Err)
	h.Wetdock.Run(t, "cluster", "protect", u.name)
	h.Wetdock.Run(t, "cluster", "restrict", u.name, "--from", "192.0.2.0/24", "--no-wait")
	h.Wetdock.Run(t, "backup", "schedule", u.name, "0 3 * * *", "--keep", "14")
	management.Run(t, "patch", "cluster", u.name, "--type=merge", "-p", "spec: {nodeLabels: {by: hand}}")
	guarded := fmt.Sprintf("{"+fixed+`, nodeLabels: {by: hand}, deletionProtection: true, backups: {schedule: "0 3 * * *", keep: 14}}`,
		rig.Minor, ", apiSourceRanges: [192.0.2.0/24]")

	t.Run("what left the file is reset, and what others set stays", func(t *testing.T) {
		must(t, u.up("{}").Err)
		u.assertSpec(t, guarded)
		before := h.status(t, u.name).Generation
		must(t, u.up("{}").Err)
		assertEqual(t, "the generation after the same file", h.status(t, u.name).Generation, before)
	})
	t.Run("weakening a safeguard needs a yes", func(t *testing.T) {
		for spec, wantStderr := range map[string]string{
			"{deletionProtection: false}":                 "lifts the cluster's deletion protection",
			"{network: {apiSourceRanges: []}}":            "API to every source address",
			"{network: {apiSourceRanges: [192.0.0.0/8]}}": "API to 192.0.0.0/8",
			"{backups: {schedule: off}}":                  "backups off",
			"{backups: {keep: 2}}":                        "only 2 scheduled backups of the cluster, not 14",
			"{network: {allowUnencryptedPaths: true}}":    "unencrypted",
		} {
			assertFails(t, u.up(spec), wantStderr+".*add --yes")
		}
		u.assertSpec(t, guarded)
	})
	t.Run("a field that the file has taken over leaves with it", func(t *testing.T) {
		must(t, u.up(`{deletionProtection: true, backups: {schedule: "0 3 * * *", keep: 14}}`).Err)
		assertFails(t, u.up("{}"), "deletion protection, and keeps only 7")
		must(t, u.up("{network: {apiSourceRanges: []}}", "--yes").Err)
		var want v1.ClusterSpec
		must(t, yaml.Unmarshal(fmt.Appendf(nil, "{"+fixed+", nodeLabels: {by: hand}}", rig.Minor, ", apiSourceRanges: []"), &want))
		got := h.status(t, u.name).Spec
		got.Network.APISourceRanges = append([]string{}, got.Network.APISourceRanges...)
		assertEqual(t, "the spec", got, want)
	})
	t.Run("a Secret keeps the keys that the file never set", func(t *testing.T) {
		apply := func(data string) {
			file := clusterFile(u.name,
				"{}") + "\n---\n{apiVersion: v1, kind: Secret, metadata: {name: pull-filed}, stringData: " + data + "}"
			h.Wetdock.WithEnv("KUBECONFIG=/dev/null").WithInput(file).Run(t, "up", "--no-wait", "-f", "-")
		}
		management.Run(t, "create", "secret", "generic", "pull-filed", "--field-manager=wetdock", "--from-literal=older=x") // As the first release wrote it.
		apply("{username: ann, note: old}")
		t.Cleanup(func() { management.Run(t, "delete", "secret", "pull-filed") })
		management.Run(t, "patch", "secret", "pull-filed", "-p", "stringData: {password: sesame}")
		apply("{username: bob}")
		assertEqual(t, "its keys", management.Run(t, "get", "secret", "pull-filed", "-o", eachSecretKey), "password=sesame,username=bob,")
	})
	t.Run("a version and a channel replace each other", func(t *testing.T) {
		version := func() string {
			spec := h.status(t, u.name).Spec
			return spec.Version + string(spec.Channel)
		}
		management.Run(t, "patch", "cluster", u.name, "--type=merge", "-p",
			"spec: {version: null, channel: stable, upgrades: {paused: true}}")
		must(t, u.up("{}").Err)
		assertEqual(t, "after a file with neither", version(), "stable")
		must(t, u.up(fmt.Sprintf(`{version: "%s"}`, rig.Minor)).Err)
		assertEqual(t, "the channel after a file with a version", h.status(t, u.name).Spec.Channel, "")
		management.Run(t, "patch", "cluster", u.name, "--type=merge", "-p", fmt.Sprintf(`spec: {version: "%s"}`, rig.Minor))
		must(t, u.up("{channel: regular}").Err)
		assertEqual(t, "after a file with a channel", version(), "regular")
	})
}

// The first release wrote a file's fields and the commands' under one name, and never with an apply.
func TestUpTakesOverAFileThatTheFirstReleaseApplied(t *testing.T) {
	h := sharedHost(t)
	u := fileUser{h, "inherited"}
	h.deleteAfter(t, u.name)
	const byCommands = `joinedNodes: 1, backups: {keep: 14}, network: {cni: wetdock, apiSourceRanges: [192.0.2.0/24]%s}`
	h.Management(t).WithInput(clusterFile(u.name, fmt.Sprintf("{"+byCommands+`, nodeLabels: {a: b, c: d}, proxy: {url: "http://proxy.example.test"},
  registries: [{host: registry.example.test, plainHTTP: true}], `+noMetricsServer+"}", ", relayOnly: true"))).Run(t, "create", "--field-manager=wetdock", "-f", "-")

	must(t, u.up("{nodeLabels: {a: b}, joinedNodes: 1}").Err)
	u.assertSpec(t, fmt.Sprintf("{"+byCommands+", nodeLabels: {a: b}}", ""))
	must(t, u.up("{}").Err)
	u.assertSpec(t, strings.Replace(fmt.Sprintf("{"+byCommands+"}", ""), "joinedNodes: 1,", "", 1))
}

func TestAnImageThatFailsToImportIsNotLoaded(t *testing.T) {
	c := dev(t)
	const name = "loaded.test/unpackable:1"
	c.Wetdock.Run(t, "image", "load", "dev", rig.Archive(t, name, rig.Busybox(t, "before")))
	before := c.status(t, "dev").Status.Images

	// Every digest is correct, so only a node can detect that the layer is not a tar archive.
	layer, err := tarball.LayerFromOpener(func() (io.ReadCloser, error) {
		return io.NopCloser(bytes.NewReader(bytes.Repeat([]byte("no tar "), 1000))), nil
	})
	must(t, err)
	broken, err := mutate.AppendLayers(rig.Busybox(t, "broken"), layer)
	must(t, err)
	assertFails(t, c.Wetdock.Try("image", "load", "dev", rig.Archive(t, name, broken)), "could not be imported", "on dev-1", "on dev-2")
	after := c.status(t, "dev").Status.Images
	assertEqual(t, "the cluster's images", after, before)
	if slices.ContainsFunc(after, func(image v1.Image) bool { return image.Pending }) {
		t.Errorf("an image is still pending: %+v", after)
	}
	c.assertRunsImages(t, map[string]string{"before": name})
}
