package hostfirewall

import "slices"

// mayBanAnyone reports whether r's packets can meet an input rule that drops sources which wetdock cannot list, as a ban
// by country does. Such a rule cannot be copied, so the port must stay closed.
func (c translator) mayBanAnyone(r Rule) bool {
	return !c.ipv6 && slices.ContainsFunc(c.bases, func(base baseChain) bool {
		return base.hook == Input && c.searchUnknownBans(base.name, r) == unknown
	})
}

// searchUnknownBans returns unknown if it finds such a ban, accept if every packet gets its verdict before that, and
// otherwise returnVerdict.
func (c translator) searchUnknownBans(chain string, r Rule) verdict {
	for _, e := range c.entries(chain) {
		if !e.fitsPort(r) || e.verdict == noVerdict {
			continue
		}
		certain := !e.selects && !e.excepts
		if c.mayDrop(e) && (e.opaque || e.target != "" || slices.ContainsFunc(e.conditions, func(c condition) bool { return c.set != "" })) {
			switch t := c.translate(e); {
			case t.namesSources && (t.opaque || !c.admits(e)):
				continue // The copied ban handles these sources.
			case t.unknownSources:
				return unknown
			}
		}
		switch {
		case e.target != "" && (certain || c.mayDrop(e)):
			if v := c.searchUnknownBans(e.target, r); v == unknown || certain && (v == accept || e.verdict == goTo) {
				return v
			}
		case certain && e.verdict == returnVerdict:
			return returnVerdict
		case certain:
			return accept
		}
	}
	return returnVerdict
}
