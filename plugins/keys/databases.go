package keys

import (
	"bytes"
	"errors"

	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/plugins/internal/answer"
)

const errSameObject plugins.Error = "ERR source and destination objects are the same"

func databaseCommands() []plugins.Command {
	return []plugins.Command{
		{Name: "copy", Syntax: "source destination [DB destination-db] [REPLACE]", Summary: "Copies a value and its expiry to another key.",
			Arity: -3, Flags: write | plugins.DenyOOM, Databases: copyDatabases, Run: copyKey,
			Keys: []plugins.KeySpec{{Use: plugins.RO | plugins.Access, Index: 1}, {Use: plugins.OW | plugins.Update, Index: 2}}},
		{Name: "move", Syntax: "key db", Summary: "Moves a key to another database, unless that has one of its name.",
			Arity: 3, Flags: write | fast, Keys: plugins.FirstKey(plugins.RW | plugins.Access | plugins.Update), Run: moveKey,
			Databases: func(args [][]byte, selected int) []int {
				return append(plugins.DatabasesAt(2)(args, selected), selected)
			}},
		{Name: "swapdb", Syntax: "index1 index2", Summary: "Exchanges the keys of two databases of a standalone node.",
			Arity: 3, Flags: write | fast | plugins.NodeWide | plugins.Exclusive, Categories: plugins.CategoryDangerous,
			Databases: plugins.DatabasesAt(1, 2), Run: swapDatabases},
	}
}

// checkDatabase returns an error unless a database can be selected.
func checkDatabase(c plugins.Call, database int) error {
	own := c.Database()
	return errors.Join(c.Select(database), c.Select(own))
}

type copyOptions struct {
	database int
	replace  bool
}

func parseCopy(args [][]byte, selected int) (o copyOptions, err error) {
	o.database = selected
	for i := 3; i < len(args) && err == nil; i++ {
		switch {
		case plugins.Is(args[i], "replace"):
			o.replace = true
		case plugins.Is(args[i], "db") && i+1 < len(args):
			i++
			o.database, err = plugins.Database(args[i])
		default:
			err = plugins.ErrSyntax
		}
	}
	return o, err
}

func copyDatabases(args [][]byte, selected int) []int {
	if o, err := parseCopy(args, selected); err == nil && o.database >= 0 {
		return []int{selected, o.database}
	}
	return []int{selected}
}

func copyKey(c plugins.Call) error {
	args := c.Args()
	o, err := parseCopy(args, c.Database())
	if err == nil {
		err = checkDatabase(c, o.database)
	}
	if err != nil {
		return err
	}
	if bytes.Equal(args[1], args[2]) && o.database == c.Database() {
		return errSameObject
	}
	from, err := c.Read(args[1], plugins.Any)
	if err != nil || !from.Exists() {
		answer.Flag(c.Reply(), false)
		return err
	}
	if err := c.Select(o.database); err != nil {
		return err
	}
	to := c.Overwrite(args[2], from.Type())
	if to.Exists() && !o.replace {
		answer.Flag(c.Reply(), false)
		return nil
	}
	if err := c.Copy(to, from); err != nil {
		return err
	}
	to.Changed(plugins.EventGeneric, "copy_to")
	answer.Flag(c.Reply(), true)
	return nil
}

func moveKey(c plugins.Call) error {
	key := c.Args()[1]
	database, err := plugins.Database(c.Args()[2])
	if err != nil {
		return err
	}
	if database == c.Database() {
		return errSameObject
	}
	from, err := c.Write(key, plugins.Any)
	if err == nil {
		err = c.Select(database)
	}
	if err != nil || !from.Exists() {
		answer.Flag(c.Reply(), false)
		return err
	}
	to := c.Overwrite(key, from.Type())
	if answer.Flag(c.Reply(), !to.Exists()); !to.Exists() {
		transfer(c, to, from)
		from.Changed(plugins.EventGeneric, "move_from")
		to.Changed(plugins.EventGeneric, "move_to")
	}
	return nil
}

func swapDatabases(c plugins.Call) error {
	first, badFirst := plugins.Database(c.Args()[1])
	second, badSecond := plugins.Database(c.Args()[2])
	switch {
	case !c.Standalone():
		return errors.New("SWAPDB is not allowed in cluster mode")
	case badFirst != nil:
		return errors.New("invalid first DB index")
	case badSecond != nil:
		return errors.New("invalid second DB index")
	}
	if err := c.Select(first); err != nil {
		return err
	}
	c.Reply().OK()
	return c.Keyspace().Swap(second)
}
