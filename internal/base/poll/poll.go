// Package poll repeats an attempt until it succeeds. It adds to apimachinery's polling that the caller gets the last failure.
package poll

import (
	"context"
	"errors"
	"math"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

// NoTimeout leaves it to the context to end the attempts.
const NoTimeout time.Duration = math.MaxInt64

// Until calls try at least once, and then at each interval until it succeeds, the timeout has passed or ctx is done.
// It returns the last call's error. The timeout cuts no call short.
func Until(ctx context.Context, interval, timeout time.Duration, try func() error) (last error) {
	_ = wait.PollUntilContextTimeout(ctx, interval, timeout, true, func(context.Context) (bool, error) { // last says more than a timeout.
		last = try()
		if final, ok := errors.AsType[finalError](last); ok {
			last = final.error
			return true, nil
		}
		return last == nil, nil
	})
	return last
}

// Final marks an error that another attempt would not cure. Until returns it at once, without the mark.
func Final(err error) error { return finalError{err} }

type finalError struct{ error }
