package client

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/util/retry"
	kube "sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/wire/userapi"
	"github.com/wetdock/wetdock/internal/wire/users"
)

// Projects lists the projects in which the caller has a role.
func (c *Client) Projects(ctx context.Context) (all userapi.Projects, err error) {
	err = c.callEndpoint(ctx, userapi.RouteProjects, nil, &all)
	return all, err
}

// FindProject returns one of the caller's projects, or a *NotFoundError.
func (c *Client) FindProject(ctx context.Context, name string) (userapi.ProjectInfo, error) {
	all, err := c.Projects(ctx)
	if err != nil {
		return userapi.ProjectInfo{}, err
	}
	var names []string
	for _, p := range all.Items {
		if p.Name == name {
			return p, nil
		}
		names = append(names, p.Name)
	}
	whose := "the service"
	if !all.Operator {
		whose = "the account " + all.User
	}
	return userapi.ProjectInfo{}, notFound(fmt.Sprintf("%s has no project %q", whose, name), names)
}

// CreateProject creates project, and updates it with the API's response.
func (c *Client) CreateProject(ctx context.Context, project *v1.Project) error {
	err := c.call(ctx, func(ctx context.Context) error { return c.api.Create(ctx, project, strict) })
	if apierrors.IsAlreadyExists(err) {
		return fmt.Errorf("project %q already exists; to change its quota, use wetdock project set", project.Name)
	}
	return err
}

// ChangeProject applies change to the client's current project, and retries on conflict.
func (c *Client) ChangeProject(ctx context.Context, change func(*v1.ProjectSpec)) (project *v1.Project, err error) {
	err = c.call(ctx, func(ctx context.Context) error {
		return retry.RetryOnConflict(retry.DefaultBackoff, func() error {
			project = &v1.Project{}
			if err := c.api.Get(ctx, kube.ObjectKey{Name: c.Project}, project); err != nil {
				return err
			}
			change(&project.Spec)
			return c.api.Update(ctx, project, strict)
		})
	})
	if apierrors.IsNotFound(err) {
		err = fmt.Errorf("there is no project %q; see wetdock project list", c.Project)
	}
	return project, err
}

// WatchProject is WatchCluster for a project.
func (c *Client) WatchProject(ctx context.Context, project *v1.Project, w Watcher[*v1.Project]) error {
	return watchObject(ctx, c, &v1.ProjectList{}, project, w)
}

// Members lists the users who have a role in the project.
func (c *Client) Members(ctx context.Context) ([]userapi.Member, error) {
	var list userapi.MemberList
	err := c.callEndpoint(ctx, userapi.RouteMembers, nil, &list, c.Project)
	return list.Items, err
}

// Grant gives a user a role in the project, replacing any other role.
func (c *Client) Grant(ctx context.Context, user string, role users.Role) error {
	return c.callEndpoint(ctx, userapi.RouteGrant, userapi.Member{Role: role}, nil, c.Project, user)
}

// Revoke removes a user's role.
func (c *Client) Revoke(ctx context.Context, user string) error {
	return c.callEndpoint(ctx, userapi.RouteRevoke, nil, nil, c.Project, user)
}
