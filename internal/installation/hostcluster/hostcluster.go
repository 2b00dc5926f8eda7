// Package hostcluster reads what an installation must know of the cluster that it runs on.
package hostcluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/wetdock/wetdock/internal/installation"
)

// Config returns the client configuration for the host cluster. It turns client-go's rate limit off, since the API
// server's priority and fairness limits the service instead.
func Config(o installation.Options) (config *rest.Config, err error) {
	if o.InCluster {
		if config, err = rest.InClusterConfig(); err != nil {
			return nil, fmt.Errorf("--in-cluster works only in a pod (%w); elsewhere give --management-kubeconfig", err)
		}
	} else if config, err = clientcmd.BuildConfigFromFlags("", o.Kubeconfig); err != nil {
		return nil, fmt.Errorf("--management-kubeconfig: %w; give the kubeconfig of an admin of the cluster that is to hold the control planes",
			err)
	}
	config.UserAgent, config.QPS = "wetdock", -1
	return config, nil
}

// RangesInUse lists the ranges that the host cluster's nodes are likely to route.
func RangesInUse(ctx context.Context, c client.Reader) ([]netip.Prefix, error) {
	var nodes corev1.NodeList
	var services corev1.ServiceList
	if err := errors.Join(c.List(ctx, &nodes), c.List(ctx, &services, client.InNamespace(installation.Namespace))); err != nil {
		return nil, err
	}
	return guessRanges(nodes.Items, services.Items), nil
}

// guessRanges has to guess, since no API reports the size of the network around an address.
func guessRanges(nodes []corev1.Node, services []corev1.Service) (all []netip.Prefix) {
	around := func(text string) {
		if addr, err := netip.ParseAddr(text); err == nil && addr.Is4() {
			all = append(all, netip.PrefixFrom(addr, 16).Masked())
		}
	}
	for i := range nodes {
		for _, a := range nodes[i].Status.Addresses {
			around(a.Address)
		}
		for _, text := range nodes[i].Spec.PodCIDRs {
			if pods, err := netip.ParsePrefix(text); err == nil {
				around(pods.Addr().String())
			}
		}
	}
	for i := range services {
		around(services[i].Spec.ClusterIP)
	}
	return all
}

// FrontDoor returns the host and port of the front doors' Service.
func FrontDoor(ctx context.Context, c client.Reader) (string, error) {
	var s corev1.Service
	if err := c.Get(ctx, client.ObjectKey{Namespace: installation.Namespace, Name: installation.FrontDoorService}, &s); err != nil {
		return "", err
	}
	return addressOf(&s)
}

func addressOf(s *corev1.Service) (string, error) {
	host := s.Spec.ClusterIP
	if s.Spec.Type != corev1.ServiceTypeClusterIP {
		if len(s.Status.LoadBalancer.Ingress) == 0 {
			return "", fmt.Errorf("the Service %s/%s has no load balancer's address; see wetdock doctor -n %[1]s, or install again with --advertise",
				s.Namespace, s.Name)
		}
		host = cmp.Or(s.Status.LoadBalancer.Ingress[0].Hostname, s.Status.LoadBalancer.Ingress[0].IP)
	}
	return net.JoinHostPort(host, strconv.Itoa(int(s.Spec.Ports[0].Port))), nil
}
