package local

import (
	"path"
	"time"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/agent/state"
	"github.com/wetdock/wetdock/internal/linux/cgroup"
	"github.com/wetdock/wetdock/internal/linux/sandbox"
	"github.com/wetdock/wetdock/internal/linux/supervise"
)

// AgentProgram is the one program that a machine's init runs.
const AgentProgram = "agent"

// agentDir is the agent's directory inside the machine.
const agentDir state.Dir = "/var/lib/wetdock"

func (h *Host) spec(m v1.MachineSpec, want v1.LocalMachines) sandbox.Spec {
	spec := sandbox.Spec{
		Name: sandbox.Prefix(h.ServiceID) + "machine-" + m.ID, Init: h.Artifacts.SelfPath(), Kind: sandbox.Machine, Hostname: m.NodeName,
		// The agent finds all its binaries already in its store, and so downloads none.
		Mounts: []sandbox.Mount{{Source: h.Home.Binaries(), Target: agentDir.Binaries(), ReadOnly: true}},
		Limits: Limits(want),
		Programs: []supervise.Program{{
			Name: AgentProgram, Path: path.Join(agentDir.Binaries(), h.Artifacts.Self.Rel()),
			Args: []string{"agent", "--home", string(agentDir)}, Env: []string{state.FrontDoorVariable + "=" + h.FrontDoor()},
			StopTimeout: sandbox.MachineGrace - 5*time.Second,
		}},
	}
	for _, mount := range want.Mounts {
		spec.Mounts = append(spec.Mounts, sandbox.Mount{Source: mount.Source, Target: path.Clean(mount.Target), ReadOnly: mount.ReadOnly})
	}
	return spec
}

// Limits converts a Cluster's limits for each local machine to cgroup limits.
func Limits(want v1.LocalMachines) (limits cgroup.Limits) {
	if want.CPU != nil {
		limits.MilliCPU = want.CPU.MilliValue()
	}
	if want.Memory != nil {
		limits.MemoryBytes = want.Memory.Value()
	}
	return limits
}
