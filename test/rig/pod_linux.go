package rig

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

// Processes lists the processes of a pod in the host cluster, parents first. It identifies them by their cgroup.
func (c *HostCluster) Processes(t testing.TB, pod corev1.Pod) []int {
	t.Helper()
	return slices.DeleteFunc(ProcessTree(c.NodePID(t, pod.Spec.NodeName)), func(pid int) bool {
		groups, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cgroup", pid)) // The process may have exited.
		return !strings.Contains(string(groups), "pod"+string(pod.UID))
	})
}

// ProcessNamed finds the first process of a pod that has this name, such as "wetdock" or "etcd".
func (c *HostCluster) ProcessNamed(t testing.TB, pod corev1.Pod, name string) (pid int) {
	t.Helper()
	Poll(t, func() error {
		for _, pid = range c.Processes(t, pod) {
			if filepath.Base(Args(pid)[0]) == name {
				return nil
			}
		}
		return fmt.Errorf("%s does not run in the pod %s", name, pod.Name)
	})
	return pid
}
