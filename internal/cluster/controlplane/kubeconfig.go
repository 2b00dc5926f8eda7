package controlplane

import (
	"bytes"
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/base/crashpoint"
	"github.com/wetdock/wetdock/internal/management"
	"github.com/wetdock/wetdock/internal/plane"
)

var kubeconfigStep = crashpoint.Declare("create", "kubeconfig")

// contextName is a cluster's name in kubeconfigs.
func contextName(c *v1.Cluster) string {
	if c.Namespace == v1.DefaultProject {
		return "wetdock-" + c.Name
	}
	return "wetdock-" + c.Namespace + "-" + c.Name
}

func (m *Manager) ensureKubeconfig(ctx context.Context, c *v1.Cluster, admin plane.Access) error {
	content, err := admin.Kubeconfig(contextName(c))
	if err != nil {
		return err
	}
	// Flux and Cluster API's tools look under "value".
	want := &corev1.Secret{
		ObjectMeta: management.ChildMeta(c, c.KubeconfigSecret()),
		Data:       map[string][]byte{v1.KubeconfigKey: content, "value": content},
	}
	var have corev1.Secret
	switch err := m.Management.Get(ctx, client.ObjectKeyFromObject(want), &have); {
	case apierrors.IsNotFound(err):
		return kubeconfigStep.Run(func() error { return client.IgnoreAlreadyExists(m.Management.Create(ctx, want)) })
	case err != nil:
		return err
	case have.Labels[v1.ClusterLabel] != c.Name:
		return fmt.Errorf("the Secret %s is not wetdock's, and is in the way of the kubeconfig; delete it", have.Name)
	case bytes.Equal(have.Data[v1.KubeconfigKey], content):
		return nil
	}
	have.Labels, have.OwnerReferences, have.Data = labels.Merge(have.Labels, want.Labels), want.OwnerReferences, want.Data
	return m.Management.Update(ctx, &have)
}
