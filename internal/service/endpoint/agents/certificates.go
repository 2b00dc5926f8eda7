package agents

import (
	"errors"
	"net/http"
	"time"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/base/pki"
	"github.com/wetdock/wetdock/internal/service/endpoint/httpapi"
	"github.com/wetdock/wetdock/internal/wire"
	"github.com/wetdock/wetdock/internal/wire/agentapi"
)

func (h *handlers) identityLeaf(m *v1.Machine) pki.Leaf {
	return pki.Leaf{Subject: wire.Identity{ClusterID: m.Spec.ClusterID, MachineID: m.Spec.ID}.Subject(), Lifetime: h.CertificateLife}
}

// certificates takes names and addresses only from the Machine object, so that no machine can get another's.
func (h *handlers) certificates(w http.ResponseWriter, r *http.Request, who caller) error {
	var public, signed agentapi.Credentials
	if err := httpapi.Read(w, r, &public); err != nil {
		return err
	}
	keys, err := h.Management.Keys(r.Context(), who.cluster.Status.ID)
	if err != nil {
		return err
	}
	m := who.machine.Spec
	user := "system:node:" + m.NodeName
	group := wire.MachineGroup + m.ID
	sign := func(into *string, issuer pki.Authority, leaf pki.Leaf, key string) (err error) {
		*into, err = issuer.Sign(leaf, key, time.Now())
		return err
	}
	if public.Machine != "" {
		err = sign(&signed.Machine, h.ServiceCA, h.identityLeaf(who.machine), public.Machine)
	}
	err = errors.Join(err,
		sign(&signed.KubeletClient, keys.CA, pki.Client(user, "system:nodes", group).WithLifetime(h.CertificateLife), public.KubeletClient),
		// The certificate has only the address, because a machine chooses its own name and could choose the API server's. It is
		// long-lived because a kubelet keeps serving its initial certificate to clients that dial an address, for as long as it runs.
		sign(&signed.KubeletServer, keys.CA, pki.Server(user, m.Address).WithLifetime(pki.LongLifetime), public.KubeletServer),
		sign(&signed.KubeProxy, keys.CA, pki.Client("system:kube-proxy", group).WithLifetime(h.CertificateLife), public.KubeProxy))
	if err != nil {
		return httpapi.Errorf(http.StatusBadRequest, "%v", err)
	}
	return httpapi.Reply(w, signed)
}
