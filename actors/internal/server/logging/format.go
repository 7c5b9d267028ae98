package logging

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"regexp"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/troupekv/troupe/plugins/setting"
)

const legacy = "legacy"

// namedKey matches the way in which every error of the node names a key.
var namedKey = regexp.MustCompile(`\bkey "(?:[^"\\]|\\.)*"`)

// formatter turns messages into lines. The fields of logfmt and json have Valkey's names, which log collectors know.
type formatter struct {
	out   io.Writer
	level func() hclog.Level
	role  func() string

	format, timeFormat *setting.Enum
	hidesKeys          *setting.Bool

	mu         sync.Mutex
	line       bytes.Buffer
	plain      hclog.SinkAdapter
	structured map[string]slog.Handler
}

func newFormatter(out io.Writer, level func() hclog.Level, role func() string) *formatter {
	f := &formatter{
		out: out, level: level, role: role, hidesKeys: setting.NewBool(false),
		format: setting.NewEnum(legacy, legacy, "logfmt", "json"), timeFormat: setting.NewEnum(legacy, legacy, "iso8601", "milliseconds"),
	}
	f.plain = hclog.NewSinkAdapter(&hclog.LoggerOptions{Output: &f.line, Level: hclog.Trace, DisableTime: true})
	ownFieldsOnly := &slog.HandlerOptions{ReplaceAttr: func(_ []string, field slog.Attr) slog.Attr {
		if _, builtin := field.Value.Any().(slog.Level); builtin || field.Key == slog.MessageKey && field.Value.String() == "" {
			return slog.Attr{}
		}
		return field
	}}
	f.structured = map[string]slog.Handler{
		"logfmt": slog.NewTextHandler(&f.line, ownFieldsOnly), "json": slog.NewJSONHandler(&f.line, ownFieldsOnly),
	}
	return f
}

func (f *formatter) keys() []setting.Key {
	return []setting.Key{
		{Name: "log-format", Value: f.format, Doc: "The form of the log's lines: legacy for people, or logfmt or json for programs."},
		{Name: "log-timestamp-format", Value: f.timeFormat, Doc: "The form of their times: legacy, iso8601, or milliseconds since 1970."},
		{Name: "hide-user-data-from-log", Value: f.hidesKeys, Doc: "Leave the names of keys out of logged errors. Values are never logged."},
	}
}

// Accept implements hclog.SinkAdapter.
func (f *formatter) Accept(name string, level hclog.Level, message string, pairs ...any) {
	if level < f.level() {
		return
	}
	if f.hidesKeys.Get() {
		pairs = withoutKeys(pairs)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.line.Reset()
	if handler := f.structured[f.format.Get()]; handler != nil {
		_ = handler.Handle(context.Background(), f.record(name, level, message, pairs)) // A buffer takes everything.
	} else {
		f.line.WriteString(f.timestamp(hclog.TimeFormat) + " ")
		f.plain.Accept(name, level, message, pairs...)
	}
	_, _ = f.out.Write(f.line.Bytes()) // There is nowhere to report that the log is gone.
}

func (f *formatter) timestamp(legacyLayout string) string {
	switch now := time.Now(); f.timeFormat.Get() {
	case "iso8601":
		return now.Format("2006-01-02T15:04:05.000-07:00")
	case "milliseconds":
		return strconv.FormatInt(now.UnixMilli(), 10)
	default:
		return now.Format(legacyLayout)
	}
}

func (f *formatter) record(name string, level hclog.Level, message string, pairs []any) (record slog.Record) {
	record.Add("pid", os.Getpid(), "role", f.role(), "timestamp", f.timestamp("02 Jan 2006 15:04:05.000"), "level", levelName(level), "message", message)
	if name != "" {
		record.Add("module", name)
	}
	for pair := range slices.Chunk(pairs, 2) {
		value := slog.AnyValue(pair[len(pair)-1])
		if value.Kind() == slog.KindAny || value.Kind() == slog.KindDuration {
			value = slog.StringValue(value.String())
		}
		record.AddAttrs(slog.Attr{Key: fieldName(fmt.Sprint(pair[0])), Value: value})
	}
	return record
}

// fieldName keeps a message's own fields apart from those that every line has.
func fieldName(name string) string {
	if slices.Contains([]string{"pid", "role", "timestamp", "level", "message", "module"}, name) {
		return name + "_"
	}
	return name
}

// levelName is the level as loglevel spells it.
func levelName(level hclog.Level) string {
	switch level {
	case hclog.Trace:
		return "debug"
	case hclog.Debug:
		return "verbose"
	case hclog.Info:
		return "notice"
	}
	return "warning"
}

func withoutKeys(pairs []any) []any {
	pairs = slices.Clone(pairs)
	for i := 1; i < len(pairs); i += 2 {
		if text := fmt.Sprint(pairs[i]); namedKey.MatchString(text) {
			pairs[i] = namedKey.ReplaceAllLiteralString(text, "key *redacted*")
		}
	}
	return pairs
}
