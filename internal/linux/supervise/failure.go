package supervise

import "fmt"

// Failure is a program that is suspended or keeps crashing.
type Failure struct{ Status }

// FirstFailure returns nil if no program is failing.
func FirstFailure(statuses []Status) *Failure {
	for _, s := range statuses {
		if s.Suspended || s.Failures > 1 || !s.Running && s.LastExit != "" {
			return &Failure{s}
		}
	}
	return nil
}

// Error includes the program's last output.
func (f *Failure) Error() string {
	switch {
	case f.Suspended:
		return f.Name + " is suspended by a signal; send it SIGCONT, or kill it to have it restarted"
	case f.LastOutput == "":
		return fmt.Sprintf("%s ended (%s)", f.Name, f.LastExit)
	}
	return fmt.Sprintf("%s ended (%s): %s", f.Name, f.LastExit, f.LastOutput)
}

// DescribeFailure returns the text of FirstFailure, or "".
func DescribeFailure(statuses []Status) string {
	if failure := FirstFailure(statuses); failure != nil {
		return failure.Error()
	}
	return ""
}
