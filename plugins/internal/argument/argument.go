// Package argument reads the arguments that the commands of several types have in common, with Redis's errors.
package argument

import (
	"math"

	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/transport/resp"
)

// AtLeast reads an integer, and answers anything else or less with complaint.
func AtLeast(arg []byte, least int, complaint plugins.Error) (int, error) {
	n, ok := resp.ParseInt(arg)
	if !ok || n < int64(least) {
		return 0, complaint
	}
	return int(n), nil
}

// PopCount reads how many elements to take.
func PopCount(arg []byte) (int, error) {
	return AtLeast(arg, 0, "ERR value is out of range, must be positive")
}

// NumKeys reads how many keys follow.
func NumKeys(arg []byte) (int, error) { return AtLeast(arg, 1, "ERR numkeys should be greater than 0") }

// Limit reads where the count of an intersection stops.
func Limit(arg []byte) (int, error) { return AtLeast(arg, 0, "ERR LIMIT can't be negative") }

// Signed reads an integer whose sign has a meaning of its own, so that it must have a negation.
func Signed(arg []byte) (int, error) {
	n, err := plugins.Int(arg)
	if n == math.MinInt64 {
		return 0, plugins.Errorf("ERR value is out of range, value must between %d and %d", -math.MaxInt64, math.MaxInt64)
	}
	return int(n), err
}

// Sample reads "count [keyword]", where the keyword asks for pairs, as WITHSCORES does.
func Sample(args [][]byte, keyword string) (count int, pairs bool, err error) {
	count, err = Signed(args[0])
	switch {
	case err != nil || len(args) == 1:
		return count, false, err
	case len(args) > 2 || !plugins.Is(args[1], keyword):
		return 0, false, plugins.ErrSyntax
	case max(count, -count) > math.MaxInt64/2:
		return 0, false, plugins.Error("ERR value is out of range")
	}
	return count, true, nil
}

// MultiPop is a request to take from the first of several keys that exists.
type MultiPop struct {
	Keys     [][]byte
	FromBack bool
	Count    int
}

// ParseMultiPop reads "numkeys key [key ...] <front | back> [COUNT count]".
func ParseMultiPop(args [][]byte, front, back string) (pop MultiPop, err error) {
	keys, err := NumKeys(args[0])
	if err != nil {
		return pop, err
	}
	if keys > len(args)-2 {
		return pop, plugins.ErrSyntax
	}
	end, options := args[1+keys], args[2+keys:]
	pop = MultiPop{Keys: args[1 : 1+keys], FromBack: plugins.Is(end, back), Count: 1}
	if !pop.FromBack && !plugins.Is(end, front) {
		return pop, plugins.ErrSyntax
	}
	if len(options) >= 2 && plugins.Is(options[0], "count") {
		pop.Count, err = AtLeast(options[1], 1, "ERR count should be greater than 0")
		options = options[2:]
	}
	if err == nil && len(options) > 0 {
		err = plugins.ErrSyntax
	}
	return pop, err
}

// IsFlushMode reports whether args are "[ASYNC | SYNC]".
func IsFlushMode(args [][]byte) bool {
	return len(args) == 0 || len(args) == 1 && (plugins.Is(args[0], "sync") || plugins.Is(args[0], "async"))
}
