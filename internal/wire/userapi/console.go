package userapi

import "time"

// RouteConsoleLink answers with a ConsoleLink for the caller.
const RouteConsoleLink = "POST /v1/console/links"

// ConsoleLink signs one browser in, once.
type ConsoleLink struct {
	URL     string    `json:"url"`
	Person  string    `json:"person"`
	Expires time.Time `json:"expires"`
}
