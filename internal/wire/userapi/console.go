package userapi

import "time"

// RouteConsoleLink answers with a ConsoleLink for the caller.
const RouteConsoleLink = "POST /v1/console/links"

// ConsoleLink is a single-use link that signs a browser in.
type ConsoleLink struct {
	URL     string    `json:"url"`
	Person  string    `json:"person"`
	Expires time.Time `json:"expires"`
}
