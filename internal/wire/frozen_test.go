package wire_test

import (
	"encoding/json"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/wetdock/wetdock/internal/wire"
	"github.com/wetdock/wetdock/internal/wire/agentapi"
	"github.com/wetdock/wetdock/internal/wire/rpc"
	"github.com/wetdock/wetdock/internal/wire/userapi"
)

// Agents of the first release send and read these. Add samples; never change one.
func TestFirstMessagesKeepEveryField(t *testing.T) {
	const file = `{"name":"kubelet","sha256":"ab","size":7}`
	for sample, message := range map[string]any{
		`{"name":"n2","architecture":"arm64","publicKey":"K"}`:                                                 &agentapi.JoinRequest{},
		`{"clusterName":"dev","now":"2026-01-01T00:00:00Z","ranges":["10.244.0.0/16"],"files":[` + file + `]}`: &agentapi.Offer{},
		`{"certificate":"C","serviceCA":"A"}`:                                                                  &agentapi.Admission{},
		`{"machine":"a","kubeletClient":"b","kubeletServer":"c","kubeProxy":"d"}`:                              &agentapi.Credentials{},
		`{"version":"v0.1.0","generation":3,"endpoints":["192.0.2.1"],"paths":{"n1":"relay"},
		  "images":["ab"],"imageErrors":{"cd":"full"},"problem":"p"}`: &agentapi.Report{},
		`{"revision":"r","generation":3,"clusterName":"dev","nodeName":"n2","local":true,"version":"1.34.3",
		  "clusterCA":"A","serviceCA":"B","files":[` + file + `],"address":"10.208.4.3","podRange":"10.244.1.0/24",
		  "nodeRange":"10.208.4.0/22","clusterPodRange":"10.244.0.0/16","serviceRange":"10.96.0.0/16","dns":"10.96.0.10",
		  "cni":true,"relayOnly":true,"featureGates":{"G":false},"milliCPU":500,"memoryBytes":1024,
		  "peers":[{"id":"machineaaa","name":"n1","address":"10.208.4.2","podRange":"10.244.0.0/24","local":true,"endpoints":["192.0.2.2"]}],
		  "registries":[{"host":"r.example","mirrors":["http://m.example"],"plainHTTP":true,"ca":"C","username":"u","password":"p"}],
		  "proxy":"http://p.example","noProxy":[".example"],"images":[{"sha256":"ab","serial":1}]}`: &agentapi.MachineConfig{},
		`{"ready":true,"message":"m"}`:                                  &agentapi.Readiness{},
		`{"path":"/v"}`:                                                 &agentapi.Volume{},
		`{"status":410,"message":"m"}`:                                  &rpc.Error{},
		`{"id":"serviceaaa","version":"v0.1.0"}`:                        &userapi.ServiceInfo{},
		`{"progress":"p","warning":"w","version":"1.34.3","error":"e"}`: &userapi.CheckEvent{},
		`{"ttl":3600000000000,"cloudInit":true}`:                        &userapi.TokenRequest{},
		`{"items":[{"id":"i","expires":"2026-01-01T00:00:00Z","token":"t","cloudInit":"c","warnings":["w"]}]}`: &userapi.TokenList{},
	} {
		var want, got any
		if err := json.Unmarshal([]byte(sample), message); err != nil {
			t.Errorf("%T: %v", message, err)
		}
		again, _ := json.Marshal(message)
		if json.Unmarshal([]byte(sample), &want) != nil || json.Unmarshal(again, &got) != nil {
			t.Fatalf("%T is not JSON", message)
		}
		dropNewFields(got, want)
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%T (-frozen +now):\n%s", message, diff)
		}
	}
}

// dropNewFields removes the fields that were added after the sample was frozen.
func dropNewFields(now, frozen any) {
	switch now := now.(type) {
	case map[string]any:
		old, _ := frozen.(map[string]any)
		for key := range now {
			if old[key] == nil {
				delete(now, key)
			}
			dropNewFields(now[key], old[key])
		}
	case []any:
		old, _ := frozen.([]any)
		for i := range min(len(now), len(old)) {
			dropNewFields(now[i], old[i])
		}
	}
}

func TestFirstRoutesAndNamesStay(t *testing.T) {
	for _, c := range [][2]string{
		{agentapi.RouteOffer, "POST /v1/join/offer"},
		{agentapi.RouteJoin, "POST /v1/join"},
		{agentapi.RouteBinary, "GET /v1/programs/{sha256}/{name}"},
		{agentapi.RouteConfig, "GET /v1/machine/config"},
		{agentapi.RouteReport, "PUT /v1/machine/report"},
		{agentapi.RouteReadiness, "GET /v1/machine/readiness"},
		{agentapi.RouteCertificates, "POST /v1/machine/certificates"},
		{agentapi.RouteImage, "GET /v1/machine/images/{sha256}"},
		{agentapi.RouteLeave, "DELETE /v1/machine"},
		{agentapi.RouteWipeStarted, "PUT /v1/machine/removal"},
		{agentapi.RouteWipeDone, "DELETE /v1/machine/removal"},
		{agentapi.RouteAgentLogs, "GET /v1/logs"},
		{agentapi.RouteAgentMetrics, "GET /v1/metrics"},
		{agentapi.RouteCreateVolume, "PUT /v1/volumes/{name}"},
		{agentapi.RouteRemoveVolume, "DELETE /v1/volumes/{name}"},
		{wire.ServiceName, "service.wetdock.internal"},
		{wire.DoorTunnel.Name("clusteraaa", wire.Domain), "tunnel-clusteraaa.wetdock.internal"},
		{wire.NodeAPI.String(), "198.19.255.1:6443"},
	} {
		if c[0] != c[1] {
			t.Errorf("older agents know %q, not %q", c[1], c[0])
		}
	}
}
