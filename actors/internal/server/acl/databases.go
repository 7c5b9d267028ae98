package acl

import (
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/troupekv/troupe/actors/internal/data/command"
	"github.com/troupekv/troupe/plugins"
)

var errBadDatabase = errors.New("A db= rule takes database numbers, parted by commas")

// databases is Valkey's rule on which databases a selector may use. The zero value allows all.
type databases struct {
	limited bool
	// numbers are in order.
	numbers []int
	// complete tells that they name every database that the node has.
	complete bool
}

// parseDatabases reads alldbs, resetdbs or db=0,1.
func parseDatabases(rule string, count int) (databases, error) {
	d := databases{limited: rule != "alldbs"}
	if list, ok := strings.CutPrefix(rule, "db="); ok {
		for word := range strings.SplitSeq(list, ",") {
			n, err := strconv.ParseUint(word, 10, 31)
			if err != nil {
				return d, errBadDatabase
			}
			d.numbers = append(d.numbers, int(n))
		}
	}
	slices.Sort(d.numbers)
	d.numbers = slices.Compact(d.numbers)
	named, _ := slices.BinarySearch(d.numbers, count)
	d.complete = named == count
	return d, nil
}

func (d databases) String() string {
	if !d.limited {
		return "alldbs"
	}
	if len(d.numbers) == 0 {
		return "resetdbs"
	}
	words := make([]string, len(d.numbers))
	for i, n := range d.numbers {
		words[i] = strconv.Itoa(n)
	}
	return "db=" + strings.Join(words, ",")
}

// denied returns the first database that a call uses and may not, which can be plugins.EveryDatabase.
func (d databases) denied(spec *command.Spec, args [][]byte, selected int) (database int, found bool) {
	switch {
	case !d.limited:
	case spec.Databases != nil:
		for _, used := range spec.Databases(args, selected) {
			if !slices.Contains(d.numbers, used) && (used != plugins.EveryDatabase || !d.complete) {
				return used, true
			}
		}
	case !slices.Contains(d.numbers, selected):
		return selected, concernsKeys(spec)
	}
	return 0, false
}

func concernsKeys(spec *command.Spec) bool {
	return spec.Categories&(plugins.CategoryKeyspace|plugins.CategoryRead|plugins.CategoryWrite) != 0 ||
		slices.ContainsFunc(spec.Keys, func(key plugins.KeySpec) bool { return key.Use&plugins.NotKey == 0 })
}
