package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/wetdock/wetdock/internal/artifacts/images"
)

// fromHost returns files of this host, with the libraries of the binaries, and the licence notices of them all.
func fromHost(ctx context.Context, binaries []string, files images.Layer) (images.Layer, error) {
	paths, err := libraries(binaries)
	if err != nil {
		return nil, err
	}
	for _, p := range paths {
		files = append(files, images.Entry{Path: p, From: p, Mode: 0o755})
	}
	if len(files) == 0 {
		return nil, nil
	}
	var origins []string
	for _, e := range files {
		origin, err := filepath.EvalSymlinks(e.From)
		if err != nil {
			return nil, err
		}
		origins = append(origins, origin)
	}
	list := rpmPackages
	if exists("/var/lib/dpkg/status") {
		list = debianPackages
	}
	versions, notices, err := list(ctx, origins)
	if err != nil {
		return nil, fmt.Errorf("find the licences of the files that the image takes from this host, with dpkg or rpm: %w", err)
	}
	for _, notice := range notices {
		files = append(files, images.Entry{Path: notice, From: notice, Mode: 0o644})
	}
	// Some of the licences promise the source, so say exactly what was taken, and from which distribution.
	return append(files,
		images.Entry{Path: noticesDir + "/wetdock/packages", Mode: 0o644, Data: []byte(strings.Join(versions, "\n") + "\n")},
		images.Entry{Path: noticesDir + "/wetdock/packages-origin", Mode: 0o644, From: "/etc/os-release"},
	), nil
}

// debianPackages returns the names and versions of the packages that own the files, and their notices.
func debianPackages(ctx context.Context, files []string) (versions, notices []string, _ error) {
	search := []string{"--search"}
	for _, f := range files {
		search = append(search, "*"+strings.TrimPrefix(f, "/usr")) // dpkg may know /usr/lib as /lib.
	}
	owners, err := lines(ctx, "dpkg-query", search...)
	if err != nil {
		return nil, nil, err
	}
	show := []string{"--show", "--showformat", `${Package} ${Version}\n`}
	for _, line := range owners {
		if owner, _, _ := strings.Cut(line, ": "); !strings.Contains(owner, " ") { // A line about a diversion has spaces before its colon.
			name, _, _ := strings.Cut(owner, ":")
			show = append(show, owner)
			notices = append(notices, path.Join(noticesDir, name, "copyright"))
		}
	}
	common, _ := filepath.Glob("/usr/share/common-licenses/*") // The notices refer to these.
	versions, err = lines(ctx, "dpkg-query", show...)
	return versions, append(notices, common...), err
}

func rpmPackages(ctx context.Context, files []string) (versions, notices []string, _ error) {
	versions, err := lines(ctx, "rpm", append([]string{"--query", "--file"}, files...)...)
	if err != nil {
		return nil, nil, err
	}
	notices, err = lines(ctx, "rpm", append([]string{"--query", "--licensefiles"}, versions...)...)
	return versions, slices.DeleteFunc(notices, func(p string) bool { return !exists(p) }), err
}

// lines returns what a command prints, sorted, and each line once.
func lines(ctx context.Context, command string, args ...string) ([]string, error) {
	cmd := exec.CommandContext(ctx, command, args...)
	cmd.Env = append(os.Environ(), "LC_ALL=C")
	cmd.Stderr = os.Stderr
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", command, err)
	}
	return slices.Compact(slices.Sorted(strings.SplitSeq(strings.TrimSpace(string(out)), "\n"))), nil
}

// publicRoots returns the CA certificates. Where the distribution keeps Mozilla's apart,
// those that this host's administrator has added stay out of the image.
func publicRoots() (images.Layer, error) {
	bundle := images.Entry{Path: "/etc/ssl/certs/ca-certificates.crt", Mode: 0o644}
	mozilla, _ := filepath.Glob("/usr/share/ca-certificates/mozilla/*.crt")
	for _, file := range mozilla {
		data, err := os.ReadFile(file)
		if err != nil {
			return nil, err
		}
		bundle.Data = append(append(bundle.Data, data...), '\n')
	}
	if notice := noticesDir + "/ca-certificates/copyright"; len(mozilla) > 0 {
		return images.Layer{bundle, {Path: notice, From: notice, Mode: 0o644}}, nil
	}
	bundle.From = "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem"
	if exists(bundle.From) {
		progress("notice: the image will trust every CA that this host trusts, from " + bundle.From)
		return images.Layer{bundle}, nil
	}
	return nil, errors.New("the image takes its CA certificates from this host, which has none; install ca-certificates")
}
