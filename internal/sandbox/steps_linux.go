package sandbox

import "github.com/wetdock/wetdock/internal/step"

// steps are those of one kind of sandbox, so that the crash test interrupts each kind.
type steps struct{ spawn, confine, kill, erase step.Step }

func declareSteps(k Kind) steps {
	operation := string(k) + "-sandbox"
	return steps{step.Declare(operation, "spawn"), step.Declare(operation, "confine"), step.Declare(operation, "kill"), step.Declare(operation, "erase")}
}

// stepsOf has none for Host, which no cluster's life starts or ends.
var stepsOf = map[Kind]steps{Network: declareSteps(Network), Plane: declareSteps(Plane), Machine: declareSteps(Machine)}
