package sandbox

import "github.com/wetdock/wetdock/internal/linux/cgroup"

// Cgroup returns the sandbox's, if it runs.
func (s Sandbox) Cgroup() (cgroup.Group, bool) {
	rec, err := s.record()
	return rec.Cgroup, err == nil && rec.Init.alive()
}
