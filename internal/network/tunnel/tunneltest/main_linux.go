package tunneltest

import (
	"flag"
	"os"
	"testing"

	"go.uber.org/goleak"

	"github.com/wetdock/wetdock/internal/linux/nstest"
)

// Main is the body of a TestMain. It isolates the tests' network, seeds their properties, and fails
// if a goroutine outlives them.
func Main(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // Unknown to a package without properties.
	flag.Parse()
	// A fuzzing worker is in its coordinator's namespace already, and would lose its pipes in a new process.
	if flag.Lookup("test.fuzzworker").Value.String() != "true" {
		nstest.Isolate()
	}
	if flag.Lookup("test.fuzz").Value.String() != "" {
		os.Exit(m.Run())
	}
	goleak.VerifyTestMain(m)
}
