package endpoint

import (
	"maps"
	"slices"
)

// Routes lists all that the endpoint answers, so that a test of who may do what can leave none out.
func Routes() []string { return slices.Sorted(maps.Keys(new(Server).routes())) }
