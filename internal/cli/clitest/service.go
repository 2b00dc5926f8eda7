//go:build linux

package clitest

import (
	"cmp"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"maps"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	jsonpatch "github.com/evanphx/json-patch/v5"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/apimachinery/pkg/util/managedfields/managedfieldstest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/base/pki"
	"github.com/wetdock/wetdock/internal/base/randomid"
	"github.com/wetdock/wetdock/internal/wire"
)

// FakeService serves a management API and an endpoint on one port, and routes by TLS server name.
// It has no discovery and no controllers, so a test must act as the controllers.
// Deletion only marks an object, as if it had a finalizer.
type FakeService struct {
	*httptest.Server
	Endpoint     *http.ServeMux
	ClientConfig []byte

	mu      sync.Mutex
	objects map[string]*unstructured.Unstructured // by RESOURCE/NAMESPACE/NAME
	events  []fakeEvent
	changed chan struct{} // closed and replaced on each event
	writes  []string      // what clients have changed, as "METHOD RESOURCE/NAMESPACE/NAME"
	Refusal error         // the answer to every write, if set
	Down    bool
}

type fakeEvent struct {
	Type   string                     `json:"type"`
	Object *unstructured.Unstructured `json:"object"`
	key    string
}

// Must returns v, or panics on an error.
func Must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// NewFakeService starts a service that stops when the test ends.
func NewFakeService(t *testing.T) *FakeService {
	s := &FakeService{Endpoint: http.NewServeMux(), objects: map[string]*unstructured.Unstructured{}, changed: make(chan struct{})}
	api := http.NewServeMux()
	for _, prefix := range []string{"/api/v1", "/apis/wetdock.io/v1"} {
		api.HandleFunc("GET "+prefix+"/{resource}", s.list)
		api.HandleFunc("GET "+prefix+"/namespaces/{project}/{resource}", s.list)
		api.HandleFunc("POST "+prefix+"/namespaces/{project}/{resource}", s.object)
		api.HandleFunc(prefix+"/namespaces/{project}/{resource}/{name}", s.object)
	}
	s.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		down := s.Down
		s.mu.Unlock()
		w.Header().Set("Content-Type", "application/json")
		switch {
		case down:
			refuse(w, apierrors.NewServiceUnavailable("restarting"))
		case r.TLS.ServerName == wire.ServiceName:
			s.Endpoint.ServeHTTP(w, r)
		default:
			api.ServeHTTP(w, r)
		}
	}))
	name := wire.DoorAPI.Name(randomid.New(), wire.Domain)
	now := time.Now()
	ca := Must(pki.NewAuthority("test", now))
	operator := Must(ca.Issue(pki.Client("operator"), now))
	s.Config.ErrorLog = log.New(io.Discard, "", 0)
	s.EnableHTTP2 = true
	s.TLS = &tls.Config{
		Certificates: []tls.Certificate{Must(Must(ca.Issue(pki.Server("test", name, wire.ServiceName), now)).TLS())},
		ClientAuth:   tls.RequireAndVerifyClientCert, ClientCAs: pki.Pool(ca.Bundle()),
	}
	s.StartTLS()
	t.Cleanup(s.Close)
	s.ClientConfig = KubeconfigOf("wetdock",
		&clientcmdapi.Cluster{Server: s.URL, TLSServerName: name, CertificateAuthorityData: []byte(ca.Bundle())},
		&clientcmdapi.AuthInfo{ClientCertificateData: []byte(operator.Cert), ClientKeyData: []byte(operator.Key)})
	return s
}

// KubeconfigOf returns a kubeconfig with one context.
func KubeconfigOf(name string, cluster *clientcmdapi.Cluster, user *clientcmdapi.AuthInfo) []byte {
	return Must(clientcmd.Write(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{name: cluster},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: user},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name}},
		CurrentContext: name,
	}))
}

func refuse(w http.ResponseWriter, err error) {
	status := err.(apierrors.APIStatus).Status()
	status.APIVersion = "v1"
	status.Kind = "Status"
	w.WriteHeader(int(status.Code))
	_ = json.NewEncoder(w).Encode(status)
}

// KindOf returns the kind of a resource that the fake serves.
func KindOf(resource string) schema.GroupVersionKind {
	return map[string]schema.GroupVersionKind{
		"clusters": v1.GroupVersion.WithKind("Cluster"),
		"machines": v1.GroupVersion.WithKind("Machine"),
		"volumes":  v1.GroupVersion.WithKind("Volume"),
		"secrets":  {Version: "v1", Kind: "Secret"},
	}[resource]
}

func (s *FakeService) object(w http.ResponseWriter, r *http.Request) {
	body := Must(io.ReadAll(r.Body))
	s.mu.Lock()
	defer s.mu.Unlock()
	next := &unstructured.Unstructured{}
	resource := schema.GroupResource{Resource: r.PathValue("resource")}
	_ = json.Unmarshal(body, &next.Object)
	name := cmp.Or(r.PathValue("name"), next.GetName())
	key := resource.Resource + "/" + r.PathValue("project") + "/" + name
	old := s.objects[key]
	manager := r.URL.Query().Get("fieldManager")
	live := &unstructured.Unstructured{}
	live.SetGroupVersionKind(KindOf(resource.Resource))
	if old != nil {
		live = old.DeepCopy()
	}
	managed := managedfieldstest.NewFakeFieldManager(managedfields.NewDeducedTypeConverter(), live.GroupVersionKind())
	applies := r.Header.Get("Content-Type") == string(types.ApplyYAMLPatchType)
	switch {
	case r.Method != http.MethodGet && s.Refusal != nil:
		refuse(w, s.Refusal)
		return
	case r.Method == http.MethodPost && old != nil:
		refuse(w, apierrors.NewAlreadyExists(resource, name))
		return
	case applies:
		next = Must(managed.Apply(live.DeepCopy(), next, manager, true)).(*unstructured.Unstructured)
	case r.Method == http.MethodPost:
		next.SetGeneration(1)
	case old == nil:
		refuse(w, apierrors.NewNotFound(resource, name))
		return
	case r.Method == http.MethodGet:
		next = old
	case r.Method == http.MethodDelete:
		next = old.DeepCopy()
		next.SetDeletionTimestamp(new(metav1.Now()))
	case r.Method == http.MethodPatch:
		next.Object = nil
		_ = next.UnmarshalJSON(Must(jsonpatch.MergePatch(Must(old.MarshalJSON()), body)))
	}
	if manager != "" && !applies {
		next = managed.UpdateNoErrors(live.DeepCopy(), next, manager).(*unstructured.Unstructured)
	}
	if r.Method == http.MethodPatch && (old == nil || fmt.Sprint(live.Object["spec"]) != fmt.Sprint(next.Object["spec"])) {
		next.SetGeneration(live.GetGeneration() + 1)
	}
	idle := applies && fmt.Sprint(live.Object) == fmt.Sprint(next.Object)
	if r.Method != http.MethodGet && !r.URL.Query().Has("dryRun") && !idle {
		s.writes = append(s.writes, r.Method+" "+key)
		s.record("MODIFIED", key, next)
	}
	_ = json.NewEncoder(w).Encode(next)
}

func (s *FakeService) record(event, key string, o *unstructured.Unstructured) {
	resource, _, _ := strings.Cut(key, "/")
	o.SetGroupVersionKind(KindOf(resource))
	o.SetUID(cmp.Or(o.GetUID(), types.UID(randomid.New())))
	o.SetResourceVersion(strconv.Itoa(len(s.events) + 1))
	s.objects[key] = o
	if event == "DELETED" {
		delete(s.objects, key)
	}
	s.events = append(s.events, fakeEvent{event, o, key})
	close(s.changed)
	s.changed = make(chan struct{})
}

func (s *FakeService) list(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	selected := func(key string, o *unstructured.Unstructured) bool {
		return strings.HasPrefix(key, path.Join(r.PathValue("resource"), r.PathValue("project"))+"/") &&
			Must(labels.Parse(query.Get("labelSelector"))).Matches(labels.Set(o.GetLabels())) &&
			Must(fields.ParseSelector(query.Get("fieldSelector"))).Matches(fields.Set{"metadata.name": o.GetName()})
	}
	if !query.Has("watch") {
		s.mu.Lock()
		defer s.mu.Unlock()
		list := &unstructured.UnstructuredList{}
		kind := KindOf(r.PathValue("resource"))
		list.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
		list.SetResourceVersion(strconv.Itoa(len(s.events)))
		for _, key := range slices.Sorted(maps.Keys(s.objects)) {
			if selected(key, s.objects[key]) {
				list.Items = append(list.Items, *s.objects[key])
			}
		}
		_ = json.NewEncoder(w).Encode(list)
		return
	}
	for sent := Must(strconv.Atoi(query.Get("resourceVersion"))); r.Context().Err() == nil; {
		s.mu.Lock()
		events := s.events[sent:]
		changed := s.changed
		s.mu.Unlock()
		for _, event := range events {
			sent++
			if selected(event.key, event.Object) {
				_ = json.NewEncoder(w).Encode(event)
			}
		}
		w.(http.Flusher).Flush()
		select {
		case <-changed:
		case <-r.Context().Done():
		}
	}
}

// Put stores an object as a controller would.
func (s *FakeService) Put(resource string, object metav1.Object) {
	object.SetNamespace(cmp.Or(object.GetNamespace(), v1.DefaultProject))
	o := &unstructured.Unstructured{}
	o.Object = Must(runtime.DefaultUnstructuredConverter.ToUnstructured(object))
	s.Locked(func() { s.record("MODIFIED", resource+"/"+o.GetNamespace()+"/"+o.GetName(), o) })
}

// Drop finishes the deletion of an object.
func (s *FakeService) Drop(key string) {
	s.Locked(func() { s.record("DELETED", key, s.objects[key].DeepCopy()) })
}

// Locked runs do with the service's lock held.
func (s *FakeService) Locked(do func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	do()
}

// Stored returns a copy of the object at key, which is RESOURCE/NAMESPACE/NAME.
func Stored[T any](s *FakeService, key string) (object *T) {
	s.Locked(func() { _ = json.Unmarshal(Must(json.Marshal(s.objects[key])), &object) })
	return object
}
