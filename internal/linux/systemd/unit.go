// Package systemd installs and controls wetdock's units, through systemctl.
package systemd

import (
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// header starts each unit file, and distinguishes wetdock's files from those that wetdock must not touch.
const header = "# Written by wetdock, which overwrites it. Make changes with systemctl edit.\n"

// afterUnits start before wetdock's units, and stop after them.
const afterUnits = "network-online.target docker.service firewalld.service nftables.service ufw.service"

var (
	namePattern     = regexp.MustCompile(`^[a-zA-Z0-9][\w.-]{0,127}$`)
	variablePattern = regexp.MustCompile(`^[a-zA-Z_]\w*$`)
)

// Unit is a program that runs from boot, and is restarted whenever it exits.
type Unit struct {
	Name        string // with or without ".service"
	Description string
	Command     []string
	Env         map[string]string // may hold secrets: it goes to a file that only root reads
	// KeepChildren lets the processes that the program started outlive a restart.
	KeepChildren bool
}

func (u Unit) check() error {
	if len(u.Command) == 0 || !path.IsAbs(u.Command[0]) {
		return fmt.Errorf("the unit %s needs a binary with an absolute path", u.Name)
	}
	if !isPlain(u.Command[0]) || strings.ContainsAny(u.Command[0], `"'\=`) {
		return fmt.Errorf("systemd cannot run %q; use a path without quotes, backslashes, equals signs or control characters", u.Command[0])
	}
	if !isPlain(u.Description) || strings.Contains(u.Description, `\`) {
		return fmt.Errorf("the description of the unit %s must be one line of text without backslashes", u.Name)
	}
	for _, arg := range u.Command {
		if strings.Contains(arg, "\x00") || !utf8.ValidString(arg) {
			return fmt.Errorf("the argument %q of the unit %s is not text", arg, u.Name)
		}
	}
	for name, value := range u.Env {
		if !variablePattern.MatchString(name) {
			return fmt.Errorf("%q is not a valid name for an environment variable", name)
		}
		if !isPlain(value) { // The value may be a secret, and so is not shown.
			return fmt.Errorf("the environment variable %s holds a line break or another control character; remove it", name)
		}
	}
	return nil
}

func isPlain(s string) bool {
	return utf8.ValidString(s) && !strings.ContainsFunc(s, unicode.IsControl)
}

// text returns the content of the unit file. envFile is where the result of environment is kept.
func (u Unit) text(envFile string) string {
	// Never set Delegate: once controllers are enabled below a unit, a new main process cannot join the unit's cgroup.
	killMode := "mixed"
	if u.KeepChildren {
		killMode = "process"
	}
	environment := ""
	if len(u.Env) > 0 {
		environment = "EnvironmentFile=" + escapeSpecifiers(envFile) + "\n"
	}
	return header + `[Unit]
Description=` + escapeSpecifiers(u.Description) + `
Wants=network-online.target
# Docker sets its forward policy to drop only if it is the one to turn forwarding on.
After=` + afterUnits + `
RequiresMountsFor=` + quote(path.Dir(u.Command[0])) + `
StartLimitIntervalSec=0

[Service]
Type=exec
ExecStart=` + commandLine(u.Command) + "\n" + environment + `SyslogIdentifier=wetdock
Restart=always
RestartSec=2
KillMode=` + killMode + `
OOMPolicy=continue
TasksMax=infinity
LimitNOFILE=1048576

[Install]
WantedBy=multi-user.target
`
}

// commandLine goes through env, because SELinux lets systemd run what is in /usr/bin, and nothing in /var/lib.
// That makes the unit an unconfined service, which may run any file. A label on the file would not survive a relabel.
func commandLine(command []string) string {
	words := []string{"/usr/bin/env"}
	for _, arg := range command {
		words = append(words, quote(strings.ReplaceAll(arg, "$", "$$")))
	}
	return strings.Join(words, " ")
}

// environment is the content of the unit's EnvironmentFile, which has the quoting of a shell.
func (u Unit) environment() string {
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "$", `\$`, "`", "\\`")
	var b strings.Builder
	for _, name := range slices.Sorted(maps.Keys(u.Env)) {
		fmt.Fprintf(&b, "%s=\"%s\"\n", name, escape.Replace(u.Env[name]))
	}
	return b.String()
}

// quote makes s one word of a unit file.
func quote(s string) string {
	var b strings.Builder
	for _, r := range escapeSpecifiers(s) {
		switch {
		case r == '"' || r == '\\':
			b.WriteString(`\` + string(r))
		case r < ' ' || r == 0x7f:
			fmt.Fprintf(&b, `\x%02x`, r)
		default:
			b.WriteRune(r)
		}
	}
	return `"` + b.String() + `"`
}

func escapeSpecifiers(s string) string { return strings.ReplaceAll(s, "%", "%%") }
