package podnet

import (
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"slices"

	"github.com/wetdock/wetdock/internal/base/atomicfile"
)

type object = map[string]any

// cniFileName picks a name that containerd prefers to the files that are there, which another network may have left.
// The usual name lets a meta-plugin such as Multus put its own file first.
func cniFileName(dir string) string {
	const usual, first = "10-wetdock.conflist", "00-00-wetdock.conflist"
	entries, _ := os.ReadDir(dir) // There may be none yet.
	if slices.ContainsFunc(entries, func(e os.DirEntry) bool {
		return e.Name() < usual && slices.Contains([]string{".conf", ".conflist", ".json"}, filepath.Ext(e.Name()))
	}) {
		return first
	}
	return usual
}

// ensureCNIConfig leaves a file alone that differs only in its layout, since a mesh's installer reacts to each write.
func ensureCNIConfig(path string, c Config, leaseDir string, mtu int) error {
	var have, want object
	_ = atomicfile.ReadJSON(path, &have) // One that is missing or damaged is replaced.
	data, err := json.MarshalIndent(cniConfig(c, leaseDir, mtu, chainedPlugins(have)), "", "  ")
	if err != nil {
		return err
	}
	if err := json.Unmarshal(data, &want); err != nil || reflect.DeepEqual(have, want) {
		return err
	}
	return atomicfile.WriteDerived(path, append(data, '\n'), 0o644)
}

// chainedPlugins returns the plugins that others have added to wetdock's list.
func chainedPlugins(list object) []any {
	plugins, _ := list["plugins"].([]any)
	return slices.DeleteFunc(slices.Clone(plugins), func(item any) bool {
		plugin, _ := item.(object)
		kind, _ := plugin["type"].(string)
		return kind == "" || kind == "ptp" || kind == "portmap"
	})
}

// cniConfig gives each pod a link of its own to the machine, so that no bridge and no br_netfilter is needed.
func cniConfig(c Config, leaseDir string, mtu int, chained []any) object {
	own := []any{object{
		"type": "ptp",
		"mtu":  mtu,
		"ipam": object{
			"type":    "host-local",
			"dataDir": leaseDir,
			"ranges":  [][]object{{{"subnet": c.PodRange}}},
			"routes":  []object{{"dst": "0.0.0.0/0"}},
		},
	}, object{
		"type":         "portmap",
		"backend":      "nftables",
		"capabilities": object{"portMappings": true},
	}}
	return object{"cniVersion": "1.0.0", "name": "wetdock", "plugins": append(own, chained...)}
}
