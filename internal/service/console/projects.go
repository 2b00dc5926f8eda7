//go:build linux

package console

import (
	"net/http"
	"slices"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/auth/project"
	"github.com/wetdock/wetdock/internal/wire/userapi"
)

func (v *pageView) findProjects() error {
	if v.Projects != nil {
		return nil
	}
	all, err := project.ForUser(v.ctx, v.console.Management, v.User)
	v.Projects = all.Items
	return err
}

// CurrentProject returns the project as the user sees it. It is empty if the user's rights do not come from a wetdock role.
func (v *pageView) CurrentProject() userapi.ProjectInfo {
	if i := slices.IndexFunc(v.Projects, func(p userapi.ProjectInfo) bool { return p.Name == v.Project }); i >= 0 {
		return v.Projects[i]
	}
	return userapi.ProjectInfo{}
}

func (v *pageView) home() error {
	if err := v.findProjects(); err != nil {
		return err
	}
	if len(v.Projects) == 0 {
		return v.show(http.StatusOK, "no-project", "No project yet", nil)
	}
	v.Project = v.Projects[max(0,
		slices.IndexFunc(v.Projects, func(p userapi.ProjectInfo) bool { return p.Name == v1.DefaultProject }))].Name
	return v.redirect(v.ProjectPath("clusters"))
}

// spareNodes returns how many more local nodes the user may ask for.
func (v *pageView) spareNodes() (int32, error) {
	if err := v.findProjects(); err != nil {
		return 0, err
	}
	quota := v.CurrentProject().Spec.Quota.LocalNodes
	if quota == nil && v.User.IsOperator() {
		return maxNodes, nil
	} else if quota == nil {
		return 0, nil
	}
	used, err := project.Usage(v.ctx, v.console.Management, v.Project)
	return max(0, *quota-used.LocalNodes), err
}
