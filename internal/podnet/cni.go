package podnet

import "encoding/json"

const cniFileName = "10-wetdock.conflist"

// cniConfig gives each pod a link of its own to the machine, so that no bridge and no br_netfilter is needed.
func cniConfig(c Config, leaseDir string, mtu int) ([]byte, error) {
	type object = map[string]any
	data, err := json.MarshalIndent(object{
		"cniVersion": "1.0.0",
		"name":       "wetdock",
		"plugins": []object{{
			"type": "ptp",
			"mtu":  mtu,
			"ipam": object{
				"type":    "host-local",
				"dataDir": leaseDir,
				"ranges":  [][]object{{{"subnet": c.PodRange}}},
				"routes":  []object{{"dst": "0.0.0.0/0"}},
			},
		}, {
			"type":         "portmap",
			"backend":      "nftables",
			"capabilities": object{"portMappings": true},
		}},
	}, "", "  ")
	return append(data, '\n'), err
}
