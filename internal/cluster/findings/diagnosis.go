package findings

import (
	"github.com/wetdock/wetdock/internal/clusterclient"
	"github.com/wetdock/wetdock/internal/diagnose"
)

// Diagnosis is a cluster's last complete diagnosis, and the view that it was made from. Callers must not modify either.
type Diagnosis struct {
	Findings []diagnose.Finding
	View     diagnose.View
}

// LastDiagnosis returns false while a cluster is new or does not respond.
func (p *Poster) LastDiagnosis(clusterID string) (Diagnosis, bool) {
	known, _ := p.diagnoses.Load(p.ClusterClients.Get(clusterID))
	diagnosis, ok := known.(Diagnosis)
	return diagnosis, ok
}

func (p *Poster) saveDiagnosis(api *clusterclient.Client, view diagnose.View, report diagnose.Report, err error) {
	if err != nil {
		p.diagnoses.Delete(api)
	} else if !report.Incomplete {
		p.diagnoses.Store(api, Diagnosis{report.Findings, view})
	}
}
