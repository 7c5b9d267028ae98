package keys

import (
	"bytes"

	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/plugins/internal/answer"
)

func rename(c plugins.Call) error {
	_, err := moveValue(c, true)
	c.Reply().OK()
	return err
}

func renamenx(c plugins.Call) error {
	moved, err := moveValue(c, false)
	answer.Flag(c.Reply(), moved)
	return err
}

func moveValue(c plugins.Call, replace bool) (moved bool, err error) {
	args := c.Args()
	from, err := c.Write(args[1], plugins.Any)
	if err != nil {
		return false, err
	}
	if !from.Exists() {
		return false, plugins.ErrNoSuchKey
	}
	if bytes.Equal(args[1], args[2]) {
		return false, nil
	}
	to := c.Overwrite(args[2], from.Type())
	if to.Exists() {
		if !replace {
			return false, nil
		}
		to.Delete()
	}
	transfer(c, to, from)
	from.Changed(plugins.EventGeneric, "rename_from")
	to.Changed(plugins.EventGeneric, "rename_to")
	return true, nil
}

// transfer moves a value together with its count of uses.
func transfer(c plugins.Call, to, from plugins.Entry) {
	count, counted := from.Frequency()
	if c.Move(to, from); counted {
		to.SetFrequency(count)
	}
}
