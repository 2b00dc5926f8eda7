//go:build linux

package move

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	v1 "github.com/wetdock/wetdock/api/v1"
)

// Write creates the objects in order, and overwrites any with the same names. projects creates each Project's namespace.
func Write(ctx context.Context, c client.Client, objects []client.Object, projects reconcile.Reconciler) error {
	newUIDs := map[types.UID]types.UID{}
	for _, old := range objects {
		o := old.DeepCopyObject().(client.Object)
		owners := slices.DeleteFunc(o.GetOwnerReferences(), func(r metav1.OwnerReference) bool { return newUIDs[r.UID] == "" })
		for i := range owners {
			owners[i].UID = newUIDs[owners[i].UID]
		}
		o.SetOwnerReferences(owners)
		err := write(ctx, c, o)
		if _, isProject := o.(*v1.Project); isProject && err == nil {
			_, err = projects.Reconcile(ctx, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(o)})
		}
		if err != nil {
			return fmt.Errorf("write %s: %w", strings.TrimPrefix(client.ObjectKeyFromObject(o).String(), "/"), err)
		}
		newUIDs[old.GetUID()] = o.GetUID()
	}
	return nil
}

func write(ctx context.Context, c client.Client, o client.Object) error {
	have := o.DeepCopyObject().(client.Object)
	err := c.Get(ctx, client.ObjectKeyFromObject(o), have)
	if namespace, ok := o.(*corev1.Namespace); ok && err == nil {
		return annotate(ctx, c, have.(*corev1.Namespace), namespace.Annotations)
	}
	if _, isPool := o.(*v1.AddressPool); isPool && err == nil { // A pool's range cannot change.
		have.SetFinalizers(nil)
		err = c.Update(ctx, have)
		if err == nil {
			err = c.Delete(ctx, have)
		}
		if err == nil {
			err = c.Get(ctx, client.ObjectKeyFromObject(o), have)
		}
	}
	managers := o.GetManagedFields()
	o.SetManagedFields(nil)
	written := o.DeepCopyObject().(client.Object)
	switch {
	case apierrors.IsNotFound(err):
		written.SetUID("")
		err = c.Create(ctx, written)
	case err == nil:
		written.SetUID(have.GetUID())
		written.SetResourceVersion(have.GetResourceVersion())
		err = c.Update(ctx, written)
	}
	// The write made this client the manager of every field. up -f must still know which fields came from its file.
	if _, isCluster := o.(*v1.Cluster); isCluster && err == nil && len(managers) > 0 {
		patch := client.MergeFrom(written.DeepCopyObject().(client.Object))
		written.SetManagedFields(managers)
		err = c.Patch(ctx, written, patch)
	}
	if err != nil {
		return err
	}
	o.SetUID(written.GetUID())
	o.SetResourceVersion(written.GetResourceVersion())
	switch o.(type) {
	case *v1.Cluster, *v1.Machine, *v1.AddressPool:
		return c.Status().Update(ctx, o)
	}
	return nil
}

// annotate copies a project's settings, which are annotations on its namespace.
func annotate(ctx context.Context, c client.Client, namespace *corev1.Namespace, annotations map[string]string) error {
	before := namespace.DeepCopy()
	for key, value := range annotations {
		if strings.Contains(key, v1.GroupVersion.Group+"/") {
			metav1.SetMetaDataAnnotation(&namespace.ObjectMeta, key, value)
		}
	}
	return c.Patch(ctx, namespace, client.MergeFrom(before))
}
