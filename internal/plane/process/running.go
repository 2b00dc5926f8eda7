package process

import (
	"time"

	"github.com/wetdock/wetdock/internal/linux/sandbox"
	"github.com/wetdock/wetdock/internal/plane"
)

func running(box sandbox.Sandbox, now time.Time) (plane.Running, error) {
	state, err := box.State()
	if err != nil || !state.Running {
		return plane.Running{}, err
	}
	have := plane.Running{Statuses: state.Programs}
	have.Serving, have.ServingFor = plane.ReadServing(state.Path(plane.ServingFile), now)
	have.Programs, err = box.Programs()
	return have, err
}
