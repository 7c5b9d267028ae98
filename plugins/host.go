package plugins

import "github.com/hashicorp/go-hclog"

// Host is the node as a plugin sees it. It is safe for concurrent use.
type Host interface {
	// Logger is the node's log, under the plugin's name.
	Logger() hclog.Logger

	// MaxBulkLen is the longest string that a command may create.
	MaxBulkLen() int64

	// Setting returns the current value of any configuration key.
	Setting(name string) (value string, ok bool)

	// Busy makes every new command that lacks AllowBusy fail with err, until
	// the returned function is called. It is for a script that overruns.
	Busy(err error) (done func())
}
