package strings

import (
	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/plugins/internal/argument"
)

func strlen(c plugins.Call) error {
	v, err := c.Read(c.Args()[1], TypeName)
	if err != nil {
		return err
	}
	c.Reply().Int(int64(len(v.Bytes())))
	return nil
}

func getrange(c plugins.Call) error {
	args := c.Args()
	wanted, err := argument.ParseSpan(args[2], args[3])
	if err != nil {
		return err
	}
	v, err := c.Read(args[1], TypeName)
	if err != nil {
		return err
	}
	value := v.Bytes()
	from, to := wanted.WithinString(len(value))
	if wanted.IsBackwards() {
		to = from
	}
	c.Reply().Bulk(value[from:to])
	return nil
}

func (p *plugin) setrange(c plugins.Call) error {
	args := c.Args()
	offset, err := plugins.Int(args[2])
	if err != nil {
		return err
	}
	if offset < 0 {
		return plugins.Error("ERR offset is out of range")
	}
	e, err := c.Write(args[1], TypeName)
	if err != nil {
		return err
	}
	if len(args[3]) == 0 {
		c.Reply().Int(int64(len(e.Bytes())))
		return nil
	}
	return p.writeAt(c, e, offset, args[3], "setrange")
}

func (p *plugin) append(c plugins.Call) error {
	e, err := c.Write(c.Args()[1], TypeName)
	if err != nil {
		return err
	}
	return p.writeAt(c, e, int64(len(e.Bytes())), c.Args()[2], "append")
}

// writeAt puts data at offset, and answers the string's new length.
func (p *plugin) writeAt(c plugins.Call, e plugins.Entry, offset int64, data []byte, event string) error {
	if offset > p.host.MaxBulkLen()-int64(len(data)) && !c.Replaying() {
		return plugins.Error("ERR string exceeds maximum allowed size (proto-max-bulk-len)")
	}
	value := e.Edit(int(offset), len(data))
	copy(value[offset:], data)
	c.Reply().Int(int64(len(value)))
	e.Changed(plugins.EventString, event)
	return nil
}
