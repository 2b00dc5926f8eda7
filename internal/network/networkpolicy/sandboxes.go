package networkpolicy

import (
	"encoding/json"
	"errors"
	"io/fs"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
)

// CNIResults is where containerd notes the network of each pod, after making it and before it starts a container.
const CNIResults = "/var/lib/cni/results"

// readSandboxes lists the pods that have a link to this machine now. The notes of those from before a reboot linger.
func readSandboxes(dir string, podRange netip.Prefix) ([]Sandbox, error) {
	notes, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	links, err := net.Interfaces()
	if err != nil {
		return nil, err
	}
	var boxes []Sandbox
	for _, note := range notes {
		data, _ := os.ReadFile(filepath.Join(dir, note.Name())) // One that has gone, or is half written, is no sandbox.
		box, link := parseResult(data)
		if podRange.Contains(box.Address) && slices.ContainsFunc(links, func(l net.Interface) bool { return l.Name == link }) {
			boxes = append(boxes, box)
		}
	}
	return boxes, nil
}

// parseResult reads libcni's format cniCacheV1, and also returns the machine's end of the pod's link.
func parseResult(data []byte) (box Sandbox, link string) {
	var note struct {
		CNIArgs [][2]string
		Result  struct {
			Interfaces []struct{ Name, Sandbox string }
			IPs        []struct{ Address netip.Prefix }
		}
	}
	if json.Unmarshal(data, &note) != nil || len(note.Result.IPs) == 0 {
		return box, ""
	}
	box.Address = note.Result.IPs[0].Address.Addr()
	for _, arg := range note.CNIArgs {
		switch arg[0] {
		case "K8S_POD_UID":
			box.UID = arg[1]
		case "K8S_POD_NAMESPACE":
			box.Namespace = arg[1]
		}
	}
	for _, i := range note.Result.Interfaces {
		if i.Sandbox == "" {
			link = i.Name
		}
	}
	return box, link
}
