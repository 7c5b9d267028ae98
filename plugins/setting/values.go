package setting

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
)

// Int is a whole number within bounds.
type Int struct {
	value     atomic.Int64
	low, high int64
	parse     func(string) (int64, error)
}

// NewInt returns a number that stays between low and high, inclusive.
func NewInt(def, low, high int64) *Int { return newInt(def, low, high, parseInt) }

// NewBytes is NewInt for a size, which may be written as ParseBytes reads it.
func NewBytes(def, low, high int64) *Int { return newInt(def, low, high, ParseBytes) }

func newInt(def, low, high int64, parse func(string) (int64, error)) *Int {
	v := &Int{low: low, high: high, parse: parse}
	v.value.Store(def)
	return v
}

// Get returns the number.
func (v *Int) Get() int64 { return v.value.Load() }

// String implements Value.
func (v *Int) String() string { return strconv.FormatInt(v.Get(), 10) }

// Set implements Value.
func (v *Int) Set(text string) error {
	n, err := v.parse(text)
	if err != nil {
		return err
	}
	if n < v.low || n > v.high {
		return fmt.Errorf("argument must be between %d and %d inclusive", v.low, v.high)
	}
	v.value.Store(n)
	return nil
}

func parseInt(text string) (int64, error) {
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		return 0, errors.New("argument couldn't be parsed into an integer")
	}
	return n, nil
}

// ParseBytes reads a size with an optional unit in either letter case: k, m
// and g are powers of 1000, and kb, mb and gb are powers of 1024.
func ParseBytes(text string) (int64, error) {
	unit := strings.TrimLeft(text, "0123456789")
	scale, known := map[string]int64{
		"": 1, "b": 1, "k": 1e3, "m": 1e6, "g": 1e9, "kb": 1 << 10, "mb": 1 << 20, "gb": 1 << 30,
	}[strings.ToLower(unit)]
	n, err := strconv.ParseInt(strings.TrimSuffix(text, unit), 10, 64)
	if !known || err != nil || n > math.MaxInt64/scale {
		return 0, errors.New("argument must be a memory value")
	}
	return n * scale, nil
}

// Bool is a switch, written yes or no.
type Bool struct{ value atomic.Bool }

// NewBool returns a switch.
func NewBool(def bool) *Bool {
	v := &Bool{}
	v.value.Store(def)
	return v
}

// Get reports whether the switch is on.
func (v *Bool) Get() bool { return v.value.Load() }

// String implements Value.
func (v *Bool) String() string {
	if v.Get() {
		return "yes"
	}
	return "no"
}

// Set implements Value.
func (v *Bool) Set(text string) error {
	on := strings.EqualFold(text, "yes")
	if !on && !strings.EqualFold(text, "no") {
		return errors.New("argument must be 'yes' or 'no'")
	}
	v.value.Store(on)
	return nil
}

// Enum is one of a fixed list of words.
type Enum struct {
	value   atomic.Pointer[string]
	choices []string
}

// NewEnum returns a value that is one of choices, which should include def.
func NewEnum(def string, choices ...string) *Enum {
	v := &Enum{choices: slices.Clone(choices)}
	v.value.Store(&def)
	return v
}

// Get returns the choice, spelled as it was declared.
func (v *Enum) Get() string { return *v.value.Load() }

// String implements Value.
func (v *Enum) String() string { return v.Get() }

// Set implements Value. It ignores letter case.
func (v *Enum) Set(text string) error {
	i := slices.IndexFunc(v.choices, func(choice string) bool { return strings.EqualFold(choice, text) })
	if i < 0 {
		return errors.New("argument(s) must be one of the following: " + strings.Join(v.choices, ", "))
	}
	v.value.Store(&v.choices[i])
	return nil
}

// String is free text.
type String struct {
	value    atomic.Pointer[string]
	validate func(string) error
}

// NewString returns a text that validate, which may be nil, has to accept.
func NewString(def string, validate func(string) error) *String {
	v := &String{validate: validate}
	v.value.Store(&def)
	return v
}

// Get returns the text.
func (v *String) Get() string { return *v.value.Load() }

// String implements Value.
func (v *String) String() string { return v.Get() }

// Set implements Value.
func (v *String) Set(text string) error {
	if v.validate != nil {
		if err := v.validate(text); err != nil {
			return err
		}
	}
	v.value.Store(&text)
	return nil
}
