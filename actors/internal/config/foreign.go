package config

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/troupekv/troupe/plugins/setting"
)

var errUnsupported = errors.New("not supported")

// foreignKey is a key of Redis or Valkey that does nothing in Troupe. A key that
// the node or a plugin declares takes its place.
type foreignKey struct {
	names   []string
	initial string
	// reason, if set, is why only the initial value is accepted: any other
	// would promise something that does not happen.
	reason string
	// fileOnly keys are unknown to CONFIG GET and SET, as they are in Redis.
	fileOnly bool
}

// foreignKeys parses the tables, in which a key is written "name|alias=default".
func foreignKeys() []foreignKey {
	var keys []foreignKey
	add := func(table, reason string) {
		for _, entry := range strings.Fields(table) {
			names, initial, hasDefault := strings.Cut(entry, "=")
			keys = append(keys, foreignKey{strings.Split(names, "|"), strings.ReplaceAll(initial, ",", " "), reason, !hasDefault})
		}
	}
	add(inertKeys, "")
	for reason, table := range refusedKeys() {
		add(table, reason)
	}
	return keys
}

func (f foreignKey) declaration() setting.Key {
	value := valueLike(f.initial)
	_, isText := value.(*setting.String)
	if f.reason != "" {
		value = fixed{f}
	}
	name := f.names[0]
	return setting.Key{
		Name: name, Aliases: f.names[1:], Value: value, Multi: isText,
		Secret: strings.HasSuffix(name, "pass"),
	}
}

// valueLike returns a value of the sort that its default shows.
func valueLike(initial string) setting.Value {
	if initial == "yes" || initial == "no" {
		return setting.NewBool(initial == "yes")
	}
	n, err := strconv.ParseInt(initial, 10, 64)
	switch {
	case err != nil:
		return setting.NewString(initial, nil)
	case n < 0:
		return setting.NewInt(n, math.MinInt64, math.MaxInt64)
	}
	return setting.NewBytes(n, 0, math.MaxInt64)
}

// fixed is a value that accepts only its default, however that is spelled.
type fixed struct{ key foreignKey }

func (f fixed) String() string { return f.key.initial }

func (f fixed) Set(text string) error {
	parsed := valueLike(f.key.initial)
	if parsed.Set(text) == nil && strings.EqualFold(parsed.String(), f.key.initial) {
		return nil
	}
	return fmt.Errorf("%w: %s", errUnsupported, f.key.reason)
}
