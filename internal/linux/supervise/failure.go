package supervise

import (
	"fmt"
	"strings"
)

// FailingProgram returns the name of the program in a message from DescribeFailure. It returns "" for any other text.
func FailingProgram(message string) string {
	name, rest, _ := strings.Cut(message, " ")
	if strings.HasPrefix(rest, "is suspended") || strings.HasPrefix(rest, "ended (") {
		return name
	}
	return ""
}

// DescribeFailure describes the first program that is suspended or keeps crashing, with its last output. It returns ""
// if there is none.
func DescribeFailure(statuses []Status) string {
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
