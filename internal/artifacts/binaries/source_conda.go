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

// conda is conda-forge, through the micromamba at this path, which checks the packages' checksums.
type conda string

func (conda) String() string { return "conda-forge" }

func condaPackage(program string) string {
	switch program {
	case "kubectl":
		return "kubernetes-client"
	case "kubelet", "kube-proxy":
		return "kubernetes-node"
	}
	return "kubernetes-server"
}

func (c conda) find(ctx context.Context, want release, plat platform, name string) (release, error) {
	root, err := os.MkdirTemp("", "wetdock-conda-")
	if err != nil {
		return release{}, err
	}
	defer os.RemoveAll(root)
	return c.search(ctx, root, want, plat, name)
}

func (c conda) search(ctx context.Context, root string, want release, plat platform, name string) (release, error) {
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

func (c conda) fetch(ctx context.Context, o order) error {
	root, prefix := filepath.Join(o.scratch, "conda"), filepath.Join(o.scratch, "prefix")
	if err := empty(root); err != nil {
		return unwritable(err)
	}
	// A failed install does not tell a missing package from a missing network; a search does.
	if _, err := c.search(ctx, root, o.release, o.platform, o.names[0]); err != nil {
		return err
	}
	args := []string{"create", "--yes", "--no-deps", "--prefix", prefix}
	for _, name := range o.names {
		if spec := condaPackage(name) + "==" + o.release.String(); !slices.Contains(args, spec) {
			args = append(args, spec)
		}
	}
	o.progress.say("downloading Kubernetes %s from conda-forge", o.release)
	if _, err := c.run(ctx, condaInstallTimeout, root, o.platform, args...); err != nil {
		return err
	}
	// Programs that came in the same packages are kept too, which saves a later download.
	for _, name := range KubernetesPrograms() {
		from := filepath.Join(prefix, "bin", name)
		if isProgram(from) {
			if _, err := copyFile(filepath.Join(o.out, name), from); err != nil {
				return unwritable(err)
			}
		} else if slices.Contains(o.names, name) {
			return lacks(name)
		}
	}
	return nil
}

// run keeps all that micromamba writes under root, its list of environments included.
func (c conda) run(ctx context.Context, limit time.Duration, root string, plat platform, args ...string) ([]byte, error) {
	subdir, ok := condaPlatforms[plat]
	if !ok {
		return nil, errAbsent
	}
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	cmd := exec.CommandContext(ctx, string(c), append(args, "--json", "--override-channels", "--channel", "conda-forge", "--platform", subdir)...)
	cmd.Env = slices.Concat(condaSettings(), os.Environ(), []string{
		"HOME=" + root,
		"MAMBA_ROOT_PREFIX=" + root,
		"CONDA_PKGS_DIRS=" + filepath.Join(root, "pkgs"),
		"XDG_CACHE_HOME=" + filepath.Join(root, "cache"),
		"CONDA_OVERRIDE_GLIBC=2.28", // The programs may be for another machine.
	})
	cmd.WaitDelay = time.Second
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return nil, unreachable("micromamba: " + cmp.Or(condaComplaint(out), lastLines(stderr.String(), 1), err.Error()))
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

// condaComplaint returns the start of the last message in micromamba's JSON output.
func condaComplaint(out []byte) string {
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
