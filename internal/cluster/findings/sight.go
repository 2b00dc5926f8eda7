package findings

import (
	"github.com/wetdock/wetdock/internal/clusterclient"
	"github.com/wetdock/wetdock/internal/diagnose"
)

// Sight is a cluster's last complete diagnosis, and the view that it was made from. Neither may be changed.
type Sight struct {
	Findings []diagnose.Finding
	View     diagnose.View
}

// Sight is missing while a cluster is new or does not answer.
func (p *Poster) Sight(clusterID string) (Sight, bool) {
	known, _ := p.sights.Load(p.Guests.Get(clusterID))
	sight, ok := known.(Sight)
	return sight, ok
}

func (p *Poster) note(g *clusterclient.Guest, view diagnose.View, report diagnose.Report, err error) {
	if err != nil {
		p.sights.Delete(g)
	} else if !report.Incomplete {
		p.sights.Store(g, Sight{report.Findings, view})
	}
}
