package keys

import (
	"bytes"
	"math"

	"github.com/troupekv/troupe/plugins"
)

func rename(c plugins.Call) error {
	_, err := moveValue(c, true)
	c.Reply().OK()
	return err
}

func renamenx(c plugins.Call) error {
	moved, err := moveValue(c, false)
	replyDone(c, moved)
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
	if !vacate(to, replace) {
		return false, nil
	}
	count, counted := from.Frequency()
	c.Move(to, from)
	if counted {
		to.SetFrequency(count)
	}
	from.Changed(plugins.EventGeneric, "rename_from")
	to.Changed(plugins.EventGeneric, "rename_to")
	return true, nil
}

// vacate reports whether e is free, after deleting its key if that is allowed.
func vacate(e plugins.Entry, replace bool) bool {
	if replace && e.Exists() {
		e.Delete()
	}
	return !e.Exists()
}

func copyKey(c plugins.Call) error {
	args := c.Args()
	replace, err := parseCopy(args[3:])
	if err != nil {
		return err
	}
	if bytes.Equal(args[1], args[2]) {
		return plugins.Error("ERR source and destination objects are the same")
	}
	from, err := c.Read(args[1], plugins.Any)
	if err != nil || !from.Exists() {
		replyDone(c, false)
		return err
	}
	to := c.Overwrite(args[2], from.Type())
	if to.Exists() && !replace {
		replyDone(c, false)
		return nil
	}
	if err := c.Copy(to, from); err != nil {
		return err
	}
	to.Changed(plugins.EventGeneric, "copy_to")
	replyDone(c, true)
	return nil
}

func parseCopy(args [][]byte) (replace bool, err error) {
	for i := 0; i < len(args); i++ {
		switch {
		case plugins.Is(args[i], "replace"):
			replace = true
		case plugins.Is(args[i], "db") && i+1 < len(args):
			i++
			db, err := plugins.Int(args[i])
			if err != nil {
				return false, err
			}
			if db != int64(int32(db)) {
				return false, plugins.Errorf("ERR value is out of range, value must between %d and %d", math.MinInt32, math.MaxInt32)
			}
			if db != 0 {
				return false, plugins.Error("ERR DB index is out of range")
			}
		default:
			return false, plugins.ErrSyntax
		}
	}
	return replace, nil
}
