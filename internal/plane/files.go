package plane

import (
	"encoding/json"
	"errors"
	"fmt"
	"path"

	"github.com/wetdock/wetdock/internal/plane/gateway"
	"github.com/wetdock/wetdock/internal/wire"
)

const (
	caBundle              = "ca.crt"
	frontProxyBundle      = "front-proxy-ca.crt"
	serviceBundle         = "service-ca.crt"
	signerCert            = "signer.crt"
	signerKey             = "signer.key"
	signingPrivate        = "service-account.key"
	signingPublic         = "service-account.pub"
	encryptionConfig      = "encryption.json"
	egressConfig          = "egress.json"
	authorizationConfig   = "authorization.json"
	authWebhookKubeconfig = "roster.kubeconfig"
	gatewayConfig         = "gateway.json"
)

// object is a piece of an upstream configuration file, whose Go types would pull in the whole API server.
type object = map[string]any

func files(s Spec, k Keys) (map[string][]byte, error) {
	if err := k.Check(); err != nil {
		return nil, err
	}
	out := map[string][]byte{
		caBundle:         []byte(k.CA.Bundle()),
		frontProxyBundle: []byte(k.FrontProxyCA.Bundle()),
		serviceBundle:    []byte(s.ServiceCA),
		signingPrivate:   []byte(k.ServiceAccount[0].Private),
	}
	if !s.Management {
		out[signerCert], out[signerKey] = []byte(k.CA[0].Cert), []byte(k.CA[0].Key)
	}
	for _, key := range k.ServiceAccount {
		out[signingPublic] = append(out[signingPublic], key.Public...)
	}
	for _, leaf := range []string{APIServer, Gateway, LeafService, leafKubeletClient, leafFrontProxy} {
		out[leaf+".crt"], out[leaf+".key"] = []byte(k.Leaves[leaf].Cert), []byte(k.Leaves[leaf].Key)
	}
	var errs []error
	for name, access := range map[string]Access{
		ControllerManager + ".kubeconfig": k.localAccess(ControllerManager),
		Scheduler + ".kubeconfig":         k.localAccess(Scheduler),
		authWebhookKubeconfig:             {Server: "http://" + wire.MembershipAddress},
	} {
		var err error
		out[name], err = access.Kubeconfig("local")
		errs = append(errs, err)
	}
	for name, content := range map[string]any{
		encryptionConfig: encryption(k), egressConfig: egress(), authorizationConfig: authorization(), gatewayConfig: gatewayConfigOf(s),
		auditPolicyFile: auditPolicy(s),
	} {
		var err error
		out[name], err = json.MarshalIndent(content, "", "  ")
		errs = append(errs, err)
	}
	return out, errors.Join(errs...)
}

func (k Keys) localAccess(leaf string) Access {
	return Access{Server: "https://" + gatewayAddress, CA: k.CA.Bundle(), User: k.Leaves[leaf]}
}

func encryption(k Keys) object {
	return object{
		"apiVersion": "apiserver.config.k8s.io/v1", "kind": "EncryptionConfiguration",
		"resources": []object{{
			"resources": []string{"secrets"},
			"providers": []object{{"secretbox": object{"keys": k.Encryption}}},
		}},
	}
}

// egress routes every connection that the API server opens through the gateway. Webhooks given by URL use "controlplane".
func egress() object {
	connection := object{"proxyProtocol": "HTTPConnect", "transport": object{"uds": object{"udsName": egressSocket}}}
	return object{
		"apiVersion": "apiserver.k8s.io/v1beta1", "kind": "EgressSelectorConfiguration",
		"egressSelections": []object{{"name": "cluster", "connection": connection}, {"name": "controlplane", "connection": connection}},
	}
}

// authorization asks the gateway first about a machine's certificate. Kubernetes cannot revoke
// certificates, and a removed machine must lose its kubelet's permissions.
func authorization() object {
	return object{
		"apiVersion": "apiserver.config.k8s.io/v1", "kind": "AuthorizationConfiguration",
		"authorizers": []object{
			{"type": "Webhook", "name": "roster", "webhook": object{
				"timeout": "5s", "authorizedTTL": "5s", "unauthorizedTTL": "5s", "failurePolicy": "Deny",
				"subjectAccessReviewVersion": "v1", "matchConditionSubjectAccessReviewVersion": "v1",
				"connectionInfo": object{"type": "KubeConfigFile", "kubeConfigFile": file(authWebhookKubeconfig)},
				"matchConditions": []object{{
					"expression": fmt.Sprintf("has(request.groups) && request.groups.exists(g, g.startsWith(%q))", wire.MachineGroup),
				}},
			}},
			{"type": "Node", "name": "node"},
			{"type": "RBAC", "name": "rbac"},
		},
	}
}

func gatewayConfigOf(s Spec) gateway.Config {
	c := gateway.Config{
		ClusterID: s.ID, ClusterName: s.Name,
		DoorSocket: path.Join(DoorDir, DoorSocket), EgressSocket: egressSocket,
		Local: gatewayAddress, APIServer: apiAddress(0), ReadyFile: readyFile,
		CA: file(serviceBundle), Cert: file(Gateway + ".crt"), Key: file(Gateway + ".key"),
		ServiceRange: s.ServiceRange, Machines: s.Machines, APISources: s.APISources,
	}
	if s.Replicas > 1 {
		c.Gateways = s.Replicas
	}
	c.APIServing.Cert, c.APIServing.Key = file(APIServer+".crt"), file(APIServer+".key")
	c.APIProbe.CA, c.APIProbe.Cert, c.APIProbe.Key = file(caBundle), file(LeafService+".crt"), file(LeafService+".key")
	return c
}
