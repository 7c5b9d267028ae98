package testcluster

import (
	"errors"
	"time"
)

// patience is how long a wait may take on a machine that is short of CPU.
const patience = time.Minute

// final is an error that no waiting will cure.
type final struct{ error }

// await retries check until it passes, and returns its last error if it never does.
func await(check func() error) error { return awaitWithin(patience, check) }

func awaitWithin(timeout time.Duration, check func() error) error {
	deadline := time.Now().Add(timeout)
	for pause := time.Millisecond; ; pause = min(pause+pause/4, 50*time.Millisecond) {
		err := check()
		if _, isFinal := errors.AsType[final](err); err == nil || isFinal || time.Now().After(deadline) {
			return err
		}
		time.Sleep(pause)
	}
}
