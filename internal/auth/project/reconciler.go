// Package project runs a Project's life, and knows its people and its quota.
package project

import (
	"context"
	"errors"
	"maps"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/base/crashpoint"
	"github.com/wetdock/wetdock/internal/kube/condition"
	"github.com/wetdock/wetdock/internal/management"
)

var (
	finalizerStep = crashpoint.Declare("project", "finalizer")
	namespaceStep = crashpoint.Declare("project", "namespace")
	boundsStep    = crashpoint.Declare("project", "bounds")
)

// Label holds the name of the project that a namespace, or a record in the system namespace, goes with.
const Label = "wetdock.io/project"

// bounds keep one project from filling the management API's etcd, whatever its quota.
var bounds = corev1.ResourceList{
	"count/clusters.wetdock.io":      resource.MustParse("500"),
	"count/firewallrules.wetdock.io": resource.MustParse("500"),
	"count/backups.wetdock.io":       resource.MustParse("2000"),
	"count/secrets":                  resource.MustParse("600"),
}

// Reconciler gives each Project its namespace, and takes it away.
type Reconciler struct {
	Records *management.Records
	// Installation is the service's id if the management API is a host cluster's, whose namespaces are not all projects.
	Installation string

	grants sync.Mutex // held while someone's role changes
}

// Reconcile implements reconcile.Reconciler.
func (r *Reconciler) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	p := &v1.Project{}
	if err := r.Records.Get(ctx, req.NamespacedName, p); err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	run := r.converge
	if p.DeletionTimestamp != nil {
		run = r.remove
	}
	state, err := run(ctx, p)
	if err == nil && len(p.Finalizers) > 0 {
		err = r.report(ctx, p, state)
	}
	if err != nil && !management.Overtaken(err) {
		return reconcile.Result{}, err
	}
	if err != nil || !state.Done && state.Reason != ReasonNameTaken {
		return reconcile.Result{RequeueAfter: time.Second}, nil //nolint:nilerr // It was only overtaken.
	}
	return reconcile.Result{}, nil
}

func (r *Reconciler) converge(ctx context.Context, p *v1.Project) (state condition.Step, err error) {
	applyDefaultQuota(p) // Saved with the finalizer, before the project has a namespace for anything to be made in.
	if controllerutil.AddFinalizer(p, v1.Finalizer) {
		if err := finalizerStep.Run(func() error { return r.Records.Update(ctx, p) }); err != nil {
			return state, err
		}
	}
	namespace, err := r.ensureNamespace(ctx, p)
	if err != nil {
		return state, err
	}
	if namespace.DeletionTimestamp != nil {
		return condition.Pending(v1.ConditionReady, "Waiting", "waiting for an earlier namespace of this name to go"), nil
	}
	if p.Name != v1.DefaultProject {
		if !r.owns(namespace) {
			return condition.Stalled(v1.ConditionReady, ReasonNameTaken, nameTaken(p.Name)), nil
		}
		err = errors.Join(r.ensureProxyRoles(ctx, p.Name), r.ensureBounds(ctx, p.Name))
	}
	return condition.Done(v1.ConditionReady, "Proven", "ready"), err
}

// ensureNamespace also keeps the figures by which the management API refuses what is over the quota.
func (r *Reconciler) ensureNamespace(ctx context.Context, p *v1.Project) (*corev1.Namespace, error) {
	var clusters v1.ClusterList
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: p.Name}}
	err := errors.Join(
		r.Records.List(ctx, &clusters, client.InNamespace(p.Name), client.UnsafeDisableDeepCopy),
		client.IgnoreNotFound(r.Records.Get(ctx, client.ObjectKeyFromObject(namespace), namespace)))
	if err != nil || namespace.UID != "" && !r.owns(namespace) && p.Name != v1.DefaultProject {
		return namespace, err
	}
	before, notes := namespace.Annotations, figures(p.Spec.Quota, wanted(clusters.Items))
	for key, value := range before {
		if !strings.HasPrefix(key, figurePrefix) {
			notes[key] = value
		}
	}
	switch namespace.Annotations = notes; {
	case namespace.UID == "":
		r.label(namespace)
		if err = namespaceStep.Run(func() error { return r.Records.Create(ctx, namespace) }); apierrors.IsAlreadyExists(err) {
			namespace = &corev1.Namespace{} // It may be someone else's.
			err = r.Records.Fresh.Get(ctx, client.ObjectKey{Name: p.Name}, namespace)
		}
	case r.owns(namespace) && namespace.Labels[Label] != p.Name:
		r.label(namespace)
		fallthrough
	case !maps.Equal(before, notes):
		err = namespaceStep.Run(func() error { return r.Records.Update(ctx, namespace) })
	}
	return namespace, err
}

func (r *Reconciler) ensureBounds(ctx context.Context, project string) error {
	quota := &corev1.ResourceQuota{ObjectMeta: metav1.ObjectMeta{Namespace: project, Name: "wetdock"}}
	err := r.Records.Get(ctx, client.ObjectKeyFromObject(quota), quota)
	if apierrors.IsNotFound(err) {
		quota.Spec.Hard = bounds.DeepCopy()
		err = boundsStep.Run(func() error { return client.IgnoreAlreadyExists(r.Records.Create(ctx, quota)) })
	}
	if err != nil || len(quota.Status.Used) == len(quota.Spec.Hard) {
		return err
	}
	// Until its use is known, a kind cannot be created; and Kubernetes takes up to 30 s to notice a new kind.
	used := corev1.ResourceList{}
	for name := range quota.Spec.Hard {
		used[name] = quota.Status.Used[name]
	}
	quota.Status = corev1.ResourceQuotaStatus{Hard: quota.Spec.Hard, Used: used}
	return r.Records.Status().Update(ctx, quota)
}

func (r *Reconciler) report(ctx context.Context, p *v1.Project, state condition.Step) error {
	before := p.Status.DeepCopy()
	p.Status.ObservedGeneration = p.Generation
	condition.Set(&p.Status.Conditions, p.Generation, state.Message, state)
	if equality.Semantic.DeepEqual(*before, p.Status) {
		return nil
	}
	return r.Records.Status().Update(ctx, p)
}
