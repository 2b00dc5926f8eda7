//go:build linux

package console

import (
	"net/http"

	authorizationv1 "k8s.io/api/authorization/v1"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/wire/userapi"
)

// A right is something that a user may do in a project. Routes require rights, and pages offer only what the user may do.
type right string

// These two rights need no project.
const (
	anyone   right = "anyone"
	signedIn right = "signed in"
)

const (
	mayList                right = "list clusters"
	mayView                right = "see clusters"
	mayCreate              right = "create clusters"
	mayChange              right = "change clusters"
	mayDelete              right = "delete clusters"
	mayOperate             right = "operate clusters"
	mayJoin                right = "join machines"
	mayReadLogs            right = "read logs"
	mayBalancers           right = "see load balancers"
	mayPools               right = "see pools"
	mayBackups             right = "see backups"
	mayBackUp              right = "make backups"
	mayDeleteBackup        right = "delete backups"
	mayConnect             right = "connect to clusters"
	mayReadAdminKubeconfig right = "read admin kubeconfigs"
)

// attributes returns the request that the management API must allow. It is zero for an unknown right.
func (r right) attributes(cluster string) authorizationv1.ResourceAttributes {
	attrs := func(verb, resource, name string) authorizationv1.ResourceAttributes {
		return authorizationv1.ResourceAttributes{Verb: verb, Group: v1.GroupVersion.Group, Resource: resource, Name: name}
	}
	switch r {
	case mayList:
		return attrs("list", "clusters", "")
	case mayView:
		return attrs("get", "clusters", cluster)
	case mayCreate:
		return attrs("create", "clusters", "")
	case mayChange:
		return attrs("patch", "clusters", cluster)
	case mayDelete:
		return attrs("delete", "clusters", cluster)
	case mayOperate:
		return attrs("create", "clusters/operations", cluster)
	case mayJoin:
		return attrs("create", "clusters/tokens", cluster)
	case mayReadLogs:
		return attrs("get", "clusters/logs", cluster)
	case mayBalancers:
		return attrs("list", "clusters/loadbalancers", "")
	case mayPools:
		return attrs("list", "projects/pools", "")
	case mayBackups:
		return attrs("list", "backups", "")
	case mayBackUp:
		return attrs("create", "backups", "")
	case mayDeleteBackup:
		return attrs("delete", "backups", "")
	case mayConnect:
		return attrs("get", "clusters/contents", cluster)
	case mayReadAdminKubeconfig:
		return authorizationv1.ResourceAttributes{Verb: "get", Resource: "secrets", Name: cluster + "-kubeconfig"}
	}
	return authorizationv1.ResourceAttributes{}
}

type route struct {
	pattern string
	needs   right
	serve   func(*pageView) error
}

func routes() []route {
	const (
		project = "/projects/{project}"
		cluster = project + "/clusters/{cluster}"
	)
	return []route{
		{"/", anyone, func(*pageView) error { return refuse(http.StatusNotFound, "There is no such page.") }},
		{"GET /static/{file}", anyone, (*pageView).static},
		{"GET /sign-in", anyone, (*pageView).signInPage},
		{"POST /sign-in", anyone, (*pageView).signIn},
		{"GET /sign-in/provider", anyone, (*pageView).toProvider},
		{"GET " + userapi.ConsoleRedirect, anyone, (*pageView).fromProvider},
		{"POST /sign-out", signedIn, (*pageView).signOut},
		{"GET /{$}", signedIn, (*pageView).home},

		{"GET " + project + "/clusters", mayList, (*pageView).clusters},
		{"GET " + project + "/new-cluster", mayCreate, (*pageView).createPage},
		{"POST " + project + "/new-cluster", mayCreate, (*pageView).create},
		{"GET " + project + "/load-balancers", mayBalancers, (*pageView).balancers},
		{"GET " + project + "/pools", mayPools, (*pageView).pools},
		{"GET " + project + "/operations", mayList, (*pageView).operations},
		{"GET " + project + "/backups", mayBackups, (*pageView).backups},
		{"GET " + project + "/backups/{backup}/delete", mayDeleteBackup, (*pageView).deleteBackupPage},
		{"POST " + project + "/backups/{backup}/delete", mayDeleteBackup, (*pageView).deleteBackup},

		{"GET " + cluster, mayView, (*pageView).overview},
		{"GET " + cluster + "/nodes", mayView, (*pageView).nodes},
		{"POST " + cluster + "/scale", mayChange, (*pageView).scale},
		{"POST " + cluster + "/join", mayJoin, (*pageView).join},
		{"GET " + cluster + "/logs", mayReadLogs, (*pageView).logs},
		{"GET " + cluster + "/backups", mayBackups, (*pageView).backups},
		{"POST " + cluster + "/backups", mayBackUp, (*pageView).backUp},
		{"GET " + cluster + "/connect", mayView, (*pageView).connect},
		{"POST " + cluster + "/kubeconfig", mayConnect, (*pageView).kubeconfig},
		{"POST " + cluster + "/admin-kubeconfig", mayReadAdminKubeconfig, (*pageView).adminKubeconfig},
		{"GET " + cluster + "/operations", mayView, (*pageView).operations},
		{"GET " + cluster + "/operations/{operation}", mayOperate, (*pageView).planPage},
		{"POST " + cluster + "/operations/{operation}", mayOperate, (*pageView).operate},
		{"POST " + cluster + "/protection", mayChange, (*pageView).protect},
		{"GET " + cluster + "/delete", mayDelete, (*pageView).deletePage},
		{"POST " + cluster + "/delete", mayDelete, (*pageView).deleteCluster},
	}
}

// Routes lists the pattern of every route.
func Routes() (patterns []string) {
	for _, r := range routes() {
		patterns = append(patterns, r.pattern)
	}
	return patterns
}
