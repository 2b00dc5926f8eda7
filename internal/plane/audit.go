package plane

import (
	"fmt"
	"path"
	"slices"

	"github.com/wetdock/wetdock/internal/wire"
)

// An API server's audit log is in DataDir, under this name with ".log", beside its rotated files.
const (
	AuditLog      = "audit"
	AuditFileMiB  = 10
	AuditOldFiles = 3
)

const auditPolicyFile = "audit-policy.json"

func auditArgs() []string {
	return []string{
		"--audit-policy-file=" + file(auditPolicyFile), "--audit-log-path=" + DataDir + "/" + AuditLog + ".log",
		fmt.Sprint("--audit-log-maxsize=", AuditFileMiB), fmt.Sprint("--audit-log-maxbackup=", AuditOldFiles),
	}
}

// auditPolicy logs who requested what, and never a body. It omits the routine requests of Kubernetes and wetdock,
// so that an idle plane writes nothing. The first rule that matches applies.
func auditPolicy(s Spec) object {
	const service = wire.ServiceUser
	reads := []string{"get", "list", "watch"}
	// Without resources, a rule covers the whole group.
	of := func(group string, resources ...string) object { return object{"group": group, "resources": resources} }
	secrets := []object{of("", "secrets")}
	rules := []object{
		{"level": "None", "nonResourceURLs": []string{
			"/healthz*", "/livez*", "/readyz*", "/version*", "/metrics", "/api", "/api/*", "/apis", "/apis/*", "/openapi*",
		}},
		{"level": "None", "users": []string{"system:apiserver", "system:kube-controller-manager", "system:kube-scheduler", "system:kube-proxy"}},
		{"level": "None", "userGroups": []string{"system:nodes"}},
	}
	for _, api := range s.ExtraAPIs {
		// These are the APIs that get removed, and an upgrade must report who still calls them.
		rules = slices.Insert(rules, 0, object{"level": "Metadata", "resources": []object{of(path.Dir(api))}})
	}
	if s.Management {
		// A rule cannot distinguish the service's own requests from those that it sends for a user of the console.
		rules = append(rules,
			object{"level": "None", "users": []string{service},
				"resources": []object{of("authorization.k8s.io"), of("wetdock.io", "*/status", "loadbalancers")}},
			object{"level": "Metadata", "users": []string{service}, "verbs": []string{"get"}, "resources": secrets},
			object{"level": "None", "users": []string{service}, "verbs": reads})
	} else {
		rules = append(rules, object{"level": "None", "users": []string{service}})
	}
	accounts := []string{"system:serviceaccounts"}
	rules = append(rules,
		object{"level": "Metadata", "userGroups": accounts, "verbs": []string{"get", "list"}, "resources": secrets},
		object{"level": "Metadata", "userGroups": accounts, "resources": []object{of("", "pods/exec", "pods/attach", "pods/portforward")}},
		object{"level": "None", "userGroups": accounts, "verbs": reads},
		object{"level": "None", "userGroups": accounts, "resources": []object{
			of("", "events", "*/status"), of("apps", "*/status"),
			of("events.k8s.io"), of("coordination.k8s.io"), of("authentication.k8s.io"), of("authorization.k8s.io"),
		}},
		// A watch or an exec is recorded when it starts, and again when it ends.
		object{"level": "Metadata"})
	return object{"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "omitStages": []string{"RequestReceived"}, "rules": rules}
}
