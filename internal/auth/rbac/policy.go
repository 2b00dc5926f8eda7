// Package rbac holds the management API's roles and admission policies, as objects.
package rbac

import (
	"embed"
	"strconv"
	"strings"
	"text/template"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	"github.com/wetdock/wetdock/internal/installation"
	"github.com/wetdock/wetdock/internal/wire"
	"github.com/wetdock/wetdock/internal/wire/users"
)

// DeletionGuards are the ValidatingAdmissionPolicyBindings that protect the service's objects from
// deletion. Uninstalling deletes them first, once no Cluster is left.
var DeletionGuards = []string{"wetdock-records", "wetdock-project-deletion"}

// ServiceAccount is the service's user name in a host cluster.
const ServiceAccount = "system:serviceaccount:" + installation.Namespace + ":" + installation.ServiceAccount

// files are templates. guards.yaml protects objects from deletion, isolation.yaml restricts a project's members to
// what they were granted, and host.yaml separates wetdock from the rest of a host cluster.
//
//go:embed *.yaml
var files embed.FS

// templateData is the input of the templates.
type templateData struct {
	Hosted bool
	// Service is a list, in CEL, of the service's user names.
	Service string
}

// Embedded returns the objects of a single host's management API. The isolation policies come before the roles that they restrict.
func Embedded() []*unstructured.Unstructured {
	all := render(templateData{Service: celList(wire.ServiceUser)}, "guards.yaml", "isolation.yaml")
	return append(all, convert(userRoles())...)
}

// Installation returns the objects of a host cluster, with the rights that the service needs for projects and
// users. outside is the user name of a service that runs outside the cluster, or empty.
func Installation(outside string) []*unstructured.Unstructured {
	service := celList(ServiceAccount)
	if outside != "" {
		service = celList(ServiceAccount, outside)
	}
	all := render(templateData{Hosted: true, Service: service}, "guards.yaml", "isolation.yaml", "host.yaml")
	return append(all, convert(append(userRoles(), hostRoles()...))...)
}

func userRoles() (all []runtime.Object) {
	for _, role := range users.Roles {
		all = append(all, clusterRole(role.ClusterRole(), Rules(role)))
	}
	return all
}

func celList(names ...string) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = strconv.QuoteToASCII(name)
	}
	return "[" + strings.Join(quoted, ", ") + "]"
}

func render(s templateData, names ...string) (all []*unstructured.Unstructured) {
	for _, name := range names {
		var text strings.Builder
		must(template.Must(template.ParseFS(files, name)).Execute(&text, s))
		for document := range strings.SplitSeq(text.String(), "\n---\n") {
			o := &unstructured.Unstructured{}
			must(yaml.Unmarshal([]byte(document), o))
			all = append(all, o)
		}
	}
	return all
}

func convert(objects []runtime.Object) (all []*unstructured.Unstructured) {
	for _, o := range objects {
		fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(o)
		must(err)
		all = append(all, &unstructured.Unstructured{Object: fields})
	}
	return all
}

// must panics on a mistake in this package's own files.
func must(err error) {
	if err != nil {
		panic(err)
	}
}
