package operation

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/auth/audit"
	"github.com/wetdock/wetdock/internal/cluster/validation"
	"github.com/wetdock/wetdock/internal/clusterclient"
	"github.com/wetdock/wetdock/internal/kube/condition"
	"github.com/wetdock/wetdock/internal/upgrade"
	"github.com/wetdock/wetdock/internal/wire/userapi"
)

// apiUsageWindow is how long a call in the audit log shows that an API is in use.
const apiUsageWindow = 7 * 24 * time.Hour

// checkUpgrade runs the preflight checks for the rest of an upgrade's path, and fetches its binaries.
func (m *Manager) checkUpgrade(
	ctx context.Context, c *v1.Cluster, u *v1.Upgrade, machines []v1.Machine,
) (checks []userapi.Check, _ error) {
	add := func(name string, override v1.Override, passed string, failure error) {
		check := userapi.Check{Name: name, Passed: failure == nil, Message: passed}
		if failure != nil {
			check.Message = failure.Error()
			check.Ignored = override != "" && ignores(c, u, override)
			if override != "" && !check.Ignored {
				check.Message += ", or override this with --ignore " + string(override)
			}
		}
		checks = append(checks, check)
	}
	target, path := targetOf(u), u.Path[slices.Index(u.Path, u.Version):]
	failure := m.fetchUpgrade(ctx, c, path, machines)
	if validation.IsFetching(failure) {
		return nil, failure
	}
	add("programs", "", "Kubernetes "+strings.Join(path, ", ")+" is available, and supports the cluster's options", failure)
	offline := slices.DeleteFunc(slices.Clone(machines), func(m v1.Machine) bool { return connected(&m) })
	add("version skew", "", "no node falls too far behind", upgrade.Skew(offline, target))

	inside := m.ClusterClients.Get(c.Status.ID)
	if serves := condition.Of(c.Status.Conditions, v1.ConditionControlPlaneReady); inside == nil || !inside.Synced() || !serves.LastDone() {
		add("control plane", "", "", fmt.Errorf("the control plane is not ready (%s); see wetdock cluster status %s", serves.Message, c.Name))
		return checks, nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
	defer cancel()
	api, err := kubernetes.NewForConfig(inside.REST())
	if err != nil {
		return nil, err
	}
	if target != c.Status.Version {
		calls, err := m.deprecatedCalls(ctx, c, api)
		if err == nil {
			err = upgrade.RemovedAPIs(calls, target)
		}
		add("removed APIs", v1.OverrideRemovedAPIs, "none that "+target+" removes is in use", err)
		add("backup", v1.OverrideBackup, "the store and the quota have room", m.checkBackup(ctx, c, u))
	}
	add("disruption budgets", v1.OverrideDisruptionBudgets, "none would block a drain", checkBudgets(ctx, inside, api, machines, target))
	return checks, nil
}

func (m *Manager) checkBackup(ctx context.Context, c *v1.Cluster, u *v1.Upgrade) error {
	if ignores(c, u, v1.OverrideBackup) {
		return errors.New("no backup is made")
	}
	if err := m.Backups.CheckSpace(ctx, c); err != nil {
		return fmt.Errorf("the cluster cannot be backed up first: %w. Fix that", err)
	}
	return nil
}

func (m *Manager) fetchUpgrade(ctx context.Context, c *v1.Cluster, path []string, machines []v1.Machine) error {
	for _, version := range path {
		if _, err := m.Artifacts.Plane(ctx, version, func(string) {}); err != nil {
			return err
		}
		for i := range machines {
			if _, err := m.Artifacts.Node(ctx, version, machines[i].Spec.Architecture, func(string) {}); err != nil {
				return err
			}
		}
		if err := m.Validator.CheckOptions(ctx, *c.Status.Accepted, version); err != nil {
			return err
		}
	}
	return nil
}

func (m *Manager) deprecatedCalls(ctx context.Context, c *v1.Cluster, api kubernetes.Interface) ([]upgrade.Call, error) {
	metrics, err := api.Discovery().RESTClient().Get().AbsPath("/metrics").SetHeader("Accept", "text/plain").Stream(ctx)
	if err != nil {
		return nil, fmt.Errorf("cannot determine which APIs are in use: %w. Try again", err)
	}
	defer metrics.Close()
	counted, errCounted := upgrade.CallsIn(metrics)
	readLog := func(ctx context.Context, w io.Writer) error { return m.Planes.Runner.Audit(ctx, w, c.Status.ID) }
	logged, errLogged := audit.DeprecatedCalls(ctx, readLog, m.Clock.Now().Add(-apiUsageWindow))
	return append(counted, logged...), errors.Join(errCounted, errLogged)
}

func checkBudgets(ctx context.Context, inside *clusterclient.Client, api kubernetes.Interface, machines []v1.Machine, target string) error {
	var drained []string
	for i := range machines {
		if connected(&machines[i]) && upgrade.Behind(&machines[i], target) {
			drained = append(drained, machines[i].Spec.NodeName)
		}
	}
	if len(drained) == 0 {
		return nil
	}
	var nodes corev1.NodeList
	budgets, err := api.PolicyV1().PodDisruptionBudgets("").List(ctx, metav1.ListOptions{})
	err = errors.Join(err, inside.List(ctx, &nodes))
	if err != nil {
		return fmt.Errorf("cannot read the budgets: %w. Try again", err)
	}
	var pods []corev1.Pod
	sameNamespace := func(a, b policyv1.PodDisruptionBudget) bool { return a.Namespace == b.Namespace }
	for _, b := range slices.CompactFunc(slices.Clone(budgets.Items), sameNamespace) {
		list, err := api.CoreV1().Pods(b.Namespace).List(ctx, metav1.ListOptions{})
		if err != nil {
			return fmt.Errorf("cannot read the pods: %w. Try again", err)
		}
		pods = append(pods, list.Items...)
	}
	schedulable := slices.DeleteFunc(nodes.Items, func(n corev1.Node) bool {
		upgrading := func(m v1.Machine) bool { return m.Spec.NodeName == n.Name && m.Status.Upgrade != nil }
		return n.Spec.Unschedulable && !slices.ContainsFunc(machines, upgrading) ||
			!slices.ContainsFunc(machines, func(m v1.Machine) bool { return m.Spec.NodeName == n.Name && connected(&m) })
	})
	return upgrade.Budgets(budgets.Items, pods, drained, len(schedulable) < 2)
}
