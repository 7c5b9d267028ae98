package logging

import (
	"context"
	"log/slog"

	"github.com/hashicorp/go-hclog"
)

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
