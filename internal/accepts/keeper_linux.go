package accepts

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

	"github.com/wetdock/wetdock/internal/atomicfile"
	"github.com/wetdock/wetdock/internal/nft"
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

	mu         sync.Mutex // held for a whole Ensure or Remove
	rules      []Rule     // of the last call
	generation uint32     // of nftables when it was last found right for rules, or zero
	firewalld  string     // likewise, the fingerprint of firewalld's table
}

// New makes a Keeper that keeps its record in recordDir.
func New(recordDir, ownerID string) *Keeper {
	return &Keeper{path: filepath.Join(recordDir, "accepts.json"), owner: ownerID}
}

// Ensure adds each rule to the firewalls that would drop its packets, and removes the owner's other rules.
// Unless legacy iptables is in use, it starts no program while nothing changes.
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
	k.generation, k.firewalld = 0, ""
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
	errs := []error{k.convergeNFTables(ctx)}
	for _, t := range legacyTables() {
		errs = append(errs, k.convergeIPTables(ctx, t))
	}
	if err := errors.Join(errs...); err != nil {
		return fmt.Errorf("keep wetdock's accepts in the host's firewall: %w", err)
	}
	return nil
}

// convergeNFTables covers all that lives in nftables, whichever program put it there.
func (k *Keeper) convergeNFTables(ctx context.Context) error {
	// Read first, so that a change during the pass leads to another pass.
	generation, err := nft.Generation()
	if err != nil || generation == k.generation {
		return err
	}
	chains, err := nft.Chains()
	if err != nil {
		return err
	}
	var errs []error
	hasFirewalld := false
	viaIPTables := map[string]bool{} // by family
	for _, c := range chains {
		switch {
		case c.Hook == "", strings.HasPrefix(c.Table, "wetdock"), c.Table == "kube-proxy":
		case c.Family == "inet" && c.Table == firewalldTable:
			hasFirewalld = true
		case c.Family != "inet" && c.Table == "filter" && c.Name == builtin(Chain(c.Hook)):
			done, tried := viaIPTables[c.Family]
			if !tried {
				err := k.convergeIPTables(ctx, filterTable{ipv6: c.Family == "ip6"})
				if done = !errors.Is(err, errNotIPTables); done {
					errs = append(errs, err)
				}
				viaIPTables[c.Family] = done
			}
			if !done {
				errs = append(errs, k.convergeChain(ctx, c))
			}
		default:
			errs = append(errs, k.convergeChain(ctx, c))
		}
	}
	if hasFirewalld {
		errs = append(errs, k.convergeFirewalld(ctx))
	}
	if err := errors.Join(errs...); err != nil {
		return err
	}
	k.generation = generation
	return nil
}

// wanted is the rules that a firewall of one IP version may need.
func (k *Keeper) wanted(ipv6 bool) []Rule {
	return slices.DeleteFunc(slices.Clone(k.rules), func(r Rule) bool { return ipv6 && !r.overIPv6() })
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
