package sandbox

import (
	"crypto/rand"
	"fmt"
	"io/fs"
	"os"

	"github.com/wetdock/wetdock/internal/base/atomicfile"
)

const caBundle = "/etc/ssl/certs/ca-certificates.crt"

// hostEtc lists the files that a machine copies from the host at each start, and where hosts keep them.
var hostEtc = map[string][]string{
	"/etc/os-release":  {"/etc/os-release", "/usr/lib/os-release"},
	"/etc/protocols":   {"/etc/protocols", "/usr/etc/protocols"},
	"/etc/services":    {"/etc/services", "/usr/etc/services"},
	"/etc/ld.so.cache": {"/etc/ld.so.cache"},
	caBundle: {
		caBundle, "/etc/pki/tls/certs/ca-bundle.crt",
		"/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem", "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem",
	},
}

var machineDirs = map[string]fs.FileMode{
	"/": 0o755, "/etc": 0o755, "/home": 0o755, "/mnt": 0o755, "/opt": 0o755, "/root": 0o700,
	"/var": 0o755, "/var/lib": 0o755, "/var/log": 0o755,
	"/tmp": fs.ModeSticky | 0o777, "/var/tmp": fs.ModeSticky | 0o777,
}

func readHostEtc() map[string][]byte {
	files := map[string][]byte{}
	for path, sources := range hostEtc {
		for _, source := range sources {
			if data, err := os.ReadFile(source); err == nil {
				files[path] = data
				break
			}
		}
	}
	return files
}

// setUpRoot creates the directories and the /etc of a machine's root. It adds the machine's own files to files.
func setUpRoot(hostname string, files map[string][]byte) error {
	for dir, mode := range machineDirs {
		if err := os.MkdirAll(dir, 0o755); err != nil {
			return err
		}
		if err := os.Chmod(dir, mode); err != nil {
			return err
		}
	}
	// These files are only initial content: later changes to them are kept.
	for path, data := range initialFiles(hostname) {
		if info, err := os.Lstat(path); err != nil || info.Size() == 0 {
			files[path] = data
		}
	}
	if old, err := os.ReadFile("/etc/hostname"); err == nil && string(old) != hostname+"\n" {
		files["/etc/hosts"] = hostsFile(hostname)
	}
	files["/etc/hostname"] = []byte(hostname + "\n")
	for path, data := range files {
		if err := atomicfile.WriteDerived(path, data, 0o644); err != nil {
			return err
		}
	}
	return makeLinks(map[string]string{"/var/run": "../run", "/var/lock": "../run/lock", "/etc/mtab": "../proc/self/mounts"})
}

func initialFiles(hostname string) map[string][]byte {
	id := make([]byte, 16)
	_, _ = rand.Read(id) // Never fails.
	return map[string][]byte{
		"/etc/passwd":        []byte("root:x:0:0:root:/root:/bin/sh\nnobody:x:65534:65534:nobody:/nonexistent:/usr/sbin/nologin\n"),
		"/etc/group":         []byte("root:x:0:\ntty:x:5:\nnogroup:x:65534:\n"),
		"/etc/nsswitch.conf": []byte("passwd: files\ngroup: files\nhosts: files dns\nprotocols: files\nservices: files\n"),
		"/etc/machine-id":    fmt.Appendf(nil, "%x\n", id),
		"/etc/hosts":         hostsFile(hostname),
		"/etc/resolv.conf":   nil,
	}
}

func hostsFile(hostname string) []byte {
	hosts := []byte("127.0.0.1 localhost\n::1 localhost\n")
	if hostname != "localhost" {
		hosts = fmt.Appendf(hosts, "127.0.1.1 %s\n", hostname)
	}
	return hosts
}
