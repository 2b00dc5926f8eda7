package plane

import (
	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/linux/supervise"
)

// Report is the state of a plane after a Runner has acted.
type Report struct {
	// Programs are those of one member: the one that is changing, or else one that serves.
	Programs []supervise.Status
	// Replacing is true if a member still runs an API server from an earlier description.
	Replacing bool
	// Lagging names a member that is not known to run the description yet. A change that every
	// member must have before any may use it has to wait.
	Lagging string
	// Obstacle keeps the whole plane from serving. It may come with an error.
	Obstacle Obstacle
	// Members counts the members that hold the plane's data, and Serving those of them that serve.
	Members, Serving int
	// Shortfall explains why fewer members serve than are wanted.
	Shortfall string
	// Warnings describe guarantees that the plane's environment does not provide.
	Warnings []string
}

// Obstacle is a cause of failure that the status of the plane's programs does not show. The zero value means none.
type Obstacle struct {
	Reason  v1.Reason
	Message string
	// Final is true if the obstacle stays until someone acts.
	Final bool
}
