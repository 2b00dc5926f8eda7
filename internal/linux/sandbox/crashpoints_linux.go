package sandbox

import "github.com/wetdock/wetdock/internal/base/crashpoint"

// steps holds the crash points of one kind of sandbox, so that the crash test interrupts each kind.
type steps struct{ spawn, confine, kill, erase crashpoint.Step }

func declareSteps(k Kind) steps {
	operation := string(k) + "-sandbox"
	return steps{
		spawn:   crashpoint.Declare(operation, "spawn"),
		confine: crashpoint.Declare(operation, "confine"),
		kill:    crashpoint.Declare(operation, "kill"),
		erase:   crashpoint.Declare(operation, "erase"),
	}
}

// stepsOf has no entry for Host, since no operation on a cluster starts or stops such a sandbox.
var stepsOf = map[Kind]steps{Network: declareSteps(Network), Plane: declareSteps(Plane), Machine: declareSteps(Machine)}
