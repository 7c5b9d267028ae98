package logging

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// logOnce logs through a logger that was made before the keys were set.
func logOnce(t *testing.T, keys map[string]string) string {
	var lines bytes.Buffer
	o := NewOutput(&lines, func() string { return "replica" })
	log := o.Logger().Named("disk").With("file", "a b")
	for _, key := range o.Keys() {
		if value, ok := keys[key.Name]; ok {
			require.NoError(t, key.Value.Set(value))
		}
	}
	require.NoError(t, o.Configure(nil))
	log.Debug("too small a matter")
	log.Warn("cannot load", "error", errors.New(`key "se\"cret": bad`), "took", time.Second, "keys", 3, "level", "own")
	return lines.String()
}

func TestFormats(t *testing.T) {
	assert.Regexp(t, `^\d{4}-\d\d-\d\dT[\d:.]{12}\S+ \[WARN\]  disk: cannot load: file="a b" error=.*cret.* took=1s keys=3 level=own\n$`, logOnce(t, nil))
	assert.Regexp(t, `^\d{13} \[WARN\]`, logOnce(t, map[string]string{"log-timestamp-format": "milliseconds"}))
	assert.Regexp(t, `^pid=\d+ role=replica timestamp="\d\d \w{3} \d{4} [\d:.]{12}" level=warning message="cannot load" module=disk file="a b" .*\n$`,
		logOnce(t, map[string]string{"log-format": "logfmt"}))
	assert.Empty(t, logOnce(t, map[string]string{"log-format": "json", "loglevel": "nothing"}))
	assert.Contains(t, logOnce(t, map[string]string{"loglevel": "verbose"}), "[DEBUG] disk: too small a matter")

	var fields map[string]any
	require.NoError(t, json.Unmarshal([]byte(logOnce(t, map[string]string{"log-format": "json", "log-timestamp-format": "iso8601"})), &fields))
	_, err := time.Parse(time.RFC3339, fields["timestamp"].(string))
	require.NoError(t, err)
	delete(fields, "timestamp")
	assert.Equal(t, map[string]any{
		"pid": float64(os.Getpid()), "role": "replica", "level": "warning", "message": "cannot load", "module": "disk",
		"file": "a b", "error": `key "se\"cret": bad`, "took": "1s", "keys": 3.0, "level_": "own",
	}, fields)
}

func TestKeysCanBeHidden(t *testing.T) {
	for _, format := range []string{"legacy", "logfmt", "json"} {
		line := logOnce(t, map[string]string{"log-format": format, "hide-user-data-from-log": "yes"})
		assert.Contains(t, line, "key *redacted*: bad")
		assert.NotContains(t, line, "cret")
	}
}
