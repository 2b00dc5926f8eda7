package supervise

import (
	"fmt"
	"strings"
)

// Culprit names the program that a Fault is about. It is empty for any other text.
func Culprit(fault string) string {
	name, rest, _ := strings.Cut(fault, " ")
	if strings.HasPrefix(rest, "is suspended") || strings.HasPrefix(rest, "ended (") {
		return name
	}
	return ""
}

// Fault describes the first program that is suspended or keeps dying, in its own last words. It is empty if there is none.
func Fault(statuses []Status) string {
	for _, s := range statuses {
		if s.Suspended {
			return s.Name + " is suspended by a signal; send it SIGCONT, or kill it to have it restarted"
		}
		if s.Failures > 1 || (!s.Running && s.LastExit != "") {
			if s.LastOutput == "" {
				return fmt.Sprintf("%s ended (%s)", s.Name, s.LastExit)
			}
			return fmt.Sprintf("%s ended (%s): %s", s.Name, s.LastExit, s.LastOutput)
		}
	}
	return ""
}
