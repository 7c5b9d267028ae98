package config

import (
	"errors"
	"fmt"
	"math"
	"slices"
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
	// synonyms are other values that mean the same as initial.
	synonyms []string
	// reason is why the key does nothing.
	reason string
	// refused keys accept only the initial value: any other would promise something that does not happen.
	refused bool
	// fileOnly keys are unknown to CONFIG GET and SET, as they are in Redis.
	fileOnly bool
}

// foreignKeys parses the tables, in which a key is written "name|alias=default".
func foreignKeys() []foreignKey {
	var keys []foreignKey
	add := func(tables map[string]string, refused bool) {
		for reason, table := range tables {
			for entry := range strings.FieldsSeq(table) {
				names, text, hasDefault := strings.Cut(entry, "=")
				values := strings.Split(strings.ReplaceAll(text, ",", " "), "|")
				keys = append(keys, foreignKey{strings.Split(names, "|"), values[0], values[1:], reason, refused, !hasDefault})
			}
		}
	}
	add(inertKeys(), false)
	add(refusedKeys(), true)
	return keys
}

func (f foreignKey) declaration() setting.Key {
	value := valueLike(f.initial)
	_, isText := value.(*setting.String)
	if f.refused {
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
	if n, err := strconv.ParseInt(initial, 10, 64); err == nil {
		return number{setting.NewInt(n, math.MinInt64, math.MaxInt64)}
	}
	return setting.NewString(initial, nil)
}

// number is a size, or a negative number, which often means "off".
type number struct{ *setting.Int }

func (n number) Set(text string) error {
	if size, err := setting.ParseBytes(text); err == nil {
		text = strconv.FormatInt(size, 10)
	}
	return n.Int.Set(text)
}

// fixed is a value that accepts only its default, however that is spelled.
type fixed struct{ key foreignKey }

func (f fixed) String() string { return f.key.initial }

func (f fixed) Set(text string) error {
	parsed := valueLike(f.key.initial)
	if parsed.Set(text) == nil && strings.EqualFold(parsed.String(), f.key.initial) || slices.Contains(f.key.synonyms, text) {
		return nil
	}
	return fmt.Errorf("%w: %s", errUnsupported, f.key.reason)
}
