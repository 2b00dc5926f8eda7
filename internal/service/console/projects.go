//go:build linux

package console

import (
	"net/http"
	"slices"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/auth/project"
	"github.com/wetdock/wetdock/internal/wire/userapi"
)

func (v *visit) findProjects() error {
	if v.Projects != nil {
		return nil
	}
	all, err := project.Of(v.ctx, v.console.Records, v.Person)
	v.Projects = all.Items
	return err
}

// Own is the project as the person sees it. It is empty if their rights come from no role of wetdock's.
func (v *visit) Own() userapi.ProjectInfo {
	if i := slices.IndexFunc(v.Projects, func(p userapi.ProjectInfo) bool { return p.Name == v.Project }); i >= 0 {
		return v.Projects[i]
	}
	return userapi.ProjectInfo{}
}

func (v *visit) home() error {
	if err := v.findProjects(); err != nil {
		return err
	}
	if len(v.Projects) == 0 {
		return v.show(http.StatusOK, "no-project", "No project yet", nil)
	}
	v.Project = v.Projects[max(0, slices.IndexFunc(v.Projects, func(p userapi.ProjectInfo) bool { return p.Name == v1.DefaultProject }))].Name
	return v.redirect(v.At("clusters"))
}

// spareNodes is how many more local nodes the person may ask for.
func (v *visit) spareNodes() (int32, error) {
	if err := v.findProjects(); err != nil {
		return 0, err
	}
	quota := v.Own().Spec.Quota.LocalNodes
	if quota == nil && v.Person.IsOperator() {
		return maxNodes, nil
	} else if quota == nil {
		return 0, nil
	}
	used, err := project.Use(v.ctx, v.console.Records, v.Project)
	return max(0, *quota-used.LocalNodes), err
}
