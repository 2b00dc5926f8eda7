//go:build crash

package main

import (
	"os"

	"github.com/wetdock/wetdock/internal/base/crashpoint/trap"
)

func init() {
	if dir := os.Getenv(trap.Variable); dir != "" {
		trap.Dir(dir).Arm()
	}
}
