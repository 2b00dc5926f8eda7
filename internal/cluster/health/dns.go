package health

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"time"

	"github.com/miekg/dns"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/cluster/addons"
	"github.com/wetdock/wetdock/internal/clusterclient"
	"github.com/wetdock/wetdock/internal/kube/condition"
	"github.com/wetdock/wetdock/internal/network/ipam"
)

// DNS resolves a name through the cluster's DNS Service.
func (h *Check) DNS(ctx context.Context, controlPlane, tunnel condition.Step) condition.Step {
	const kind = v1.ConditionDNSReady
	spec := h.Cluster.Status.Accepted
	switch {
	case !spec.Addons.DNS.On():
		return condition.Done(kind, v1.ReasonOff, "the add-on is off")
	case spec.Network.CNI == v1.CNINone:
		return condition.Done(kind, v1.ReasonNotChecked, "not checked: the pod network is your own plugin's")
	case spec.Nodes+spec.JoinedNodes == 0 && len(h.Machines) == 0:
		return condition.Done(kind, v1.ReasonNoNodes, "no node to run on")
	case !controlPlane.Done:
		return condition.Pending(kind, v1.ReasonWaiting, "waiting for the control plane")
	case CountUsable(h.Machines) == 0:
		return condition.Pending(kind, v1.ReasonWaiting, "waiting for a node")
	}
	if err := addons.CheckDNSPods(ctx, h.Plane.Client, spec.Addons.DNS); err != nil {
		return condition.Pending(kind, v1.ReasonNoPod, "waiting for CoreDNS: "+err.Error())
	}
	if err := queryDNS(ctx, h.Plane.Client, h.Ranges.DNS(), ipam.Nth(h.Ranges.Services, 1), h.timeout(kind)); err != nil {
		if !tunnel.Done {
			err = errors.New("waiting for the tunnel")
		}
		return condition.Pending(kind, v1.ReasonNoAnswer, "CoreDNS does not answer: "+err.Error())
	}
	return condition.Done(kind, v1.ReasonAnswers, "DNS answers")
}

// queryDNS asks the cluster's DNS, from a node, for the one name that always exists.
func queryDNS(ctx context.Context, g *clusterclient.Client, server, want netip.Addr, limit time.Duration) error {
	const name = "kubernetes.default.svc.cluster.local."
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	conn, err := g.Gateway.Dial(ctx, netip.AddrPortFrom(server, 53).String())
	if err != nil {
		return err
	}
	defer conn.Close()
	client := dns.Client{Net: "tcp", Timeout: limit}
	answer, _, err := client.ExchangeWithConnContext(ctx, new(dns.Msg).SetQuestion(name, dns.TypeA), &dns.Conn{Conn: conn})
	if err != nil {
		return fmt.Errorf("no reply from %s", server) // The error names ports, which would make each status differ.
	}
	for _, record := range answer.Answer {
		if a, ok := record.(*dns.A); ok && a.A.Equal(want.AsSlice()) {
			return nil
		}
	}
	return fmt.Errorf("it gives %s without %s for %s", dns.RcodeToString[answer.Rcode], want, name)
}
