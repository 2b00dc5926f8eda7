//go:build e2e && linux

package e2e

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"syscall"
	"testing"

	"github.com/go-logr/logr"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/cluster/watchdog"
	"github.com/wetdock/wetdock/internal/installation"
	"github.com/wetdock/wetdock/internal/kube/condition"
	"github.com/wetdock/wetdock/internal/linux/nstest"
	"github.com/wetdock/wetdock/internal/service/install"
	"github.com/wetdock/wetdock/internal/service/move"
	"github.com/wetdock/wetdock/test/rig"
)

// probedConditions lists the True conditions of the first cluster or machine that come from health checks, as opposed
// to stored facts.
func probedConditions(management rig.Tool, resource string) (probed []string, _ error) {
	// A raw request skips discovery, so no client could get an answer earlier.
	r := management.Try("get", "--raw", "/apis/wetdock.io/v1/"+resource)
	var list struct {
		Items []struct {
			Status struct{ Conditions []metav1.Condition }
		}
	}
	if err := errors.Join(r.Err, json.Unmarshal([]byte(r.Stdout), &list)); err != nil || len(list.Items) == 0 {
		return nil, errors.Join(err, errors.New("no "+resource))
	}
	for _, c := range list.Items[0].Status.Conditions {
		if c.Status == metav1.ConditionTrue &&
			!slices.Contains([]string{v1.ConditionAccepted, v1.ConditionAdmitted, v1.ConditionSettled, v1.ConditionReconciling}, c.Type) {
			probed = append(probed, c.Type)
		}
	}
	return probed, nil
}

func TestDefaultUpAndReadyTellTheTruth(t *testing.T) {
	longTest(t, "test-defaults")
	h := newHost(t, nstest.NewHost(t))
	// Nothing listens there, as with a public address that only others can reach.
	const advertised = webAddress + ":7443"
	up := h.Wetdock.WithInput(clusterFile("dev", "{nodes: 1, "+noMetricsServer+"}")).
		With("up", "-f", "-", "--listen", "0.0.0.0:7443", "--advertise", advertised)
	assertWorks := func(t *testing.T) {
		t.Helper()
		must(t, succeeded(h.Kubectl.Try("get", "--raw", "/api/v1/nodes/dev-1/proxy/healthz"), "^ok"))
	}

	var results [2]rig.Result
	var both sync.WaitGroup
	for i := range results {
		both.Go(func() { results[i] = up.Try() })
	}
	both.Wait()
	for _, r := range results {
		must(t, r.Err)
		assertMatches(t, r.Stderr, "could not check that other machines reach the cluster at "+advertised)
	}
	assertWorks(t)
	assertMatches(t, h.Wetdock.Run(t, "cluster", "kubeconfig", "dev"), "server: https://"+advertised)

	management := h.Management(t)
	checkNothingTrue := func() error {
		for _, resource := range []string{"clusters", "machines"} {
			if probed, err := probedConditions(management, resource); err != nil || len(probed) > 0 {
				return errors.Join(err, fmt.Errorf("of the %s, %v are still true", resource, probed))
			}
		}
		return nil
	}
	t.Run("while the service is down", func(t *testing.T) {
		h.killService(t)
		eventually(t, checkNothingTrue)
		up.Run(t)
	})
	t.Run("after an interrupted down", func(t *testing.T) {
		c := &cluster{host: h, name: "dev", management: management}
		machine := c.machineDir(t, "dev-1")
		// A machine that hangs keeps down waiting, so the signal always comes in the middle.
		before := sandboxState(t, machine).PID
		if before == 0 {
			t.Fatal("the machine does not run")
		}
		resume := suspend(t, before)
		down := h.Wetdock.Start(t, "down")
		down.Await(t, "Stopping the local machines")
		must(t, syscall.Kill(down.PID(), syscall.SIGINT))
		if down.Wait(t) == 0 {
			t.Error("an interrupted down exits 0")
		}
		must(t, checkNothingTrue())
		resume()
		assertMatches(t, up.Try().Stderr, "Finishing the wetdock down that was interrupted", "Done in")
		if sandboxState(t, machine).PID == before {
			t.Error("up adopted a machine that was told to stop")
		}
		assertWorks(t)
	})
	t.Run("after a power cut", func(t *testing.T) {
		pids := []int{h.servicePID(t)}
		for dir, pid := range h.sandboxPIDs(t) {
			if pid == 0 {
				t.Fatalf("%s does not run", dir)
			}
			pids = append(pids, rig.ProcessTree(pid)...)
		}
		for _, pid := range pids {
			_ = syscall.Kill(pid, syscall.SIGKILL) // The process may have exited with its namespace.
		}
		starting := up.Start(t)
		var first []string
		rig.Poll(t, func() (err error) { first, err = probedConditions(management, "clusters"); return err })
		assertEqual(t, "the True conditions in the first response", first, nil)
		assertEqual(t, "the exit code of up", starting.Wait(t), 0)
		assertWorks(t)
	})
}

// bareInstallation starts an API server with an installation's CRDs, roles and policies, but without its workloads.
func bareInstallation(t *testing.T) (*rest.Config, client.Client) {
	t.Helper()
	ctrllog.SetLogger(logr.Discard())
	kinds := runtime.NewScheme()
	must(t, errors.Join(scheme.AddToScheme(kinds), v1.AddToScheme(kinds)))
	config, _ := rig.BareAPIServer(t, "--authorization-mode=RBAC")
	config.QPS = -1
	config.WarningHandler = rest.NoWarnings{}
	admin, errAdmin := client.New(config, client.Options{Scheme: kinds})
	objects, err := install.Install(install.Defaults())
	must(t, errors.Join(errAdmin, err))
	must(t, install.Apply(t.Context(), admin, slices.DeleteFunc(objects, func(o *unstructured.Unstructured) bool {
		return o.GetKind() == "Service" || o.GroupVersionKind().Group == "apps"
	})))
	return config, admin
}

func TestDefaultMoveKeepsWhatAFileManages(t *testing.T) {
	longTest(t, "test-defaults")
	_, admin := bareInstallation(t)
	c := &v1.Cluster{ObjectMeta: metav1.ObjectMeta{Namespace: v1.DefaultProject, Name: "web"}, Spec: v1.ClusterSpec{JoinedNodes: 1}}
	const fields = `{"f:spec":{"f:joinedNodes":{}}}`
	c.ManagedFields = []metav1.ManagedFieldsEntry{{
		Manager: "wetdock-up", Operation: metav1.ManagedFieldsOperationApply, APIVersion: v1.GroupVersion.String(), FieldsType: "FieldsV1",
		FieldsV1: metav1.NewFieldsV1(fields),
	}}
	eventually(t, func() error { return move.Write(t.Context(), admin, []client.Object{c}, nil) })
	must(t, admin.Get(t.Context(), client.ObjectKeyFromObject(c), c))
	managed := map[string]string{}
	for _, entry := range c.ManagedFields {
		if entry.Subresource == "" {
			managed[entry.Manager] = string(entry.FieldsV1.GetRawBytes())
		}
	}
	assertEqual(t, "the fields of each manager", managed, map[string]string{"wetdock-up": fields})
}

// This test runs a front door's watchdog with only the permissions that an installation gives it.
func TestDefaultReadyIsUnknownWhileNoServiceLeads(t *testing.T) {
	longTest(t, "test-defaults")
	ctx := t.Context()
	config, admin := bareInstallation(t)
	asFrontDoor := rest.CopyConfig(config)
	asFrontDoor.Impersonate.UserName = "system:serviceaccount:wetdock-system:wetdock-frontdoor"
	door, err := client.New(asFrontDoor, client.Options{Scheme: admin.Scheme()})
	must(t, err)

	c := &v1.Cluster{ObjectMeta: metav1.ObjectMeta{Namespace: v1.DefaultProject, Name: "web"}}
	eventually(t, func() error { return admin.Create(ctx, c) })
	c.Status.ID = "clusteraaa"
	c.Status.ReadyNodes = 1
	c.Status.ReadyReplicas = 1
	condition.Set(&c.Status.Conditions, 1, "all is well", condition.Done(v1.ConditionAccepted, "Valid", "valid"),
		condition.Done(v1.ConditionControlPlaneReady, "Serving", "serves"))
	must(t, admin.Status().Update(ctx, c))
	must(t, admin.Create(ctx, &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{Namespace: installation.Namespace, Name: installation.Lease},
		Spec:       coordinationv1.LeaseSpec{HolderIdentity: new("gone"), RenewTime: new(metav1.NowMicro())},
	}))

	watching, stop := context.WithCancel(ctx)
	var running sync.WaitGroup
	defer running.Wait()
	defer stop()
	running.Go(func() {
		if err := watchdog.WatchLeader(watching, asFrontDoor); err != nil {
			t.Error(err)
		}
	})
	eventually(t, func() error {
		return errors.Join(admin.Get(ctx, client.ObjectKeyFromObject(c), c),
			hasCondition(c.Status.Conditions, v1.ConditionReady, metav1.ConditionUnknown, "the service is down"),
			hasCondition(c.Status.Conditions, v1.ConditionControlPlaneReady, metav1.ConditionUnknown))
	})
	for _, patch := range []string{
		`[{"op": "replace", "path": "/status/conditions/1/status", "value": "True"}]`,
		`[{"op": "replace", "path": "/status/id", "value": "clusterbbb"}]`,
		`[{"op": "remove", "path": "/status/id"}]`,
	} {
		assertMatches(t, fmt.Sprint(door.Status().Patch(ctx, c.DeepCopy(), client.RawPatch(types.JSONPatchType, []byte(patch)))),
			"may only set conditions to Unknown")
	}
}
