package service

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/wetdock/wetdock/internal/backup"
	"github.com/wetdock/wetdock/internal/endpoint"
	"github.com/wetdock/wetdock/internal/installation"
	"github.com/wetdock/wetdock/internal/plane"
)

// hostedCache keeps to what is wetdock's, since a host cluster may hold much else.
func hostedCache() cache.Options {
	ours := cache.ByObject{Label: labels.SelectorFromSet(labels.Set{installation.NameLabel: installation.Name})}
	return cache.Options{DefaultTransform: cache.TransformStripManagedFields(), ByObject: map[client.Object]cache.ByObject{&corev1.Pod{}: ours}}
}

func (s *hosted) furnish(ctx context.Context, p *parts) error {
	core, err := typedcorev1.NewForConfig(s.config)
	if err != nil {
		return err
	}
	host := &noMachines{}
	p.clusters.Host, p.server.Host, p.server.Base = host, host, endpoint.OnCluster(core)
	p.metrics.OwnKeys = func() (string, plane.Keys, error) {
		keys := s.identity.Load().keys
		return keys.ServiceCA.Bundle(), keys.Management, nil
	}
	p.backups = &backup.Keeper{Records: p.records, Runner: p.runner, ServiceID: s.ID, Started: s.started}
	return errors.Join(ensureDefaultProject(ctx, s.direct), p.mgr.Add(manager.RunnableFunc(s.tendIdentity)))
}
