// Package project reconciles Projects, and manages their members and quotas.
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
	finalizerStep    = crashpoint.Declare("project", "finalizer")
	namespaceStep    = crashpoint.Declare("project", "namespace")
	objectLimitsStep = crashpoint.Declare("project", "bounds")
)

// Label holds the name of the project that owns a namespace, or an object in the system namespace.
const Label = "wetdock.io/project"

// objectLimits keep one project from filling the management API's etcd, whatever its quota.
var objectLimits = corev1.ResourceList{
	"count/clusters.wetdock.io":      resource.MustParse("500"),
	"count/firewallrules.wetdock.io": resource.MustParse("500"),
	"count/backups.wetdock.io":       resource.MustParse("2000"),
	"count/secrets":                  resource.MustParse("600"),
}

// Reconciler creates and deletes each Project's namespace.
type Reconciler struct {
	Management *management.Client
	// Installation is the service's id if the management API is a host cluster's, whose namespaces are not all projects.
	Installation string

	grantMu sync.Mutex // held while a user's role changes
}

// Reconcile implements reconcile.Reconciler.
func (r *Reconciler) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	p := &v1.Project{}
	if err := r.Management.Get(ctx, req.NamespacedName, p); err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	run := r.converge
	if p.DeletionTimestamp != nil {
		run = r.remove
	}
	state, err := run(ctx, p)
	if err == nil && len(p.Finalizers) > 0 {
		err = r.updateStatus(ctx, p, state)
	}
	if err != nil && !management.IsStale(err) {
		return reconcile.Result{}, err
	}
	if err != nil || !state.Done && state.Reason != v1.ReasonNameTaken {
		return reconcile.Result{RequeueAfter: time.Second}, nil //nolint:nilerr // The object was only stale.
	}
	return reconcile.Result{}, nil
}

func (r *Reconciler) converge(ctx context.Context, p *v1.Project) (state condition.Step, err error) {
	applyDefaultQuota(p) // The quota is saved with the finalizer, before there is a namespace to create anything in.
	if controllerutil.AddFinalizer(p, v1.Finalizer) {
		if err := finalizerStep.Run(func() error { return r.Management.Update(ctx, p) }); err != nil {
			return state, err
		}
	}
	namespace, err := r.ensureNamespace(ctx, p)
	if err != nil {
		return state, err
	}
	if namespace.DeletionTimestamp != nil {
		return condition.Pending(v1.ConditionReady, v1.ReasonWaiting, "waiting for an earlier namespace of this name to go"), nil
	}
	if p.Name != v1.DefaultProject {
		if !r.owns(namespace) {
			return condition.Stalled(v1.ConditionReady, v1.ReasonNameTaken, nameTakenMessage(p.Name)), nil
		}
		err = errors.Join(r.ensureProxyRoles(ctx, p.Name), r.ensureObjectLimits(ctx, p.Name))
	}
	return condition.Done(v1.ConditionReady, v1.ReasonProven, "ready"), err
}

// ensureNamespace also updates the annotations that the management API uses to refuse requests over the quota.
func (r *Reconciler) ensureNamespace(ctx context.Context, p *v1.Project) (*corev1.Namespace, error) {
	var clusters v1.ClusterList
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: p.Name}}
	err := errors.Join(
		r.Management.List(ctx, &clusters, client.InNamespace(p.Name), client.UnsafeDisableDeepCopy),
		client.IgnoreNotFound(r.Management.Get(ctx, client.ObjectKeyFromObject(namespace), namespace)))
	if err != nil || namespace.UID != "" && !r.owns(namespace) && p.Name != v1.DefaultProject {
		return namespace, err
	}
	before := namespace.Annotations
	annotations := quotaAnnotations(p.Spec.Quota, requestedUsage(clusters.Items))
	for key, value := range before {
		if !strings.HasPrefix(key, quotaAnnotationPrefix) {
			annotations[key] = value
		}
	}
	namespace.Annotations = annotations
	switch {
	case namespace.UID == "":
		r.label(namespace)
		err = namespaceStep.Run(func() error { return r.Management.Create(ctx, namespace) })
		if apierrors.IsAlreadyExists(err) {
			namespace = &corev1.Namespace{} // The namespace may belong to someone else.
			err = r.Management.APIReader.Get(ctx, client.ObjectKey{Name: p.Name}, namespace)
		}
	case r.owns(namespace) && namespace.Labels[Label] != p.Name:
		r.label(namespace)
		fallthrough
	case !maps.Equal(before, annotations):
		err = namespaceStep.Run(func() error { return r.Management.Update(ctx, namespace) })
	}
	return namespace, err
}

func (r *Reconciler) ensureObjectLimits(ctx context.Context, project string) error {
	quota := &corev1.ResourceQuota{ObjectMeta: metav1.ObjectMeta{Namespace: project, Name: "wetdock"}}
	err := r.Management.Get(ctx, client.ObjectKeyFromObject(quota), quota)
	if apierrors.IsNotFound(err) {
		quota.Spec.Hard = objectLimits.DeepCopy()
		err = objectLimitsStep.Run(func() error { return client.IgnoreAlreadyExists(r.Management.Create(ctx, quota)) })
	}
	if err != nil || len(quota.Status.Used) == len(quota.Spec.Hard) {
		return err
	}
	// A kind cannot be created until its usage is known, and Kubernetes takes up to 30 s to notice a new kind.
	used := corev1.ResourceList{}
	for name := range quota.Spec.Hard {
		used[name] = quota.Status.Used[name]
	}
	quota.Status = corev1.ResourceQuotaStatus{Hard: quota.Spec.Hard, Used: used}
	return r.Management.Status().Update(ctx, quota)
}

func (r *Reconciler) updateStatus(ctx context.Context, p *v1.Project, state condition.Step) error {
	before := p.Status.DeepCopy()
	p.Status.ObservedGeneration = p.Generation
	condition.Set(&p.Status.Conditions, p.Generation, state.Message, state)
	if equality.Semantic.DeepEqual(*before, p.Status) {
		return nil
	}
	return r.Management.Status().Update(ctx, p)
}
