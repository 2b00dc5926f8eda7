package hostfirewall

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/wetdock/wetdock/internal/base/atomicfile"
	"github.com/wetdock/wetdock/internal/linux/nft"
)

const (
	stateVersion   = 1
	commandTimeout = 2 * time.Minute
)

// state is the content of the state file, which exists from before the first rule is added until the last is removed.
// Rules in iptables and nftables are found by their tags. firewalld has no tags, so its entries are listed here.
type state struct {
	Version   int         `json:"version"`
	Owner     string      `json:"owner"`
	Firewalld []zoneEntry `json:"firewalld,omitempty"`
}

// Manager maintains one owner's accept rules in the firewalls of the calling thread's network namespace.
type Manager struct {
	path, owner string

	mu    sync.Mutex // held for a whole call
	rules []Rule     // of the last call
	// Generations of nftables, or zero: when it last matched rules, and when inNFTables was read.
	generation, readGeneration uint32
	inNFTables                 []*firewall
	// inFirewalld is used only for its bans. Its accepts are changed through firewall-cmd.
	inFirewalld []*firewall
	// setsDue is when the bans are next copied, while they depend on named sets. A set changes without a new generation.
	setsDue time.Time
	// readable holds the named sets that could be read at the last attempt, without their members.
	readable map[string][]condition
	// Fingerprints of firewalld's table: when it last matched rules, and when zone was read.
	firewalldFingerprint, zoneFingerprint string
	zone                                  Firewalld
}

// New creates a Manager that keeps its state file in stateDir.
func New(stateDir, ownerID string) *Manager {
	return &Manager{path: filepath.Join(stateDir, "accepts.json"), owner: ownerID, readable: map[string][]condition{}}
}

// Ensure adds each rule to the firewalls that would drop its packets by default, and removes the owner's other rules.
// It also applies the firewalls' bans to what the rules forward from the network.
// Unless legacy iptables or a set of bans is in use, it starts no process while nothing changes.
func (m *Manager) Ensure(ctx context.Context, rules []Rule) error {
	var distinct []Rule
	for _, r := range rules {
		if err := r.check(); err != nil {
			return err
		}
		if !slices.Contains(distinct, r) {
			distinct = append(distinct, r)
		}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.converge(ctx, distinct)
}

// Remove takes the owner's rules out of every firewall.
func (m *Manager) Remove(ctx context.Context) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.generation = 0
	m.firewalldFingerprint = ""
	m.setsDue = time.Time{}
	if err := m.converge(ctx, nil); err != nil {
		return err
	}
	if err := os.Remove(m.path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// converge continues after a failure, so that an error in one firewall does not block the others.
func (m *Manager) converge(ctx context.Context, rules []Rule) error {
	if !ownerPattern.MatchString(m.owner) {
		return fmt.Errorf("%q is not an owner id", m.owner)
	}
	if !slices.Equal(rules, m.rules) {
		m.rules = rules
		m.generation = 0
		m.firewalldFingerprint = ""
	}
	// Read the generation first, so that a change during this run causes another run.
	generation, err := nft.Generation()
	if err != nil || generation == m.generation && len(legacyTables()) == 0 && m.setsDue.IsZero() {
		return err
	}
	defer m.lockDirectory(ctx)()
	firewalls, err := m.firewalls(ctx, generation)
	errs := []error{err}
	if err == nil { // The bans of a firewall that cannot be read stay.
		errs = append(errs, m.convergeBans(ctx, firewalls))
	}
	rules = permitted(rules, firewalls)
	for _, f := range firewalls {
		errs = append(errs, m.update(ctx, f, rules))
	}
	if err := errors.Join(append(errs, m.convergeFirewalld(ctx))...); err != nil {
		m.generation = 0
		return fmt.Errorf("update wetdock's accept rules in the host's firewall: %w", err)
	}
	m.generation = generation
	return nil
}

// lockDirectory keeps two processes from changing the owner's rules at once, as when the service starts and takes over
// from the front door. Without the lock, a change may fail or leave a duplicate, which the next call repairs.
func (m *Manager) lockDirectory(ctx context.Context) (unlock func()) {
	dir, err := os.Open(filepath.Dir(m.path))
	if err != nil {
		return func() {}
	}
	// Whoever can read the directory can hold the lock, so the wait is bounded.
	_ = wait.PollUntilContextTimeout(ctx, 20*time.Millisecond, 2*time.Second, true, func(context.Context) (bool, error) {
		return unix.Flock(int(dir.Fd()), unix.LOCK_EX|unix.LOCK_NB) == nil, nil
	})
	return func() {
		_ = unix.Flock(int(dir.Fd()), unix.LOCK_UN) // A child that is being started may share the descriptor.
		dir.Close()
	}
}

// firewalls returns the firewalls that it could read, even with an error.
func (m *Manager) firewalls(ctx context.Context, generation uint32) (all []*firewall, err error) {
	if generation != m.readGeneration {
		m.readGeneration = 0
		if err = m.readNFTables(ctx); err == nil {
			m.readGeneration = generation
		}
	}
	all = slices.Clone(m.inNFTables)
	for _, t := range legacyTables() {
		f, failure := t.read(ctx)
		err = errors.Join(err, failure)
		if failure == nil {
			all = append(all, f)
		}
	}
	return all, err
}

func (m *Manager) update(ctx context.Context, f *firewall, rules []Rule) error {
	stale, added := f.changes(m.owner, rules)
	if len(stale)+len(added) == 0 {
		return nil
	}
	if err := m.ensureStateFile(); err != nil {
		return err
	}
	return f.write(ctx, stale, added)
}

// readNFTables reads every firewall in nftables, whichever program created it.
func (m *Manager) readNFTables(ctx context.Context) error {
	m.inNFTables, m.inFirewalld = nil, nil
	chains, err := nft.Chains()
	var tables []nftTable
	native := map[nftTable]bool{} // has a base chain that iptables would not create
	for _, c := range chains {
		t := nftTable{c.Family, c.Table}
		if c.Hook == "" || strings.HasPrefix(t.name, "wetdock") || t.name == "kube-proxy" {
			continue
		}
		if !slices.Contains(tables, t) {
			tables = append(tables, t)
		}
		native[t] = native[t] || t.family == "inet" || t.name != "filter" || c.Name != builtin(Chain(c.Hook))
	}
	for _, t := range tables {
		var f *firewall
		failure := errNotIPTables
		if !native[t] {
			f, failure = filterTable{ipv6: t.family == "ip6"}.read(ctx)
		}
		if errors.Is(failure, errNotIPTables) {
			f, failure = t.read(ctx)
		}
		switch err = errors.Join(err, failure); {
		case failure != nil:
		case t == nftTable{"inet", firewalldTable}:
			m.inFirewalld = append(m.inFirewalld, withZonesAsBans(f))
		default:
			m.inNFTables = append(m.inNFTables, f)
		}
	}
	return err
}

func (m *Manager) load() (state, error) {
	r := state{Version: stateVersion, Owner: m.owner}
	if err := atomicfile.ReadJSON(m.path, &r); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return r, err
	}
	if r.Version != stateVersion {
		return r, fmt.Errorf("%s has format %d, which this wetdock cannot read; use the release that wrote it", m.path, r.Version)
	}
	return r, nil
}

// ensureStateFile must be called before any tagged rule is added.
func (m *Manager) ensureStateFile() error {
	r, err := m.load()
	if err != nil || len(m.rules) == 0 {
		return err
	}
	return atomicfile.WriteJSON(m.path, r)
}

func run(ctx context.Context, input, binary string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, commandTimeout)
	defer cancel()
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, binary, args...)
	cmd.Env = append(os.Environ(), "LC_ALL=C")
	cmd.Stdin, cmd.Stderr = strings.NewReader(input), &stderr
	out, err := cmd.Output()
	if err != nil {
		return string(out), fmt.Errorf("%s: %w: %s", binary, err, bytes.TrimSpace(stderr.Bytes()))
	}
	return string(out), nil
}
