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
	recordVersion = 1
	programLimit  = 2 * time.Minute
)

// record exists from before the first rule is added until the last is gone.
// Rules in iptables and nftables are found by their tags. firewalld has none, so its are listed.
type record struct {
	Version   int         `json:"version"`
	Owner     string      `json:"owner"`
	Firewalld []zoneEntry `json:"firewalld,omitempty"`
}

// Keeper keeps one owner's accepts in the firewalls of the calling thread's network namespace.
type Keeper struct {
	path, owner string

	mu    sync.Mutex // held for a whole call
	rules []Rule     // of the last call
	// Generations of nftables, or zero: when it was last found right for rules, and when inNFTables was read.
	generation, read uint32
	inNFTables       []*firewall
	// inFirewalld holds only its bans. Its accepts are for firewall-cmd to change.
	inFirewalld []*firewall
	// setsDue is when the bans are next copied, while they depend on named sets. A set changes without a new generation.
	setsDue time.Time
	// readable holds the named sets that could be read when that was last tried, without their members.
	readable map[string][]condition
	// Fingerprints of firewalld's table: when it was last found right for rules, and when zone was read.
	firewalld, zoneRead string
	zone                Firewalld
}

// New makes a Keeper that keeps its record in recordDir.
func New(recordDir, ownerID string) *Keeper {
	return &Keeper{path: filepath.Join(recordDir, "accepts.json"), owner: ownerID, readable: map[string][]condition{}}
}

// Ensure adds each rule to the firewalls that would drop its packets by default, and removes the owner's other rules.
// It also applies the firewalls' bans to what the rules forward from the network.
// Unless legacy iptables or a set of bans is in use, it starts no program while nothing changes.
func (k *Keeper) Ensure(ctx context.Context, rules []Rule) error {
	var distinct []Rule
	for _, r := range rules {
		if err := r.check(); err != nil {
			return err
		}
		if !slices.Contains(distinct, r) {
			distinct = append(distinct, r)
		}
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.converge(ctx, distinct)
}

// Remove takes the owner's rules out of every firewall.
func (k *Keeper) Remove(ctx context.Context) error {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.generation, k.firewalld, k.setsDue = 0, "", time.Time{}
	if err := k.converge(ctx, nil); err != nil {
		return err
	}
	if err := os.Remove(k.path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// converge goes on after a failure: one firewall's trouble is no reason to neglect another.
func (k *Keeper) converge(ctx context.Context, rules []Rule) error {
	if !ownerPattern.MatchString(k.owner) {
		return fmt.Errorf("%q is no owner's id", k.owner)
	}
	if !slices.Equal(rules, k.rules) {
		k.rules, k.generation, k.firewalld = rules, 0, ""
	}
	// Read first, so that a change during the pass leads to another pass.
	generation, err := nft.Generation()
	if err != nil || generation == k.generation && len(legacyTables()) == 0 && k.setsDue.IsZero() {
		return err
	}
	defer k.lockDirectory(ctx)()
	firewalls, err := k.firewalls(ctx, generation)
	errs := []error{err}
	if err == nil { // The bans of a firewall that cannot be read stay.
		errs = append(errs, k.convergeBans(ctx, firewalls))
	}
	rules = permitted(rules, firewalls)
	for _, f := range firewalls {
		errs = append(errs, k.update(ctx, f, rules))
	}
	if err := errors.Join(append(errs, k.convergeFirewalld(ctx))...); err != nil {
		k.generation = 0
		return fmt.Errorf("keep wetdock's accepts in the host's firewall: %w", err)
	}
	k.generation = generation
	return nil
}

// lockDirectory keeps two processes from changing the owner's rules at once, as when the service starts and takes over
// from the front door. Without the lock, a change may fail or leave a duplicate, which the next call repairs.
func (k *Keeper) lockDirectory(ctx context.Context) (unlock func()) {
	dir, err := os.Open(filepath.Dir(k.path))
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

// firewalls returns those that it could read, even with an error.
func (k *Keeper) firewalls(ctx context.Context, generation uint32) (all []*firewall, err error) {
	if generation != k.read {
		k.read = 0
		if err = k.readNFTables(ctx); err == nil {
			k.read = generation
		}
	}
	all = slices.Clone(k.inNFTables)
	for _, t := range legacyTables() {
		f, failure := t.read(ctx)
		if err = errors.Join(err, failure); failure == nil {
			all = append(all, f)
		}
	}
	return all, err
}

func (k *Keeper) update(ctx context.Context, f *firewall, rules []Rule) error {
	stale, fresh := f.changes(k.owner, rules)
	if len(stale)+len(fresh) == 0 {
		return nil
	}
	if err := k.recordIntent(); err != nil {
		return err
	}
	return f.write(ctx, stale, fresh)
}

// readNFTables covers all that lives in nftables, whichever program put it there.
func (k *Keeper) readNFTables(ctx context.Context) error {
	k.inNFTables, k.inFirewalld = nil, nil
	chains, err := nft.Chains()
	var tables []nftTable
	plain := map[nftTable]bool{} // has a base chain that iptables would not make
	for _, c := range chains {
		t := nftTable{c.Family, c.Table}
		if c.Hook == "" || strings.HasPrefix(t.name, "wetdock") || t.name == "kube-proxy" {
			continue
		}
		if !slices.Contains(tables, t) {
			tables = append(tables, t)
		}
		plain[t] = plain[t] || t.family == "inet" || t.name != "filter" || c.Name != builtin(Chain(c.Hook))
	}
	for _, t := range tables {
		var f *firewall
		failure := errNotIPTables
		if !plain[t] {
			f, failure = filterTable{ipv6: t.family == "ip6"}.read(ctx)
		}
		if errors.Is(failure, errNotIPTables) {
			f, failure = t.read(ctx)
		}
		switch err = errors.Join(err, failure); {
		case failure != nil:
		case t == nftTable{"inet", firewalldTable}:
			k.inFirewalld = append(k.inFirewalld, withZonesAsBans(f))
		default:
			k.inNFTables = append(k.inNFTables, f)
		}
	}
	return err
}

func (k *Keeper) load() (record, error) {
	r := record{Version: recordVersion, Owner: k.owner}
	if err := atomicfile.ReadJSON(k.path, &r); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return r, err
	}
	if r.Version != recordVersion {
		return r, fmt.Errorf("%s has format %d, which this wetdock cannot read; use the release that wrote it", k.path, r.Version)
	}
	return r, nil
}

// recordIntent comes before any tagged rule is added.
func (k *Keeper) recordIntent() error {
	r, err := k.load()
	if err != nil || len(k.rules) == 0 {
		return err
	}
	return atomicfile.WriteJSON(k.path, r)
}

func run(ctx context.Context, input, program string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, programLimit)
	defer cancel()
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Env = append(os.Environ(), "LC_ALL=C")
	cmd.Stdin, cmd.Stderr = strings.NewReader(input), &stderr
	out, err := cmd.Output()
	if err != nil {
		return string(out), fmt.Errorf("%s: %w: %s", program, err, bytes.TrimSpace(stderr.Bytes()))
	}
	return string(out), nil
}
