package launch

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"

	"github.com/wetdock/wetdock/internal/base/home"
)

const (
	localCommand   = "/usr/local/bin/wetdock"
	packageCommand = "/usr/bin/wetdock"
)

// linkCommand links wetdock into every user's PATH and into sudo's, unless a package or the operator has already installed it.
// It returns the link's path if the link is new.
func linkCommand(ctx context.Context, h home.Home, self string) (made string, err error) {
	had := unlinkCommand(h)
	for _, path := range []string{localCommand, packageCommand} {
		if _, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) {
			return "", nil
		}
	}
	sudo := exec.CommandContext(ctx, "sudo", "-V")
	sudo.Env = []string{"LC_ALL=C"}
	settings, _ := sudo.Output() // sudo may not be installed.
	link := commandPath(string(settings))
	if err := os.Symlink(self, link); had || err != nil {
		return "", err
	}
	return link, nil
}

var securePath = regexp.MustCompile(`(?m)^Value to override user's \$PATH with: (.*)`)

// commandPath chooses the link's path from the output of sudo -V for root. RHEL's secure_path lacks /usr/local/bin.
func commandPath(sudoSettings string) string {
	if m := securePath.FindStringSubmatch(sudoSettings); m != nil && !slices.Contains(strings.Split(m[1], ":"), "/usr/local/bin") {
		return packageCommand
	}
	return localCommand
}

func unlinkCommand(h home.Home) (removed bool) {
	for _, link := range []string{localCommand, packageCommand} {
		if target, err := os.Readlink(link); err == nil && strings.HasPrefix(target, h.Binaries()+"/") {
			removed = os.Remove(link) == nil || removed
		}
	}
	return removed
}
