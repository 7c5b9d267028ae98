// Package logging is a node's log: the keys loglevel and logfile over go-hclog.
package logging

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"sync"

	"github.com/hashicorp/go-hclog"

	"github.com/troupekv/troupe/plugins/setting"
)

// Output is where a node's log goes. It can be logged to before it is configured.
type Output struct {
	level  *setting.Enum
	path   *setting.String
	logger hclog.Logger

	mu sync.Mutex
	// stream is used unless file is set.
	stream io.Writer
	file   string
}

// NewOutput returns a log that goes to stream, or to standard output if that is nil.
func NewOutput(stream io.Writer) *Output {
	if stream == nil {
		stream = os.Stdout
	}
	o := &Output{
		stream: stream, path: setting.NewString("", nil),
		level: setting.NewEnum("notice", "debug", "verbose", "notice", "warning", "nothing"),
	}
	o.logger = hclog.New(&hclog.LoggerOptions{Output: o, Level: hclog.Info})
	return o
}

// Logger returns the root logger.
func (o *Output) Logger() hclog.Logger { return o.logger }

// Keys declares loglevel and logfile.
func (o *Output) Keys() []setting.Key {
	return []setting.Key{
		{Name: "loglevel", Value: o.level, Apply: o.applyLevel, Doc: "The least important messages that are logged."},
		{Name: "logfile", Value: o.path, Immutable: true, Doc: "The file to append the log to, in place of standard output."},
	}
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

func appendTo(path string, line []byte) (int, error) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o640)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	return file.Write(line)
}

// Slog adapts a logger for protoactor, whose routine messages are worth only a trace.
func Slog(log hclog.Logger) *slog.Logger { return slog.New(slogHandler{log}) }

type slogHandler struct{ log hclog.Logger }

func (h slogHandler) Enabled(_ context.Context, level slog.Level) bool {
	return level >= slog.LevelWarn || h.log.IsTrace()
}

// Handle leaves out the attributes, which can hold whole messages and so users' secrets.
func (h slogHandler) Handle(_ context.Context, record slog.Record) error {
	if record.Level >= slog.LevelWarn {
		h.log.Warn(record.Message)
	} else {
		h.log.Trace(record.Message)
	}
	return nil
}

func (h slogHandler) WithAttrs([]slog.Attr) slog.Handler { return h }
func (h slogHandler) WithGroup(string) slog.Handler      { return h }
