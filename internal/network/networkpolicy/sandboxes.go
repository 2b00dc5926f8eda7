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

// CNIResults is where containerd saves each pod's network, after creating it and before starting a container.
const CNIResults = "/var/lib/cni/results"

// readSandboxes lists the pods that have a link to this machine now. The result files of pods from before a reboot remain.
func readSandboxes(dir string, podRange netip.Prefix) ([]Sandbox, error) {
	files, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	links, err := net.Interfaces()
	if err != nil {
		return nil, err
	}
	var sandboxes []Sandbox
	for _, file := range files {
		data, _ := os.ReadFile(filepath.Join(dir, file.Name())) // A deleted or half-written file gives no sandbox.
		sandbox, link := parseResult(data)
		if podRange.Contains(sandbox.Address) && slices.ContainsFunc(links, func(l net.Interface) bool { return l.Name == link }) {
			sandboxes = append(sandboxes, sandbox)
		}
	}
	return sandboxes, nil
}

// parseResult reads libcni's format cniCacheV1, and also returns the machine's end of the pod's link.
func parseResult(data []byte) (sandbox Sandbox, link string) {
	var cached struct {
		CNIArgs [][2]string
		Result  struct {
			Interfaces []struct{ Name, Sandbox string }
			IPs        []struct{ Address netip.Prefix }
		}
	}
	if json.Unmarshal(data, &cached) != nil || len(cached.Result.IPs) == 0 {
		return sandbox, ""
	}
	sandbox.Address = cached.Result.IPs[0].Address.Addr()
	for _, arg := range cached.CNIArgs {
		switch arg[0] {
		case "K8S_POD_UID":
			sandbox.UID = arg[1]
		case "K8S_POD_NAMESPACE":
			sandbox.Namespace = arg[1]
		}
	}
	for _, i := range cached.Result.Interfaces {
		if i.Sandbox == "" {
			link = i.Name
		}
	}
	return sandbox, link
}
