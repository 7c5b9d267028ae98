package commitlog

import "context"

// Ticket is the place in the commit log that must be committed before a client
// may be told something.
type Ticket struct {
	Tenure   *Tenure
	Position int64
}

// NoTicket is for what depends on no data.
var NoTicket = Ticket{Position: Nothing}

// Outcome reports whether the ticket is committed. An error means that it is no use to wait.
func (t Ticket) Outcome() (committed bool, err error) {
	if t.Position == Nothing {
		return true, nil
	}
	return t.Tenure.Outcome(t.Position)
}

// Await returns nil once the ticket is committed. It must not be called from a turn.
func (t Ticket) Await(ctx context.Context) error {
	if committed, err := t.Outcome(); committed || err != nil {
		return err
	}
	return t.Tenure.Await(ctx, t.Position)
}
