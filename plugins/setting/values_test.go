package setting_test

import (
	"errors"
	"math"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/troupekv/troupe/plugins/setting"
)

func TestSetTakesAValueOrChangesNothing(t *testing.T) {
	size := func() setting.Value { return setting.NewBytes(7, 0, math.MaxInt64) }
	short := func(s string) error {
		if len(s) > 3 {
			return errors.New("too long")
		}
		return nil
	}
	const notMemory = "argument must be a memory value"
	for _, c := range []struct {
		value           setting.Value
		text, want, err string
	}{
		{setting.NewInt(1, -5, 5), "-5", "-5", ""},
		{setting.NewInt(1, -5, 5), "6", "1", "argument must be between -5 and 5 inclusive"},
		{setting.NewInt(1, -5, 5), "1k", "1", "argument couldn't be parsed into an integer"},
		{size(), "1k", "1000", ""},
		{size(), "2KB", "2048", ""},
		{size(), "3gb", "3221225472", ""},
		{size(), "mb", "7", notMemory},
		{size(), "-1", "7", notMemory},
		{size(), "1.5gb", "7", notMemory},
		{size(), "9223372036854775807kb", "7", notMemory},
		{setting.NewBool(false), "YES", "yes", ""},
		{setting.NewBool(true), "no", "no", ""},
		{setting.NewBool(true), "0", "yes", "argument must be 'yes' or 'no'"},
		{setting.NewEnum("a", "a", "b"), "B", "b", ""},
		{setting.NewEnum("a", "a", "b"), "c", "a", "argument(s) must be one of the following: a, b"},
		{setting.NewString("x", nil), "", "", ""},
		{setting.NewString("x", short), "long", "x", "too long"},
	} {
		if err := c.value.Set(c.text); c.err == "" {
			assert.NoError(t, err, c.text)
		} else {
			assert.EqualError(t, err, c.err, c.text)
		}
		assert.Equal(t, c.want, c.value.String(), c.text)
	}
}
