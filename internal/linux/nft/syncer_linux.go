package nft

import "context"

// Syncer keeps one large table loaded. It reads the table back only after another process has changed some rule. The
// zero value is ready to use. A Syncer is not safe for concurrent use.
type Syncer struct {
	generation uint32 // the ruleset generation at which the kernel held loaded
	loaded     content
}

// Ensure is like Table.Ensure. It retains t's elements, so the caller must not modify them. repaired reports that the
// kernel no longer held what the last call loaded.
func (s *Syncer) Ensure(ctx context.Context, t Table) (repaired bool, err error) {
	generation, err := Generation()
	if err != nil {
		return false, err
	}
	last, want := s.loaded, t.content()
	s.loaded = content{} // It stays empty unless this call succeeds.
	have := last
	if generation != s.generation || last.frame != want.frame {
		if have, err = t.read(); err != nil {
			return false, err
		}
		repaired = !have.equal(last)
	}
	if script := t.changes(have, want); script != "" {
		err = Run(ctx, script)
		if err != nil && have.frame == want.frame && ctx.Err() == nil {
			// Someone may have changed the table since it was read.
			repaired = true
			err = Run(ctx, t.changes(content{}, want))
		}
		if err != nil {
			return repaired, err
		}
		generation++ // Any other generation at the next call means that another process changed the rules.
	}
	s.generation, s.loaded = generation, want
	if t.failsafe != nil {
		err = t.failsafe.Arm(t.Name)
	}
	return repaired, err
}
