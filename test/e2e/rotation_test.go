//go:build e2e && linux

package e2e

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/plane"
	"github.com/wetdock/wetdock/test/rig"
)

// legacyToken creates the Secret "legacy" if it is missing, and returns the token in it.
func (c *cluster) legacyToken(t testing.TB) string {
	t.Helper()
	c.apply(t, `{apiVersion: v1, kind: Secret, type: kubernetes.io/service-account-token, metadata: {name: legacy, annotations: {kubernetes.io/service-account.name: default}}}`)
	const path = "jsonpath={.data.token}"
	token, err := base64.StdEncoding.DecodeString(c.kubectl.Run(t, "wait", "secret/legacy", "--for="+path, "-o", path))
	must(t, err)
	return string(token)
}

func (c *cluster) keys(t testing.TB) (k plane.Keys) {
	t.Helper()
	name := "keys-" + c.status(t, c.name).Status.ID
	text, err := base64.StdEncoding.DecodeString(c.management.Run(t, "get", "secret", name, "-n", v1.SystemNamespace, "-o",
		`jsonpath={.data.keys\.json}`))
	must(t, err)
	must(t, json.Unmarshal(text, &k))
	return k
}

// withToken is kubectl as a pod has it: with a token, and the CA that it read at its start.
func (c *cluster) withToken(t testing.TB, token, ca string) rig.Tool {
	t.Helper()
	config, err := clientcmd.Load([]byte(c.Wetdock.Run(t, "cluster", "kubeconfig", c.name)))
	must(t, err)
	config.AuthInfos[config.CurrentContext] = &clientcmdapi.AuthInfo{Token: token}
	config.Clusters[config.CurrentContext].CertificateAuthorityData = []byte(ca)
	text, err := clientcmd.Write(*config)
	must(t, err)
	return c.KubectlWith(t, string(text))
}

// assertRotation runs a rotation, and checks that every old credential and key is gone afterwards.
func (c *cluster) assertRotation(t *testing.T, rotate func()) {
	t.Helper()
	c.apply(t, `{apiVersion: v1, kind: Secret, metadata: {name: kept}, immutable: true, stringData: {word: unchanged}}`)
	old, admin := c.keys(t), c.kubectl
	users := map[string]rig.Tool{
		"the admin":      admin,
		"a token":        c.withToken(t, admin.Run(t, "create", "token", "default"), old.CA.Bundle()),
		"a legacy token": c.withToken(t, c.legacyToken(t), old.CA.Bundle()),
	}
	for _, user := range users {
		user.Run(t, "get", "--raw=/api")
	}
	rotate()

	for name, user := range users {
		if err := failed(user.Try("get", "--raw=/api"), "logged in"); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
	c.kubectl = c.Cluster(t, c.name).With("--namespace", c.namespace)
	c.withToken(t, c.legacyToken(t), old.CA.Bundle()).Run(t, "get", "--raw=/api")
	assertEqual(t, "a Secret", c.field(t, "secret/kept", ".data.word"), base64.StdEncoding.EncodeToString([]byte("unchanged")))

	now := c.keys(t)
	assertEqual(t, "the numbers of keys", []int{len(now.CA), len(now.FrontProxyCA), len(now.ServiceAccount), len(now.Encryption)},
		[]int{1, 1, 1, 1})
	assertEqual(t, "the number of new CAs", strings.Count(now.CA[0].CrossCerts, "BEGIN"), 1)
	announced := c.kubectl.Run(t, "get", "configmap/extension-apiserver-authentication", "-n", "kube-system", "-o",
		"jsonpath={.data.client-ca-file}{.data.requestheader-client-ca-file}")
	assertEqual(t, "what aggregated API servers trust", announced+"\n", now.CA.Bundle()+now.FrontProxyCA.Bundle())
	database, err := os.ReadFile(filepath.Join(c.planeDir(t), "data/etcd/member/snap/db"))
	must(t, err)
	under := func(k plane.Keys) bool { return bytes.Contains(database, []byte("secretbox:v1:"+k.Encryption[0].Name)) }
	if under(old) || !under(now) {
		t.Errorf("etcd holds something under the old key: %t; under the new: %t", under(old), under(now))
	}
}

func TestRotation(t *testing.T) {
	longTest(t, "test-certificates")
	h := sharedHost(t)
	management := h.Management(t)
	t.Cleanup(func() { management.Run(t, "delete", "removals", "--all") }) // The computer is gone before it can act on its Removal.
	h.deleteAfter(t, "keys")
	c := h.applyCluster(t, "keys", "{nodes: 1}")
	h.loadBusybox(t, "keys")
	away := h.newOffice(t, 7).newComputer(t, "away", "192.168.1.10")
	away.launch(t, "exec "+computerWetdock+" node join "+h.Wetdock.Run(t, "node", "token", "keys")+" --foreground")
	eventually(t, func() error { return c.kubectl.Try("get", "node", "away").Err })
	c.startPods(t, pod("web", "keys-1", helloImage), pod("near", "keys-1", busyboxImage), pod("far", "away", busyboxImage))
	url, ca, containers := c.exposeWeb(t, "web"), c.keys(t).CA.Bundle(), c.containers(t)
	requests := map[string]func() error{
		"the API":           func() error { return c.asAdmin("get", "--raw=/api") },
		"the load balancer": func() error { return get(h.net, url, "Hello from web") },
	}
	eventually(t, func() error { return c.kubectl.Try("top", "node", "keys-1").Err })
	away.launch(t, "exec sleep infinity")
	c.management.Run(t, "wait", "machine/keys.away", "--for=condition=TunnelConnected=false", "--timeout=90s")
	// A webhook that is down must not keep the Secrets under the old key.
	c.apply(t, `{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: down}, webhooks: [{
name: down.example.test, admissionReviewVersions: [v1], sideEffects: None, clientConfig: {service: {namespace: default, name: none}},
matchConditions: [{name: kept, expression: "request.name == 'kept'"}], rules: [{apiGroups: [""], apiVersions: [v1], resources: [secrets], operations: [UPDATE]}]}]}`)

	c.assertRotation(t, func() {
		stop := keepRequesting(t, requests)
		defer stop()
		done := make(chan rig.Result)
		go func() { done <- h.Wetdock.Try("cluster", "rotate", "keys") }()
		c.awaitCondition(t, "Settled=false")
		assertFails(t, h.Wetdock.Try("cluster", "rotate", "keys"), "busy with another operation")
		r := <-done
		must(t, r.Err)
		assertMatches(t, r.Stderr, "trust", "switch", "rewrite", "nodes", "retire", "catching up on their return: away")
		t.Log(r.Stderr)
	})
	h.Kubectl.Run(t, "--context=wetdock-keys", "get", "nodes")

	// usesItsToken trusts only the old CA, like a process that started before the rotation.
	usesItsToken := func(pod string) error {
		r := c.exec(pod, "cat /var/run/secrets/kubernetes.io/serviceaccount/token")
		if r.Err != nil {
			return r.Err
		}
		return c.withToken(t, r.Stdout, ca).Try("get", "--raw=/api").Err
	}
	must(t, usesItsToken("near"))
	away.launch(t, "exec "+computerWetdock+" agent")
	eventually(t, func() error { return usesItsToken("far") })
	h.awaitReady(t, "keys")
	assertEqual(t, "containers", c.containers(t), containers)
	c.exposeWeb(t, "later")
	eventually(t, func() error { return c.exec("near", "nslookup later.default.svc.cluster.local").Err })
	eventually(t, func() error { return c.kubectl.Try("top", "node", "keys-1").Err })
	must(t, hasCondition(c.status(t, "keys").Status.Conditions, v1.ConditionSettled, metav1.ConditionTrue))
	assertEqual(t, "the outcome of the operation", c.status(t, "keys").Status.Operations[0].Outcome, v1.OutcomeSucceeded)
}
