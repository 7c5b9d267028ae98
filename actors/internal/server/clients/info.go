package clients

import (
	"time"

	"github.com/troupekv/troupe/actors/internal/data/command"
)

// Kind is a class of clients, as CLIENT LIST TYPE and client-output-buffer-limit name them.
type Kind uint8

// The kinds of client.
const (
	Normal Kind = iota
	Replica
	PubSub
	Master
)

// Info is what others can see of a connection.
type Info struct {
	Kind                              Kind
	Name, User, LibName, LibVersion   string
	Opened, Active                    time.Time
	LastCommand                       *command.Spec
	Channels, Patterns, ShardChannels int
	// Flags holds the letters of CLIENT LIST that other features add, such as "t" for tracking.
	Flags    map[byte]bool
	Database int
	// Redirect is the client that gets this one's invalidations; -1 without tracking.
	Redirect int64

	// Blocked clients wait; Retrying ones do so for a pause, a migration or their own output.
	Blocked, Retrying bool
	// Queued is the number of commands in an open transaction, or -1.
	Queued, Watched             int
	QueuedBytes, Unparsed       int64
	ReadOnly, NoTouch, Spoiled  bool
	ImportSource                bool
	Commands, BytesIn, BytesOut int64
}

// MonitorFlag is the letter of a client that has sent MONITOR.
const MonitorFlag = 'O'
