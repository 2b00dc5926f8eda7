package binaries

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

const (
	condaSearchTimeout  = 2 * time.Minute
	condaInstallTimeout = 30 * time.Minute
)

var condaPlatforms = map[platform]string{
	{"linux", "amd64"}:  "linux-64",
	{"linux", "arm64"}:  "linux-aarch64",
	{"darwin", "amd64"}: "osx-64",
	{"darwin", "arm64"}: "osx-arm64",
}

// condaSource fetches from conda-forge, through the micromamba at this path. micromamba verifies the packages' checksums.
type condaSource string

func (condaSource) String() string { return "conda-forge" }

func condaPackage(binary string) string {
	switch binary {
	case "kubectl":
		return "kubernetes-client"
	case "kubelet", "kube-proxy":
		return "kubernetes-node"
	}
	return "kubernetes-server"
}

func (c condaSource) find(ctx context.Context, want release, plat platform, name string) (release, error) {
	root, err := os.MkdirTemp("", "wetdock-conda-")
	if err != nil {
		return release{}, err
	}
	defer os.RemoveAll(root)
	return c.search(ctx, root, want, plat, name)
}

func (c condaSource) search(ctx context.Context, root string, want release, plat platform, name string) (release, error) {
	out, err := c.run(ctx, condaSearchTimeout, root, plat, "search", condaPackage(name)+"="+want.String())
	if err != nil {
		return release{}, err
	}
	var answer struct {
		Result struct{ Pkgs []struct{ Version string } }
	}
	if err := json.Unmarshal(out, &answer); err != nil {
		return release{}, unreachable("micromamba's answer is not JSON")
	}
	var have []release
	for _, pkg := range answer.Result.Pkgs {
		if r, ok := parseRelease(pkg.Version); ok {
			have = append(have, r)
		}
	}
	if r, ok := pick(have, want); ok {
		return r, nil
	}
	return release{}, errAbsent
}

func (c condaSource) fetch(ctx context.Context, req fetchRequest) error {
	root, prefix := filepath.Join(req.scratch, "conda"), filepath.Join(req.scratch, "prefix")
	if err := resetDir(root); err != nil {
		return cacheWriteError(err)
	}
	// A failed install does not distinguish a missing package from a missing network, but a search does.
	if _, err := c.search(ctx, root, req.release, req.platform, req.names[0]); err != nil {
		return err
	}
	args := []string{"create", "--yes", "--no-deps", "--prefix", prefix}
	for _, name := range req.names {
		if spec := condaPackage(name) + "==" + req.release.String(); !slices.Contains(args, spec) {
			args = append(args, spec)
		}
	}
	req.progress.printf("downloading Kubernetes %s from conda-forge", req.release)
	if _, err := c.run(ctx, condaInstallTimeout, root, req.platform, args...); err != nil {
		return err
	}
	// Other binaries from the same packages are kept too, which saves a later download.
	for _, name := range KubernetesBinaries() {
		from := filepath.Join(prefix, "bin", name)
		if isBinary(from) {
			if _, err := copyFile(filepath.Join(req.out, name), from); err != nil {
				return cacheWriteError(err)
			}
		} else if slices.Contains(req.names, name) {
			return absentError(name)
		}
	}
	return nil
}

// run runs micromamba, and keeps everything that it writes under root, including its list of environments.
func (c condaSource) run(ctx context.Context, timeout time.Duration, root string, plat platform, args ...string) ([]byte, error) {
	subdir, ok := condaPlatforms[plat]
	if !ok {
		return nil, errAbsent
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, string(c),
		append(args, "--json", "--override-channels", "--channel", "conda-forge", "--platform", subdir)...)
	cmd.Env = slices.Concat(condaSettings(), os.Environ(), []string{
		"HOME=" + root,
		"MAMBA_ROOT_PREFIX=" + root,
		"CONDA_PKGS_DIRS=" + filepath.Join(root, "pkgs"),
		"XDG_CACHE_HOME=" + filepath.Join(root, "cache"),
		"CONDA_OVERRIDE_GLIBC=2.28", // The binaries may be for another machine.
	})
	cmd.WaitDelay = time.Second
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return nil, unreachable("micromamba: " + cmp.Or(condaErrorMessage(out), lastLines(stderr.String(), 1), err.Error()))
	}
	return out, nil
}

// condaSettings names the user's settings, such as a mirror, so that they apply under another HOME.
// micromamba refuses to start if such a file does not exist.
func condaSettings() (env []string) {
	home, err := os.UserHomeDir()
	if err != nil {
		return nil
	}
	for variable, name := range map[string]string{"CONDARC": ".condarc", "MAMBARC": ".mambarc"} {
		if _, err := os.Stat(filepath.Join(home, name)); err == nil {
			env = append(env, variable+"="+filepath.Join(home, name))
		}
	}
	return env
}

// condaErrorMessage returns the start of the last message in micromamba's JSON output.
func condaErrorMessage(out []byte) string {
	var answer struct {
		Log []struct{ Message string } `json:"log_history"`
	}
	if json.Unmarshal(out, &answer) != nil || len(answer.Log) == 0 {
		return ""
	}
	text := strings.TrimPrefix(answer.Log[len(answer.Log)-1].Message, "Multiple errors occurred:")
	line, _, _ := strings.Cut(strings.TrimSpace(text), "\n")
	return line
}

func lastLines(text string, n int) string {
	lines := strings.Split(strings.TrimSpace(text), "\n")
	return strings.TrimSpace(strings.Join(lines[max(0, len(lines)-n):], "\n"))
}
