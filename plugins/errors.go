package plugins

import (
	"errors"
	"fmt"
)

// Error is an error reply whose first word is its code, as in "BUSYKEY Target
// key name already exists.". Any other error gets the code ERR.
type Error string

func (e Error) Error() string { return string(e) }

// Errors that many commands share.
const (
	ErrWrongType      Error = "WRONGTYPE Operation against a key holding the wrong kind of value"
	ErrSyntax         Error = "ERR syntax error"
	ErrNotInteger     Error = "ERR value is not an integer or out of range"
	ErrNotFloat       Error = "ERR value is not a valid float"
	ErrNoSuchKey      Error = "ERR no such key"
	ErrNoSuchDatabase Error = "ERR DB index is out of range"

	// ErrWrongArity is given the command's name when a handler returns it.
	ErrWrongArity Error = "ERR wrong number of arguments"
	// ErrUnknownCommand comes from Call.Invoke and Call.Permitted.
	ErrUnknownCommand Error = "ERR unknown command"
	// ErrSlotMoving ends a command that cannot be finished here while its slot moves
	// key by key, as when it uses an undeclared key that may be on the other node.
	// The node undoes all that the command, or its transaction, has done to keys.
	ErrSlotMoving Error = "TRYAGAIN The slot is being migrated, and the command may need keys that are on another node"
	// ErrInterrupted is for a command that its plugin's Stop has ended halfway. The
	// client gets no reply, and neither files nor replicas get the command's changes.
	ErrInterrupted Error = "ERR The command was interrupted because the server is shutting down"
)

// Errorf formats an Error. The format starts with the code.
func Errorf(format string, args ...any) error { return Error(fmt.Sprintf(format, args...)) }

// ErrorText is err as a client sees it, with its code.
func ErrorText(err error) string {
	if coded, ok := errors.AsType[Error](err); ok {
		return string(coded)
	}
	return "ERR " + err.Error()
}
