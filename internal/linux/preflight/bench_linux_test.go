package preflight

import (
	"os/exec"
	"testing"
	"time"
)

// BenchmarkCheck compares all the checks with starting nft once, which one of them must do.
func BenchmarkCheck(b *testing.B) {
	var checks, peer time.Duration
	needs := Needs{Home: b.TempDir(), Joined: true}
	for b.Loop() {
		began := time.Now()
		if _, err := Check(b.Context(), needs); err != nil {
			b.Fatal(err)
		}
		checks += time.Since(began)
		began = time.Now()
		if err := exec.Command("nft", "add table probe; delete table probe").Run(); err != nil {
			b.Fatal(err)
		}
		peer += time.Since(began)
	}
	b.ReportMetric(float64(checks.Nanoseconds())/float64(b.N), "ns/op")
	b.ReportMetric(float64(checks)/float64(peer), "x-nft")
}
