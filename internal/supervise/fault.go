package supervise

import "fmt"

// Fault describes the first program that keeps dying, in its own last words. It is empty if none does.
func Fault(statuses []Status) string {
	for _, s := range statuses {
		if s.Failures > 1 || (!s.Running && s.LastExit != "") {
			if s.LastOutput == "" {
				return fmt.Sprintf("%s ended (%s)", s.Name, s.LastExit)
			}
			return fmt.Sprintf("%s ended (%s): %s", s.Name, s.LastExit, s.LastOutput)
		}
	}
	return ""
}
