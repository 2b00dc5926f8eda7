package controllers

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/wire/jointoken"
	"github.com/wetdock/wetdock/internal/wire/userapi"
	"github.com/wetdock/wetdock/test/fake"
)

// testCluster is a test's handle on one Cluster of the default project.
type testCluster struct {
	*environment
	name string
	// These are set once the cluster has been ready. inside is an administrator's client of its API server.
	id     string
	plane  *fake.Plane
	inside client.Client
}

// createCluster turns off the add-ons that need pods.
func (e *environment) createCluster(name string, spec v1.ClusterSpec) *testCluster {
	spec.Addons.DNS.Enabled, spec.Addons.MetricsServer.Enabled = new(false), new(false)
	must(e.t, e.api.Create(e.t.Context(), &v1.Cluster{ObjectMeta: named(name), Spec: spec}))
	return &testCluster{environment: e, name: name}
}

// readyCluster returns the cluster "dev" of a new service.
func readyCluster(t *testing.T, spec v1.ClusterSpec) *testCluster {
	c := newEnvironment(t, 1).createCluster("dev", spec)
	c.awaitReady()
	return c
}

func (c *testCluster) get() *v1.Cluster {
	o := &v1.Cluster{}
	must(c.t, c.api.Get(c.t.Context(), inDefault(c.name), o))
	return o
}

func (c *testCluster) update(change func(*v1.Cluster)) {
	must(c.t, retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		o := c.get()
		change(o)
		return c.api.Update(c.t.Context(), o)
	}))
}

func (c *testCluster) delete() {
	must(c.t, c.api.Delete(c.t.Context(), &v1.Cluster{ObjectMeta: named(c.name)}))
}

func (c *testCluster) awaitDeleted() {
	awaitDeleted(c.t, c.api, &v1.Cluster{ObjectMeta: named(c.name)})
}

// hasCondition checks a condition of an object's present generation. Its reason or its message must contain text.
func hasCondition(conditions []metav1.Condition, generation int64, kind string, status metav1.ConditionStatus, text string) error {
	got := meta.FindStatusCondition(conditions, kind)
	return expect(got != nil && got.ObservedGeneration == generation && got.Status == status && (got.Reason == text || strings.Contains(got.Message, text)),
		"want %s=%s with %q at generation %d, have %+v", kind, status, text, generation, got)
}

func (c *testCluster) awaitCondition(kind string, status metav1.ConditionStatus, text string) (o *v1.Cluster) {
	c.t.Helper()
	eventually(c.t, func() error {
		o = c.get()
		return hasCondition(o.Status.Conditions, o.Generation, kind, status, text)
	})
	return o
}

func (c *testCluster) awaitReady() *v1.Cluster {
	c.t.Helper()
	o := c.awaitCondition(v1.ConditionReady, metav1.ConditionTrue, "")
	c.id, c.plane = o.Status.ID, c.runner.Plane(o.Status.ID)
	c.inside = newClient(c.t, c.plane.API.Config)
	return o
}

func (c *testCluster) awaitNotReady(text string) *v1.Cluster {
	c.t.Helper()
	return c.awaitCondition(v1.ConditionReady, metav1.ConditionFalse, text)
}

func (c *testCluster) awaitStalled(text string) *v1.Cluster {
	c.t.Helper()
	return c.awaitCondition(v1.ConditionStalled, metav1.ConditionTrue, text)
}

// awaitHealthChecks returns once the service has probed the API server so many more times.
func (c *testCluster) awaitHealthChecks(n int) {
	c.t.Helper()
	want := len(c.plane.Requests.Matching("^GET /readyz")) + n
	eventually(c.t, func() error {
		c.clock.Advance(time.Second / 10)
		return expect(len(c.plane.Requests.Matching("^GET /readyz")) >= want, "the API server is not being probed")
	})
}

func (c *testCluster) kubeconfigSecret() *corev1.Secret {
	secret := &corev1.Secret{}
	must(c.t, c.api.Get(c.t.Context(), inDefault(c.name+"-kubeconfig"), secret))
	return secret
}

// tryKubeconfig reads from the cluster through the front door.
func (c *testCluster) tryKubeconfig(secret *corev1.Secret) error {
	config, err := clientcmd.RESTConfigFromKubeConfig(secret.Data[v1.KubeconfigKey])
	must(c.t, err)
	return newClient(c.t, config).Get(c.t.Context(), inDefault("kubernetes"), &corev1.Service{})
}

func (c *testCluster) machine(node string) *v1.Machine {
	m := &v1.Machine{}
	eventually(c.t, func() error { return c.api.Get(c.t.Context(), inDefault(v1.MachineName(c.name, node)), m) })
	return m
}

func (c *testCluster) node(name string) *corev1.Node {
	node := &corev1.Node{}
	must(c.t, c.inside.Get(c.t.Context(), client.ObjectKey{Name: name}, node))
	return node
}

// join adds a joined machine, and waits until the cluster counts it as ready.
func (c *testCluster) join(node string) *fake.Agent {
	before := c.get().Status.ReadyNodes
	var info userapi.TokenInfo
	must(c.t, c.call(userapi.RouteCreateToken, userapi.TokenRequest{}, &info, v1.DefaultProject, c.name))
	joinToken, err := jointoken.Parse(info.Token)
	must(c.t, err)
	agent, err := fake.Join(c.t, c.runner, joinToken, node)
	must(c.t, err)
	c.awaitCondition(v1.ConditionReady, metav1.ConditionTrue, fmt.Sprintf("%d of %[1]d nodes ready", before+1))
	return agent
}

// runPod creates a Ready pod of a ReplicaSet on a node. Nothing replaces it when it is evicted.
func (c *testCluster) runPod(name, app, node string) *corev1.Pod {
	pod := &corev1.Pod{ObjectMeta: named(name), Spec: corev1.PodSpec{NodeName: node, Containers: []corev1.Container{{Name: "main", Image: app}}}}
	pod.Labels = map[string]string{"app": app}
	pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: app, UID: types.UID(app), Controller: new(true)}}
	must(c.t, c.inside.Create(c.t.Context(), pod))
	pod.Status = corev1.PodStatus{Phase: corev1.PodRunning, Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}}
	must(c.t, c.inside.Status().Update(c.t.Context(), pod))
	return pod
}

// forbidEvictions creates a PodDisruptionBudget that allows no disruption of an app.
func (c *testCluster) forbidEvictions(app string) *policyv1.PodDisruptionBudget {
	budget := &policyv1.PodDisruptionBudget{ObjectMeta: named(app + "-budget"), Spec: policyv1.PodDisruptionBudgetSpec{
		MaxUnavailable: new(intstr.FromInt32(0)), Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": app}},
	}}
	must(c.t, c.inside.Create(c.t.Context(), budget))
	budget.Status = policyv1.PodDisruptionBudgetStatus{ObservedGeneration: budget.Generation, CurrentHealthy: 1, DesiredHealthy: 1, ExpectedPods: 1}
	must(c.t, c.inside.Status().Update(c.t.Context(), budget))
	return budget
}

// tryOperation asks for an operation as the command line does.
func (c *testCluster) tryOperation(kind v1.OperationType, req userapi.OperationRequest) (plan userapi.Plan, err error) {
	req.Type = string(kind)
	err = c.call(userapi.RouteOperate, req, &plan, v1.DefaultProject, c.name)
	return plan, err
}

func (c *testCluster) begin(kind v1.OperationType, req userapi.OperationRequest) {
	c.t.Helper()
	_, err := c.tryOperation(kind, req)
	must(c.t, err)
}

// awaitOperation waits for the newest operation. Its step or its message must contain text.
func (c *testCluster) awaitOperation(kind v1.OperationType, outcome v1.Outcome, text string) (op v1.Operation) {
	c.t.Helper()
	eventually(c.t, func() error {
		op = append(c.get().Status.Operations, v1.Operation{})[0]
		return expect(op.Type == kind && op.Outcome == outcome && strings.Contains(op.Step+": "+op.Message, text),
			"want %s %s with %q, have %s %s at %q: %s", kind, outcome, text, op.Type, op.Outcome, op.Step, op.Message)
	})
	return op
}

func (c *testCluster) operate(kind v1.OperationType, req userapi.OperationRequest) v1.Operation {
	c.t.Helper()
	c.begin(kind, req)
	return c.awaitOperation(kind, v1.OutcomeSucceeded, "")
}

// storedBackups lists the cluster's that were taken for a reason.
func (c *testCluster) storedBackups(reason v1.BackupReason) []v1.Backup {
	var all v1.BackupList
	must(c.t, c.api.List(c.t.Context(), &all))
	return slices.DeleteFunc(all.Items, func(b v1.Backup) bool {
		return b.Spec.Cluster != c.name || b.Spec.Reason != reason || !meta.IsStatusConditionTrue(b.Status.Conditions, v1.ConditionReady)
	})
}

func (c *testCluster) backUp(name string) *v1.Backup {
	c.t.Helper()
	b := &v1.Backup{ObjectMeta: named(name), Spec: v1.BackupSpec{Cluster: c.name}}
	must(c.t, c.api.Create(c.t.Context(), b))
	eventually(c.t, func() error {
		must(c.t, c.api.Get(c.t.Context(), inDefault(name), b))
		return hasCondition(b.Status.Conditions, b.Generation, v1.ConditionReady, metav1.ConditionTrue, "")
	})
	return b
}
