package strings

import (
	"bytes"

	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/plugins/internal/answer"
	"github.com/troupekv/troupe/plugins/internal/change"
	"github.com/troupekv/troupe/plugins/internal/compare"
	"github.com/troupekv/troupe/plugins/internal/option"
)

func digest(c plugins.Call) error {
	v, err := c.Read(c.Args()[1], TypeName)
	if err == nil && v.Exists() {
		c.Reply().BulkString(compare.Digest(v.Bytes()))
	} else {
		c.Reply().Null()
	}
	return err
}

func delifeq(c plugins.Call) error {
	key := c.Args()[1]
	e, err := c.Write(key, TypeName)
	if err != nil {
		return err
	}
	equal := e.Exists() && bytes.Equal(e.Bytes(), c.Args()[2])
	if equal {
		change.DeleteAsEffect(c, e, key)
	}
	answer.Flag(c.Reply(), equal)
	return nil
}

// refuses reports whether a condition of SET rules the write out. A master sends only those that held.
func (o options) refuses(c plugins.Call, e plugins.Entry) (bool, error) {
	if !o.Has(option.Compare) || c.Replaying() {
		return o.Has(option.NX|option.XX) && e.Exists() == o.Has(option.NX), nil
	}
	if e.Exists() && e.Type() != TypeName {
		return false, plugins.ErrWrongType
	}
	holds, err := o.condition.Holds(e)
	return !holds, err
}
