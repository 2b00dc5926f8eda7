//go:build linux

package console

import (
	"net/http"

	authorizationv1 "k8s.io/api/authorization/v1"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/wire/userapi"
)

// A right is something that a person may do in a project. Routes need them, and pages offer only what the person has.
type right string

// The two that need no project.
const (
	anyone   right = "anyone"
	signedIn right = "signed in"
)

const (
	mayList      right = "list clusters"
	mayView      right = "see clusters"
	mayCreate    right = "create clusters"
	mayChange    right = "change clusters"
	mayDelete    right = "delete clusters"
	mayOperate   right = "operate clusters"
	mayJoin      right = "join machines"
	mayReadLogs  right = "read logs"
	mayBalancers right = "see load balancers"
	mayPools     right = "see pools"
	mayBackups   right = "see backups"
	mayBackUp    right = "make backups"
	mayDiscard   right = "delete backups"
	mayConnect   right = "connect to clusters"
	mayAdminFile right = "read admin kubeconfigs"
)

// request is what the management API must allow. It is zero for a right that does not exist.
func (r right) request(cluster string) authorizationv1.ResourceAttributes {
	ours := func(verb, resource, name string) authorizationv1.ResourceAttributes {
		return authorizationv1.ResourceAttributes{Verb: verb, Group: v1.GroupVersion.Group, Resource: resource, Name: name}
	}
	switch r {
	case mayList:
		return ours("list", "clusters", "")
	case mayView:
		return ours("get", "clusters", cluster)
	case mayCreate:
		return ours("create", "clusters", "")
	case mayChange:
		return ours("patch", "clusters", cluster)
	case mayDelete:
		return ours("delete", "clusters", cluster)
	case mayOperate:
		return ours("create", "clusters/operations", cluster)
	case mayJoin:
		return ours("create", "clusters/tokens", cluster)
	case mayReadLogs:
		return ours("get", "clusters/logs", cluster)
	case mayBalancers:
		return ours("list", "clusters/loadbalancers", "")
	case mayPools:
		return ours("list", "projects/pools", "")
	case mayBackups:
		return ours("list", "backups", "")
	case mayBackUp:
		return ours("create", "backups", "")
	case mayDiscard:
		return ours("delete", "backups", "")
	case mayConnect:
		return ours("get", "clusters/contents", cluster)
	case mayAdminFile:
		return authorizationv1.ResourceAttributes{Verb: "get", Resource: "secrets", Name: cluster + "-kubeconfig"}
	}
	return authorizationv1.ResourceAttributes{}
}

type route struct {
	pattern string
	needs   right
	serve   func(*visit) error
}

func routes() []route {
	const (
		project = "/projects/{project}"
		cluster = project + "/clusters/{cluster}"
	)
	return []route{
		{"/", anyone, func(*visit) error { return refuse(http.StatusNotFound, "There is no such page.") }},
		{"GET /static/{file}", anyone, (*visit).static},
		{"GET /sign-in", anyone, (*visit).signInPage},
		{"POST /sign-in", anyone, (*visit).signIn},
		{"GET /sign-in/provider", anyone, (*visit).toProvider},
		{"GET " + userapi.ConsoleRedirect, anyone, (*visit).fromProvider},
		{"POST /sign-out", signedIn, (*visit).signOut},
		{"GET /{$}", signedIn, (*visit).home},

		{"GET " + project + "/clusters", mayList, (*visit).clusters},
		{"GET " + project + "/new-cluster", mayCreate, (*visit).createPage},
		{"POST " + project + "/new-cluster", mayCreate, (*visit).create},
		{"GET " + project + "/load-balancers", mayBalancers, (*visit).balancers},
		{"GET " + project + "/pools", mayPools, (*visit).pools},
		{"GET " + project + "/operations", mayList, (*visit).operations},
		{"GET " + project + "/backups", mayBackups, (*visit).backups},
		{"GET " + project + "/backups/{backup}/delete", mayDiscard, (*visit).discardPage},
		{"POST " + project + "/backups/{backup}/delete", mayDiscard, (*visit).discard},

		{"GET " + cluster, mayView, (*visit).overview},
		{"GET " + cluster + "/nodes", mayView, (*visit).nodes},
		{"POST " + cluster + "/scale", mayChange, (*visit).scale},
		{"POST " + cluster + "/join", mayJoin, (*visit).join},
		{"GET " + cluster + "/logs", mayReadLogs, (*visit).logs},
		{"GET " + cluster + "/backups", mayBackups, (*visit).backups},
		{"POST " + cluster + "/backups", mayBackUp, (*visit).backUp},
		{"GET " + cluster + "/connect", mayView, (*visit).connect},
		{"POST " + cluster + "/kubeconfig", mayConnect, (*visit).kubeconfig},
		{"POST " + cluster + "/admin-kubeconfig", mayAdminFile, (*visit).adminKubeconfig},
		{"GET " + cluster + "/operations", mayView, (*visit).operations},
		{"GET " + cluster + "/operations/{operation}", mayOperate, (*visit).planPage},
		{"POST " + cluster + "/operations/{operation}", mayOperate, (*visit).operate},
		{"POST " + cluster + "/protection", mayChange, (*visit).protect},
		{"GET " + cluster + "/delete", mayDelete, (*visit).deletePage},
		{"POST " + cluster + "/delete", mayDelete, (*visit).deleteCluster},
	}
}

// Routes lists the pattern of every route.
func Routes() (patterns []string) {
	for _, r := range routes() {
		patterns = append(patterns, r.pattern)
	}
	return patterns
}
