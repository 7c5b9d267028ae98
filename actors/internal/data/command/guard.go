package command

// Guard decides what a client may do. It may be called from any goroutine.
type Guard interface {
	// Check is asked about spec, to be run in a database. sent is the command that led to it, such as EXEC, or else spec itself.
	Check(spec *Spec, args [][]byte, database int, where Where, sent *Spec) error
}

// Where says why a Guard is asked.
type Where uint8

const (
	// AtTop is for a command that the client sends, and again when a blocked one is served.
	AtTop Where = iota
	// Queueing is for a command that the client sends after MULTI.
	Queueing
	// InTransaction is for a queued command, once more, at EXEC.
	InTransaction
	// InScript is for a command that another invokes.
	InScript
	// DryRun only asks; nothing is attempted.
	DryRun
)
