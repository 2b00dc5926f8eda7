package nft

import "context"

// Keeper keeps one large table loaded. It reads the table back only after someone else has changed some rule.
// Its zero value is ready, and it is not for concurrent use.
type Keeper struct {
	generation uint32 // at which the kernel held loaded
	loaded     content
}

// Ensure is Table.Ensure. It keeps t's elements, so the caller must leave those alone.
// repaired tells that the kernel did not hold what the last call left.
func (k *Keeper) Ensure(ctx context.Context, t Table) (repaired bool, err error) {
	generation, err := Generation()
	if err != nil {
		return false, err
	}
	last, want := k.loaded, t.content()
	k.loaded = content{} // Until this call has succeeded.
	have := last
	if generation != k.generation || last.frame != want.frame {
		if have, err = t.read(); err != nil {
			return false, err
		}
		repaired = !have.equal(last)
	}
	if script := t.changes(have, want); script != "" {
		err = Run(ctx, script)
		if err != nil && have.frame == want.frame && ctx.Err() == nil {
			// Someone may have changed the table since it was read.
			repaired, err = true, Run(ctx, t.changes(content{}, want))
		}
		if err != nil {
			return repaired, err
		}
		generation++ // If it is any other by the next call, someone else was at work.
	}
	k.generation, k.loaded = generation, want
	if t.failsafe != nil {
		err = t.failsafe.Arm(t.Name)
	}
	return repaired, err
}
