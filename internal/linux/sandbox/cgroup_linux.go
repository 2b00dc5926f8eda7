package sandbox

import "github.com/wetdock/wetdock/internal/linux/cgroup"

// Cgroup returns the sandbox's cgroup, and whether the sandbox is running.
func (s Sandbox) Cgroup() (cgroup.Group, bool) {
	st, err := s.loadState()
	return st.Cgroup, err == nil && st.Init.alive()
}
