package commitlog

// Durability is what the files of a copy are sure to hold of all that it has acknowledged.
type Durability uint8

const (
	// Volatile files may lack anything.
	Volatile Durability = iota
	// Written files lack nothing until the machine restarts.
	Written
	// Synced files lack nothing: the node stopped cleanly, or synced before every acknowledgement.
	Synced
)

// Copy is a node's holding of its shard's data. The in-sync set names copies
// and not only nodes, so a node that may have lost something leaves the set
// simply by taking a new ID.
type Copy struct {
	// ID is random, and never zero.
	ID uint64
	// Boot names the start of the machine on which the node last ran. It is empty if unknown.
	Boot       string
	Durability Durability
}

// Survived reports whether a copy that is loaded during the given boot has lost nothing.
func (c Copy) Survived(boot string) bool {
	return c.ID != 0 && (c.Durability == Synced || c.Durability == Written && c.Boot == boot && boot != "")
}
