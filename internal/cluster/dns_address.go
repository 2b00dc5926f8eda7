package cluster

import (
	"context"
	"fmt"
	"math/big"
	"net/netip"
	"slices"

	"go4.org/netipx"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/wetdock/wetdock/internal/network/ipam"
	"github.com/wetdock/wetdock/internal/plane/etcd"
	"github.com/wetdock/wetdock/internal/plane/etcdobjects"
)

// isAddressRefused reports whether an API server has refused the address that a Service asks for. Only the DNS Service asks for one.
func isAddressRefused(err error) bool {
	cause, invalid := apierrors.StatusCause(err, metav1.CauseTypeFieldValueInvalid)
	return invalid && cause.Field == "spec.clusterIPs"
}

// releaseDNSAddress undoes an allocation that no Service has. An API server allocates an address and stores the Service in
// two writes, so a crash of it or its client can come between them. Its own repair takes several minutes in Kubernetes 1.32, never
// comes in 1.33, and takes a minute later on. No API reaches the bitmap that the first two keep, so this works on etcd.
func releaseDNSAddress(ctx context.Context, store etcd.Client, address netip.Addr) error {
	var holder string
	err := etcdobjects.ReadAll(ctx, store, etcdobjects.Services, nil, func(s *corev1.Service) {
		if slices.Contains(s.Spec.ClusterIPs, address.String()) {
			holder = s.Namespace + "/" + s.Name
		}
	})
	if err != nil {
		return err
	}
	if holder != "" {
		return fmt.Errorf("the Service %s has the DNS address %s; delete it, or set spec.addons.dns.enabled to false", holder, address)
	}
	if err := store.Delete(ctx, etcdobjects.IPAddresses+address.String()); err != nil {
		return err
	}
	return etcdobjects.EditAll(ctx, store, etcdobjects.RangeAllocations, nil, func(r *corev1.RangeAllocation) etcdobjects.Action { return clearAddress(r, address) })
}

// clearAddress edits a bitmap whose lowest bit stands for the address after the network's own.
func clearAddress(r *corev1.RangeAllocation, address netip.Addr) etcdobjects.Action {
	network, err := netip.ParsePrefix(r.Range)
	if err != nil || !network.Contains(address) {
		return etcdobjects.Keep // Node ports have such a bitmap too.
	}
	bit := int(ipam.Size(netipx.IPRangeFrom(network.Addr().Next(), address))) - 1
	bitmap := new(big.Int).SetBytes(r.Data)
	if bitmap.Bit(bit) == 0 {
		return etcdobjects.Keep
	}
	r.Data = bitmap.SetBit(bitmap, bit, 0).Bytes()
	return etcdobjects.Update
}
