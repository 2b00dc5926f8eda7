package operation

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
	"github.com/wetdock/wetdock/internal/plane/etcdobjects"
	"github.com/wetdock/wetdock/internal/volume"
)

// aggregatorTrustKey is the ConfigMap from which aggregated APIs read the CAs to trust. An API server only ever adds to it.
const aggregatorTrustKey = "/registry/configmaps/kube-system/extension-apiserver-authentication"

// An adaptation adjusts a backup's objects to the target cluster. It edits etcd before any API server uses the data,
// so no controller sees the objects that it removes, and no webhook can block it.
type adaptation struct {
	keys, backupKeys plane.Keys // the cluster's, and the backup's
	foreign          bool       // the backup is of another cluster
	machines         map[string]bool
	addresses        map[string]string // of the load balancers, by NAMESPACE/SERVICE
	retained         []string          // the PersistentVolumes whose reclaim policy is Retain now

	exposures      map[string]v1.Exposure // of the backup's load balancers
	byDefault      map[string]v1.Exposure // of the cluster's load balancers whose Services specify none
	projectDefault v1.Exposure
	// original names the live cluster that this one is a copy of, if there is one.
	original string
}

// adapt edits the objects in store, and returns how many CronJobs it has suspended.
func (a adaptation) adapt(ctx context.Context, store etcd.Client) (suspended int32, err error) {
	// A backup of a full etcd carries its alarm.
	if _, err := store.Maintain(ctx, 0); err != nil {
		return 0, err
	}
	// The backup's keys are used only to decrypt, and are never given to the cluster.
	for done := false; !done; {
		done, err = etcdobjects.Reencrypt(ctx, store, slices.Concat(a.keys.Encryption, a.backupKeys.Encryption))
		if err != nil {
			return 0, err
		}
	}
	gone := map[string]bool{}
	for _, edit := range []func() error{
		func() error { return a.dropStaleTrust(ctx, store) },
		func() error {
			return etcdobjects.EditAll(ctx, store, etcdobjects.Nodes, nil, func(n *corev1.Node) etcdobjects.Action {
				if id := n.Annotations[v1.MachineAnnotation]; id == "" || a.machines[id] {
					return etcdobjects.Keep
				}
				gone[n.Name] = true
				return etcdobjects.Delete
			})
		},
		func() error {
			return etcdobjects.EditAll(ctx, store, etcdobjects.Pods, nil, func(p *corev1.Pod) etcdobjects.Action {
				return adaptPod(p, gone)
			})
		},
		func() error {
			return etcdobjects.EditAll(ctx, store, etcdobjects.PersistentVolumes, nil, a.adaptVolume)
		},
		func() error { return etcdobjects.EditAll(ctx, store, etcdobjects.Services, nil, a.adaptService) },
		func() error { return etcdobjects.EditAll(ctx, store, etcdobjects.Services, nil, a.pinExposure) },
		func() error {
			return etcdobjects.EditAll(ctx, store, etcdobjects.CronJobs, nil, func(j *batchv1.CronJob) etcdobjects.Action {
				action := a.adaptCronJob(j)
				if action == etcdobjects.Update {
					suspended++
				}
				return action
			})
		},
	} {
		if err := edit(); err != nil {
			return 0, err
		}
	}
	return suspended, store.Compact(ctx)
}

// suspendedAnnotation distinguishes a CronJob that a restore has suspended from one that its owner has.
const suspendedAnnotation = "wetdock.io/suspended-as-copy-of"

// adaptCronJob keeps a copy from doing its original's scheduled work a second time.
func (a adaptation) adaptCronJob(j *batchv1.CronJob) etcdobjects.Action {
	if a.original == "" || j.Spec.Suspend != nil && *j.Spec.Suspend {
		return etcdobjects.Keep
	}
	j.Spec.Suspend = new(true)
	metav1.SetMetaDataAnnotation(&j.ObjectMeta, suspendedAnnotation, a.original)
	return etcdobjects.Update
}

func suspensionNote(cronJobs int32) string {
	return fmt.Sprintf(`its CronJobs (%d) are suspended, since the original cluster still exists; resume one with: kubectl patch cronjob NAME -p '{"spec":{"suspend":false}}'`, cronJobs)
}

// dropStaleTrust removes the tokens and CA lists that depend on the backup's keys. The controllers create them again.
func (a adaptation) dropStaleTrust(ctx context.Context, store etcd.Client) error {
	if a.keys.CA.Bundle() != a.backupKeys.CA.Bundle() || a.keys.FrontProxyCA.Bundle() != a.backupKeys.FrontProxyCA.Bundle() {
		if err := store.Delete(ctx, aggregatorTrustKey); err != nil {
			return err
		}
	}
	if slices.Equal(a.keys.ServiceAccount, a.backupKeys.ServiceAccount) {
		return nil
	}
	return etcdobjects.EditAll(ctx, store, etcdobjects.Secrets, a.keys.Encryption, func(s *corev1.Secret) etcdobjects.Action {
		if s.Type != corev1.SecretTypeServiceAccountToken {
			return etcdobjects.Keep
		}
		delete(s.Data, corev1.ServiceAccountTokenKey)
		return etcdobjects.Update
	})
}

// adaptPod releases a pod from a deleted node. A pod with a controller is deleted, and one without is scheduled again.
func adaptPod(p *corev1.Pod, gone map[string]bool) etcdobjects.Action {
	switch {
	case !gone[p.Spec.NodeName]:
		return etcdobjects.Keep
	case metav1.GetControllerOf(p) != nil, p.DeletionTimestamp != nil,
		p.Status.Phase == corev1.PodSucceeded, p.Status.Phase == corev1.PodFailed:
		return etcdobjects.Delete
	}
	p.Spec.NodeName = ""
	p.Status = corev1.PodStatus{Phase: corev1.PodPending, QOSClass: p.Status.QOSClass}
	return etcdobjects.Update
}

// adaptVolume keeps the reclaim policy Retain on a volume that was set to it after the backup.
func (a adaptation) adaptVolume(pv *corev1.PersistentVolume) etcdobjects.Action {
	if volume.KeepRetained(pv, a.retained) {
		return etcdobjects.Update
	}
	return etcdobjects.Keep
}

// adaptService makes a Service publish the address that its LoadBalancer object has now, which ties it to that object.
// Without such an object, the Service requests its old address again, unless that address was another cluster's.
func (a adaptation) adaptService(s *corev1.Service) etcdobjects.Action {
	address, ingress := a.addresses[s.Namespace+"/"+s.Name], &s.Status.LoadBalancer.Ingress
	switch {
	case s.Spec.Type != corev1.ServiceTypeLoadBalancer, address == "" && !a.foreign,
		len(*ingress) == 1 && address != "" && (*ingress)[0].IP == address:
		return etcdobjects.Keep
	case address == "":
		*ingress = nil
	default:
		*ingress = []corev1.LoadBalancerIngress{{IP: address, IPMode: new(corev1.LoadBalancerIPModeVIP)}}
	}
	meta.RemoveStatusCondition(&s.Status.Conditions, v1.ConditionLoadBalancerReady)
	return etcdobjects.Update
}
