//go:build linux

package servicecmd_test

import (
	"testing"

	"github.com/wetdock/wetdock/internal/cli/clitest"
)

func TestMain(m *testing.M) { clitest.Main(m) }
