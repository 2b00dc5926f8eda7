package plane

import "github.com/wetdock/wetdock/internal/linux/supervise"

// Report is what a Runner finds when it has acted.
type Report struct {
	// Programs are those of one member: the one that is changing, or else one that serves.
	Programs []supervise.Status
	// Replacing tells that a member still runs an API server from an earlier description.
	Replacing bool
	// Lagging names a member that is not known to run the description. What all must know before any may use it has to wait.
	Lagging string
	// Obstacle keeps the whole plane from serving. It may come with an error.
	Obstacle Obstacle
	// Members is the number that hold the plane's data, of which so many are Serving.
	Members, Serving int
	// Shortfall says why fewer serve than are wanted.
	Shortfall string
	// Warnings tell of promises that the place where the plane runs does not keep.
	Warnings []string
}

// Obstacle is a cause that the plane's programs do not show. The zero value is none.
type Obstacle struct {
	// Reason is one word, as in a condition.
	Reason, Message string
	// Final tells that it stays until someone acts.
	Final bool
}
