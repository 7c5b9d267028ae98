// Package logging is a node's log: its keys, its formats and its file, over go-hclog.
package logging

import (
	"fmt"
	"io"
	"os"
	"runtime/debug"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/go-hclog"

	"github.com/troupekv/troupe/plugins/setting"
)

// Output is where a node's log goes. It can be logged to before it is configured.
type Output struct {
	level    *setting.Enum
	path     *setting.String
	crashLog *setting.Bool
	format   *formatter
	logger   hclog.InterceptLogger
	// catchesCrashes is set if the node has the process to itself.
	catchesCrashes atomic.Bool

	mu sync.Mutex
	// stream is used unless file is set.
	stream io.Writer
	file   string
}

// NewOutput returns a log that goes to stream, or to standard output if that is
// nil. role names the node's role in the formats that have a field for it.
func NewOutput(stream io.Writer, role func() string) *Output {
	if stream == nil {
		stream = os.Stdout
	}
	o := &Output{
		stream: stream, path: setting.NewString("", nil), crashLog: setting.NewBool(true),
		level: setting.NewEnum("notice", "debug", "verbose", "notice", "warning", "nothing"),
	}
	// A logger's own format is fixed when it is made, so a sink writes the lines.
	o.logger = hclog.NewInterceptLogger(&hclog.LoggerOptions{
		Output: io.Discard, Level: hclog.Info, Exclude: func(hclog.Level, string, ...any) bool { return true },
	})
	o.format = newFormatter(o, o.logger.GetLevel, role)
	o.logger.RegisterSink(o.format)
	return o
}

// Logger returns the root logger.
func (o *Output) Logger() hclog.Logger { return o.logger }

// Keys declares the settings.
func (o *Output) Keys() []setting.Key {
	return append(o.format.keys(),
		setting.Key{Name: "loglevel", Value: o.level, Apply: o.applyLevel, Doc: "The least important messages that are logged."},
		setting.Key{Name: "logfile", Value: o.path, Immutable: true, Doc: "The file to append the log to, in place of standard output."},
		setting.Key{Name: "crash-log-enabled", Value: o.crashLog, Apply: o.Reopen,
			Doc: "Write the report of a crash to logfile, as well as to standard error."},
	)
}

// Configure applies the keys. resolve turns logfile into a path.
func (o *Output) Configure(resolve func(string) string) error {
	if name := o.path.Get(); name != "" {
		if _, err := appendTo(resolve(name), nil); err != nil {
			return fmt.Errorf("logfile: %w", err)
		}
		o.mu.Lock()
		o.file = resolve(name)
		o.mu.Unlock()
	}
	return o.applyLevel()
}

func (o *Output) applyLevel() error {
	o.logger.SetLevel(map[string]hclog.Level{
		"debug": hclog.Trace, "verbose": hclog.Debug, "notice": hclog.Info, "warning": hclog.Warn, "nothing": hclog.Off,
	}[o.level.Get()])
	return nil
}

// CatchCrashes has the Go runtime write its last words to logfile too. It changes the whole process.
func (o *Output) CatchCrashes() error {
	o.catchesCrashes.Store(true)
	return o.Reopen()
}

// Reopen turns crash reports to the file that now has logfile's name. Ordinary lines go there anyway.
func (o *Output) Reopen() error {
	o.mu.Lock()
	defer o.mu.Unlock()
	if !o.catchesCrashes.Load() {
		return nil
	}
	if o.file == "" || !o.crashLog.Get() {
		return debug.SetCrashOutput(nil, debug.CrashOptions{})
	}
	file, err := open(o.file)
	if err != nil {
		return fmt.Errorf("logfile: %w", err)
	}
	defer file.Close()
	return debug.SetCrashOutput(file, debug.CrashOptions{})
}

// Write opens the file for every line, so that rotating it needs no signal.
func (o *Output) Write(line []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.file != "" {
		return appendTo(o.file, line)
	}
	return o.stream.Write(line)
}

// ToFile reports whether the log goes to logfile.
func (o *Output) ToFile() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.file != ""
}

// Close discards all later lines.
func (o *Output) Close() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.stream, o.file = io.Discard, ""
}

func open(path string) (*os.File, error) {
	return os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o640)
}

func appendTo(path string, line []byte) (int, error) {
	file, err := open(path)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	return file.Write(line)
}
