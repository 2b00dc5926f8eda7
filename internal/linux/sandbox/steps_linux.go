package sandbox

import "github.com/wetdock/wetdock/internal/base/crashpoint"

// steps are those of one kind of sandbox, so that the crash test interrupts each kind.
type steps struct{ spawn, confine, kill, erase crashpoint.Step }

func declareSteps(k Kind) steps {
	operation := string(k) + "-sandbox"
	return steps{crashpoint.Declare(operation, "spawn"), crashpoint.Declare(operation, "confine"), crashpoint.Declare(operation, "kill"), crashpoint.Declare(operation, "erase")}
}

// stepsOf has none for Host, which no cluster's life starts or ends.
var stepsOf = map[Kind]steps{Network: declareSteps(Network), Plane: declareSteps(Plane), Machine: declareSteps(Machine)}
