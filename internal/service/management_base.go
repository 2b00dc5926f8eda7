package service

import (
	"sync"
	"sync/atomic"

	"github.com/wetdock/wetdock/internal/wire/userapi"
)

// base is the state of the front door and the management API, which several goroutines keep running.
type base struct {
	mu      sync.Mutex // held by ensureBase, which renews the management API's keys
	version atomic.Pointer[userapi.ManagementAPI]
}
