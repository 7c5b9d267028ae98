package longdouble

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestSum(t *testing.T) {
	for _, c := range [][3]string{
		{"0.1", "0.2", "0.3"},
		{"10.50", "0.1", "10.6"},
		{"5.0e3", "2.0e2", "5200"},
		{"100", "-100.0", "0"},
		{"0", "-1e-30", "0"},
		{"0x10", "+.5", "16.5"},
		{"9223372036854775807", "1", "9223372036854775808"},
		{"1000", "0.1", "1000.09999999999999998"},
		{"inf", "1", ""},
		{"-Infinity", "inf", ""},
		{"1e4932", "1e4932", ""},
	} {
		a, okA := Parse([]byte(c[0]))
		b, okB := Parse([]byte(c[1]))
		require.True(t, okA && okB, c)
		sum, err := AppendSum(nil, a, b)
		assert.Equal(t, c[2], string(sum), c)
		assert.Equal(t, c[2] == "", err != nil, c)
	}
}

func TestParseRefuses(t *testing.T) {
	for _, text := range []string{"", " 1", "1 ", "nan", "1_0", "0b1", "1p2", "1e", ".", "--1", "1e5000", "1e-5000", "1e999999999", "1e-999999999"} {
		_, ok := Parse([]byte(text))
		assert.False(t, ok, text)
	}
}
