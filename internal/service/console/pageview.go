//go:build linux

package console

import (
	"context"
	"crypto/subtle"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation"
	rbac "k8s.io/component-helpers/auth/rbac/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/wire/userapi"
	"github.com/wetdock/wetdock/internal/wire/users"
)

// pageView is one request. Templates use its exported fields and methods by name.
type pageView struct {
	console *Console
	w       http.ResponseWriter
	r       *http.Request
	ctx     context.Context // carries the user
	secret  string          // the session's secret
	scope   string          // the session's scope; see sessionscope.go
	rules   []rbacv1.PolicyRule

	// Base is the session's path, if it has one. It starts the path of every page.
	Base string

	Now      time.Time
	Version  string
	User     users.User
	Projects []userapi.ProjectInfo
	Project  string
	Cluster  *v1.Cluster
	Form     form

	Page, Title string
	Data        any
}

// admit authenticates and authorizes a request. It checks every time, so that a revocation takes effect at once.
func (v *pageView) admit(route route) error {
	if err := v.readForm(); err != nil {
		return err
	}
	if route.needs == anyone {
		return nil
	}
	if err := v.authenticate(); err != nil {
		return err
	}
	if v.r.Method == http.MethodPost && subtle.ConstantTimeCompare([]byte(v.r.PostForm.Get("csrf")), []byte(v.CSRF())) != 1 {
		return refuse(http.StatusForbidden, "This form is from another sign-in or another site, so nothing was changed. Go back, reload the page and send it again.")
	}
	if route.needs == signedIn {
		return nil
	}
	if err := v.authorize(v.r.PathValue("project"), route.needs); err != nil {
		return err
	}
	if name := v.r.PathValue("cluster"); name != "" {
		return v.findCluster(name)
	}
	return nil
}

func (v *pageView) readForm() error {
	v.Form.Values = v.r.URL.Query()
	if v.r.Method != http.MethodPost {
		return nil
	}
	if new(http.CrossOriginProtection).Check(v.r) != nil {
		return refuse(http.StatusForbidden, "This request came from another site, so nothing was changed.")
	}
	control := http.NewResponseController(v.w)
	_ = control.SetReadDeadline(time.Now().Add(30 * time.Second)) // Both of the server's protocols support it.
	defer func() { _ = control.SetReadDeadline(time.Time{}) }()
	v.r.Body = http.MaxBytesReader(v.w, v.r.Body, maxForm)
	err := v.r.ParseForm()
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return refuse(http.StatusRequestEntityTooLarge, fmt.Sprintf("A form may hold at most %d KiB. Nothing was changed.", maxForm>>10))
	} else if err != nil {
		return refuse(http.StatusBadRequest, "The form could not be read, so nothing was changed. Go back and send it again.")
	}
	v.Form.Values = v.r.PostForm
	return nil
}

// authorize gives the same response for a project that the user cannot access as for one that does not exist.
func (v *pageView) authorize(project string, needs right) error {
	if isLabel(project) && project != v1.SystemNamespace {
		review := &authorizationv1.SelfSubjectRulesReview{Spec: authorizationv1.SelfSubjectRulesReviewSpec{Namespace: project}}
		if err := v.console.API.Create(v.ctx, review); err != nil {
			return err
		}
		for _, r := range review.Status.ResourceRules {
			v.rules = append(v.rules, rbacv1.PolicyRule{
				Verbs: r.Verbs, APIGroups: r.APIGroups, Resources: r.Resources, ResourceNames: r.ResourceNames,
			})
		}
	}
	if v.May(mayList) || v.May(needs) {
		v.Project = project
	}
	if !v.May(needs) {
		asked := needs.attributes(v.r.PathValue("cluster"))
		v.audit(userapi.AuditEntry{
			User: v.User.Name, Verb: asked.Verb, Resource: asked.Resource, Namespace: project, Name: asked.Name, Code: http.StatusForbidden,
		})
		return refuse(http.StatusForbidden,
			fmt.Sprintf("You may not %s in the project “%.63s”. One of its admins can give %s a role that may.",
				needs, project, v.User.Name))
	}
	return nil
}

// May reports whether the user has a right in the current project and cluster.
func (v *pageView) May(r right) bool {
	a := r.attributes(v.r.PathValue("cluster"))
	if a.Verb == "" {
		return false
	}
	wanted := rbacv1.PolicyRule{Verbs: []string{a.Verb}, APIGroups: []string{a.Group}, Resources: []string{a.Resource}}
	if a.Name != "" {
		wanted.ResourceNames = []string{a.Name}
	}
	covered, _ := rbac.Covers(v.rules, []rbacv1.PolicyRule{wanted})
	return covered
}

func (v *pageView) findCluster(name string) error {
	c := &v1.Cluster{}
	missing := refuse(http.StatusNotFound, fmt.Sprintf("The project %s has no cluster “%.40s”. It may have been deleted.", v.Project, name))
	if !isLabel(name) {
		return missing
	}
	switch err := v.console.API.Get(v.ctx, v.key(name), c); {
	case apierrors.IsNotFound(err) && v.r.URL.Query().Has("deleting"):
		return v.redirect(v.ProjectPath("clusters") + "?deleted=" + name)
	case apierrors.IsNotFound(err):
		return missing
	case err != nil:
		return err
	}
	v.Cluster = c
	return nil
}

func (v *pageView) key(name string) client.ObjectKey {
	return client.ObjectKey{Namespace: v.Project, Name: name}
}

// ProjectPath returns the path of one of the project's pages.
func (v *pageView) ProjectPath(parts ...string) string {
	return v.Base + "/projects/" + v.Project + "/" + strings.Join(parts, "/")
}

// ClusterPath returns the path of one of the cluster's pages.
func (v *pageView) ClusterPath(parts ...string) string {
	return v.ProjectPath(append([]string{"clusters", v.Cluster.Name}, parts...)...)
}

// Command returns a wetdock command line for this project.
func (v *pageView) Command(words ...string) string {
	if v.Project != v1.DefaultProject {
		words = append(words, "--project", v.Project)
	}
	return "wetdock " + strings.Join(words, " ")
}

func (v *pageView) redirect(path string) error {
	http.Redirect(v.w, v.r, path, http.StatusSeeOther)
	return errHandled
}

func isLabel(name string) bool { return len(validation.IsDNS1123Label(name)) == 0 }
