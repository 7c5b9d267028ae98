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

// databases is Valkey's rule on which databases a selector may use: resetdbs or
// db=0,1. It is empty for all of them. A node has only database 0.
type databases string

func parseDatabases(rule string) (databases, error) {
	if rule == "alldbs" {
		return "", nil
	}
	if list, ok := strings.CutPrefix(rule, "db="); ok {
		var numbers []string
		for word := range strings.SplitSeq(list, ",") {
			n, err := strconv.ParseUint(word, 10, 31)
			if err != nil {
				return "", errBadDatabase
			}
			numbers = append(numbers, strconv.FormatUint(n, 10))
		}
		rule = "db=" + strings.Join(numbers, ",")
	}
	return databases(rule), nil
}

func (d databases) allow(spec *command.Spec) bool {
	return d == "" || !usesDatabase(spec) || slices.Contains(strings.Split(strings.TrimPrefix(string(d), "db="), ","), "0")
}

func usesDatabase(spec *command.Spec) bool {
	return slices.Contains([]string{"select", "cluster|migrateslots", "cluster|cancelslotmigrations", "cluster|importslots", "cluster|restorekey", "cluster|dropkey"}, spec.FullName) ||
		spec.Categories&(plugins.CategoryKeyspace|plugins.CategoryRead|plugins.CategoryWrite) != 0 ||
		slices.ContainsFunc(spec.Keys, func(key plugins.KeySpec) bool { return key.Use&plugins.NotKey == 0 })
}
