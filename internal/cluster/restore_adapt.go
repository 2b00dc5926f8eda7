package cluster

import (
	"context"
	"fmt"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/plane"
	"github.com/wetdock/wetdock/internal/plane/etcd"
)

// An adaptation fits a backup's objects to the cluster that gets them. It works on etcd before any API server
// does, so no controller sees what must not come along, and no webhook can stand in the way.
type adaptation struct {
	keys, then plane.Keys // the cluster's, and the backup's
	foreign    bool       // the backup is of another cluster
	machines   map[string]bool
	addresses  map[string]string // of the load balancers, by NAMESPACE/SERVICE
	retained   []string          // the PersistentVolumes whose reclaim policy is Retain now

	exposures      map[string]v1.Exposure // of the backup's load balancers
	byDefault      map[string]v1.Exposure // of the cluster's load balancers whose Services state none
	projectDefault v1.Exposure
	// original names the live cluster that this one is a copy of, if there is one.
	original string
}

// adapt returns how many CronJobs it has suspended.
func (a adaptation) adapt(ctx context.Context, store etcd.Client) (suspended int32, err error) {
	// A backup of a full etcd carries its alarm.
	if _, err := store.Tend(ctx, 0); err != nil {
		return 0, err
	}
	// The backup's keys only read, here, and are never given to the cluster.
	for done := false; !done; {
		if done, err = reencrypt(ctx, store, slices.Concat(a.keys.Encryption, a.then.Encryption)); err != nil {
			return 0, err
		}
	}
	gone := map[string]bool{}
	for _, edit := range []func() error{
		func() error { return a.dropStaleTrust(ctx, store) },
		func() error {
			return editAll(ctx, store, nodesFolder, nil, func(n *corev1.Node) fate {
				if id := n.Annotations[v1.MachineAnnotation]; id == "" || a.machines[id] {
					return kept
				}
				gone[n.Name] = true
				return dropped
			})
		},
		func() error {
			return editAll(ctx, store, podsFolder, nil, func(p *corev1.Pod) fate { return fateOfPod(p, gone) })
		},
		func() error { return editAll(ctx, store, volumesFolder, nil, a.fateOfVolume) },
		func() error { return editAll(ctx, store, servicesFolder, nil, a.fateOfService) },
		func() error { return editAll(ctx, store, servicesFolder, nil, a.pinExposure) },
		func() error {
			return editAll(ctx, store, cronJobsFolder, nil, func(j *batchv1.CronJob) fate {
				f := a.fateOfCronJob(j)
				if f == rewritten {
					suspended++
				}
				return f
			})
		},
	} {
		if err := edit(); err != nil {
			return 0, err
		}
	}
	return suspended, store.Compact(ctx)
}

// suspendedAnnotation tells a CronJob that a restore has suspended from one that its owner has.
const suspendedAnnotation = "wetdock.io/suspended-as-copy-of"

// fateOfCronJob keeps a copy from doing its original's scheduled work a second time.
func (a adaptation) fateOfCronJob(j *batchv1.CronJob) fate {
	if a.original == "" || j.Spec.Suspend != nil && *j.Spec.Suspend {
		return kept
	}
	j.Spec.Suspend = new(true)
	metav1.SetMetaDataAnnotation(&j.ObjectMeta, suspendedAnnotation, a.original)
	return rewritten
}

func suspensionNote(cronJobs int32) string {
	return fmt.Sprintf(`its CronJobs (%d) are suspended, since the original cluster still exists; resume one with: kubectl patch cronjob NAME -p '{"spec":{"suspend":false}}'`, cronJobs)
}

// dropStaleTrust removes what keys that are not the cluster's have signed, or vouch for. The controllers make it anew.
func (a adaptation) dropStaleTrust(ctx context.Context, store etcd.Client) error {
	if a.keys.CA.Bundle() != a.then.CA.Bundle() || a.keys.FrontProxyCA.Bundle() != a.then.FrontProxyCA.Bundle() {
		if err := store.Delete(ctx, trustKey); err != nil {
			return err
		}
	}
	if slices.Equal(a.keys.ServiceAccount, a.then.ServiceAccount) {
		return nil
	}
	return editAll(ctx, store, secretsFolder, a.keys.Encryption, func(s *corev1.Secret) fate {
		if s.Type != corev1.SecretTypeServiceAccountToken {
			return kept
		}
		delete(s.Data, corev1.ServiceAccountTokenKey)
		return rewritten
	})
}

// fateOfPod frees a pod from a node that is gone. Its controller makes another; without one, it is scheduled again itself.
func fateOfPod(p *corev1.Pod, gone map[string]bool) fate {
	switch {
	case !gone[p.Spec.NodeName]:
		return kept
	case metav1.GetControllerOf(p) != nil, p.DeletionTimestamp != nil, p.Status.Phase == corev1.PodSucceeded, p.Status.Phase == corev1.PodFailed:
		return dropped
	}
	p.Spec.NodeName, p.Status = "", corev1.PodStatus{Phase: corev1.PodPending, QOSClass: p.Status.QOSClass}
	return rewritten
}

// fateOfVolume keeps Retain in force for a volume that got it after the backup.
func (a adaptation) fateOfVolume(pv *corev1.PersistentVolume) fate {
	policy := &pv.Spec.PersistentVolumeReclaimPolicy
	if *policy == corev1.PersistentVolumeReclaimRetain || !slices.Contains(a.retained, pv.Name) {
		return kept
	}
	*policy = corev1.PersistentVolumeReclaimRetain
	return rewritten
}

// fateOfService has a Service publish the address that its load balancer has now, which ties it to that record.
// Without one, it asks for its address of the time again, unless that was another cluster's.
func (a adaptation) fateOfService(s *corev1.Service) fate {
	address, ingress := a.addresses[s.Namespace+"/"+s.Name], &s.Status.LoadBalancer.Ingress
	switch {
	case s.Spec.Type != corev1.ServiceTypeLoadBalancer, address == "" && !a.foreign, len(*ingress) == 1 && address != "" && (*ingress)[0].IP == address:
		return kept
	case address == "":
		*ingress = nil
	default:
		*ingress = []corev1.LoadBalancerIngress{{IP: address, IPMode: new(corev1.LoadBalancerIPModeVIP)}}
	}
	meta.RemoveStatusCondition(&s.Status.Conditions, v1.ConditionLoadBalancerReady)
	return rewritten
}
