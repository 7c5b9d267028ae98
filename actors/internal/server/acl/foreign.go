package acl

import (
	"slices"
	"strings"
)

// foreignNames are the commands and categories of Valkey 9.1 and Redis 8.8 that Troupe lacks. Their files name
// them, so a rule may, and is kept to no effect. Any other unknown name is a mistake that could grant too much.
const foreignNames = `
	@array arcount ardel ardelrange arget argetrange argrep arinfo arinsert arlastitems arlen armget armset arnext arop arring arscan arseek arset
	cluster|migration
	vadd vcard vdim vemb vgetattr vinfo vismember vlinks vrandmember vrange vrem vsetattr vsim
`

func isForeign(name string) bool { return slices.Contains(strings.Fields(foreignNames), name) }

// ownName returns the command that does in Troupe what the named one does in Valkey or Redis.
func ownName(name string) string {
	if name == "cluster|syncslots" {
		return "cluster|importslots"
	}
	return name
}
